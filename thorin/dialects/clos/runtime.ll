; The run-time routines of `%clos`. See record.py for the layout of a record.

define internal void @thorin.dup(ptr %record) alwaysinline {
entry:
  %counter = getelementptr inbounds i8, ptr %record, i64 8
  %count = load i32, ptr %counter
  %immortal = icmp eq i32 %count, 0
  br i1 %immortal, label %done, label %counted
counted:
  %more = add i32 %count, 1
  store i32 %more, ptr %counter
  br label %done
done:
  ret void
}

define internal void @thorin.pin(ptr %record) alwaysinline {
entry:
  %counter = getelementptr inbounds i8, ptr %record, i64 8
  %count = load i32, ptr %counter
  %immortal = icmp eq i32 %count, 0
  br i1 %immortal, label %done, label %counted
counted:
  store i32 0, ptr %counter
  br label %done
done:
  ret void
}

define internal void @thorin.drop(ptr %record) alwaysinline {
entry:
  %counter = getelementptr inbounds i8, ptr %record, i64 8
  %count = load i32, ptr %counter
  switch i32 %count, label %shared [ i32 0, label %done
                                     i32 1, label %last ]
shared:
  %fewer = sub i32 %count, 1
  store i32 %fewer, ptr %counter
  br label %done
last:
  call void @thorin.destroy(ptr %record)
  br label %done
done:
  ret void
}

; The dead records wait in a list that runs through their code fields, so a long chain needs no stack.
define internal void @thorin.destroy(ptr %first) noinline {
entry:
  br label %open
open:
  %record = phi ptr [ %first, %entry ], [ %dead, %pop ]
  %waiting = phi ptr [ null, %entry ], [ %rest, %pop ]
  %header = getelementptr inbounds i8, ptr %record, i64 12
  %children = load i32, ptr %header
  br label %scan
scan:
  %left = phi i32 [ %children, %open ], [ %next, %visit ], [ %next, %shared ], [ %next, %last ]
  %dead = phi ptr [ %waiting, %open ], [ %dead, %visit ], [ %dead, %shared ], [ %child, %last ]
  %finished = icmp eq i32 %left, 0
  br i1 %finished, label %release, label %visit
visit:
  %next = sub i32 %left, 1
  %position = add i32 %left, 1
  %slot = getelementptr inbounds ptr, ptr %record, i32 %position
  %child = load ptr, ptr %slot
  %counter = getelementptr inbounds i8, ptr %child, i64 8
  %count = load i32, ptr %counter
  switch i32 %count, label %shared [ i32 0, label %scan
                                     i32 1, label %last ]
shared:
  %fewer = sub i32 %count, 1
  store i32 %fewer, ptr %counter
  br label %scan
last:
  store ptr %dead, ptr %child
  br label %scan
release:
  call void @free(ptr %record)
  %empty = icmp eq ptr %dead, null
  br i1 %empty, label %done, label %pop
pop:
  %rest = load ptr, ptr %dead
  br label %open
done:
  ret void
}

define internal void @thorin.take(ptr %record) alwaysinline {
entry:
  %counter = getelementptr inbounds i8, ptr %record, i64 8
  %count = load i32, ptr %counter
  %unique = icmp eq i32 %count, 1
  br i1 %unique, label %last, label %shared
last:
  call void @free(ptr %record)
  ret void
shared:
  call void @thorin.share(ptr %record)
  ret void
}

; `take` for a record that lives on.
define internal void @thorin.share(ptr %record) {
entry:
  %counter = getelementptr inbounds i8, ptr %record, i64 8
  %count = load i32, ptr %counter
  %header = getelementptr inbounds i8, ptr %record, i64 12
  %children = load i32, ptr %header
  %immortal = icmp eq i32 %count, 0
  br i1 %immortal, label %scan, label %counted
counted:
  %fewer = sub i32 %count, 1
  store i32 %fewer, ptr %counter
  br label %scan
scan:
  %left = phi i32 [ %children, %entry ], [ %children, %counted ], [ %next, %visit ]
  %finished = icmp eq i32 %left, 0
  br i1 %finished, label %done, label %visit
visit:
  %next = sub i32 %left, 1
  %position = add i32 %left, 1
  %slot = getelementptr inbounds ptr, ptr %record, i32 %position
  %child = load ptr, ptr %slot
  call void @thorin.dup(ptr %child)
  br label %scan
done:
  ret void
}

; Code in CPS returns only from `%clos.halt`. If the flag is not ours, it was meant for an entry further out.
define internal void @thorin.halted(ptr %flag, ptr %message, i64 %length) {
entry:
  %halted = load i1, ptr %flag
  br i1 %halted, label %done, label %lost
lost:
  %written = call i64 @write(i32 2, ptr %message, i64 %length)
  call void @abort()
  unreachable
done:
  ret void
}

declare void @free(ptr)

declare void @abort()

declare i64 @write(i32, ptr, i64)
