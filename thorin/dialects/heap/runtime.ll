; The routines of the heap. `record.py` has the layout of a record, and `runtime.py` fills in the words with a dollar sign.
; A heap is a row of words: its latest chunk, the size of that, the next heap of the pool, whether it is in use, and
; then a free list for each size. A chunk starts with the chunk before it, and a free record with the next free one.

; Allocation

define internal ptr @thorin.list(ptr %heap, i64 %size) alwaysinline {
entry:
  %offset = add i64 %size, 32
  %list = getelementptr inbounds i8, ptr %heap, i64 %offset
  ret ptr %list
}

define internal nonnull ptr @thorin.allocate(ptr %heap, i64 %size) alwaysinline {
entry:
  %is_large = icmp ugt i64 %size, $SMALL
  br i1 %is_large, label %large, label %small
large:
  %own = call ptr @thorin.malloc(i64 %size, i1 false)
  ret ptr %own
small:
  %list = call ptr @thorin.list(ptr %heap, i64 %size)
  %first = load ptr, ptr %list
  %empty = icmp eq ptr %first, null
  br i1 %empty, label %refill, label %pop
refill:
  %fresh = call preserve_mostcc ptr @thorin.refill(ptr %heap, i64 %size)
  br label %pop
pop:
  %record = phi ptr [ %first, %small ], [ %fresh, %refill ]
  %rest = load ptr, ptr %record
  store ptr %rest, ptr %list
  ret ptr %record
}

define internal nonnull ptr @thorin.reuse(ptr %heap, i64 %size, ptr %room) alwaysinline {
entry:
  %none = icmp eq ptr %room, null
  br i1 %none, label %new, label %old
new:
  %record = call ptr @thorin.allocate(ptr %heap, i64 %size)
  ret ptr %record
old:
  ret ptr %room
}

; A new chunk, as a list of free records. Chunks double from 1 to 64 KiB, so that a short call stays cheap.
define internal preserve_mostcc nonnull ptr @thorin.refill(ptr %heap, i64 %size) cold noinline {
entry:
  %sizes = getelementptr inbounds i8, ptr %heap, i64 8
  %before = load i64, ptr %sizes
  %doubled = shl i64 %before, 1
  %capped = call i64 @llvm.umin.i64(i64 %doubled, i64 65536)
  %bytes = call i64 @llvm.umax.i64(i64 %capped, i64 1024)
  store i64 %bytes, ptr %sizes
  %chunk = call ptr @thorin.malloc(i64 %bytes, i1 false)
  %older = load ptr, ptr %heap
  store ptr %older, ptr %chunk
  store ptr %chunk, ptr %heap
  %first = getelementptr inbounds i8, ptr %chunk, i64 16
  %spare = sub i64 %bytes, %size
  %limit = getelementptr inbounds i8, ptr %chunk, i64 %spare
  br label %link
link:
  %record = phi ptr [ %first, %entry ], [ %next, %link ]
  %next = getelementptr inbounds i8, ptr %record, i64 %size
  store ptr %next, ptr %record
  %fits = icmp ule ptr %next, %limit
  br i1 %fits, label %link, label %done
done:
  store ptr null, ptr %record
  ret ptr %first
}

; A size that does not fit a word becomes one that `malloc` refuses.
define internal i64 @thorin.times(i64 %x, i64 %y) alwaysinline {
entry:
  %product = call { i64, i1 } @llvm.umul.with.overflow.i64(i64 %x, i64 %y)
  %low = extractvalue { i64, i1 } %product, 0
  %overflow = extractvalue { i64, i1 } %product, 1
  %saturated = select i1 %overflow, i64 -1, i64 %low
  ret i64 %saturated
}

define internal i64 @thorin.block.size(i64 %length, i64 %stride) alwaysinline {
entry:
  %elements = call i64 @thorin.times(i64 %length, i64 %stride)
  %padded = call i64 @llvm.uadd.sat.i64(i64 %elements, i64 23)
  %size = and i64 %padded, -8
  ret i64 %size
}

define internal nonnull ptr @thorin.allocate.block(ptr %heap, i64 %length, i64 %stride, i1 %zeroed) {
entry:
  %size = call i64 @thorin.block.size(i64 %length, i64 %stride)
  %is_large = icmp ugt i64 %size, $SMALL
  br i1 %is_large, label %large, label %small
large:
  %own = call ptr @thorin.malloc(i64 %size, i1 %zeroed)
  br label %done
small:
  %listed = call ptr @thorin.allocate(ptr %heap, i64 %size)
  %cleared = select i1 %zeroed, i64 %size, i64 0
  call void @llvm.memset.p0.i64(ptr %listed, i8 0, i64 %cleared, i1 false)
  br label %done
done:
  %block = phi ptr [ %own, %large ], [ %listed, %small ]
  %field = getelementptr inbounds i8, ptr %block, i64 8
  store i64 %length, ptr %field
  ret ptr %block
}

define internal noalias nonnull ptr @thorin.malloc(i64 %size, i1 %zeroed) noinline {
entry:
  br i1 %zeroed, label %zero, label %raw
zero:
  %cleared = call ptr @calloc(i64 %size, i64 1)
  br label %check
raw:
  %unset = call ptr @malloc(i64 %size)
  br label %check
check:
  %memory = phi ptr [ %cleared, %zero ], [ %unset, %raw ]
  %failed = icmp eq ptr %memory, null
  br i1 %failed, label %full, label %done
full:
  call void @thorin.fail(ptr @thorin.full, i64 22)
  unreachable
done:
  ret ptr %memory
}

@thorin.full = private constant [22 x i8] c"thorin: out of memory\0A"

define internal void @thorin.fail(ptr %message, i64 %length) cold noreturn {
entry:
  %flushed = call i32 @fflush(ptr null)
  %written = call i64 @write(i32 2, ptr %message, i64 %length)
  call void @abort()
  unreachable
}

define internal void @thorin.free(ptr %heap, ptr %record, i64 %size) alwaysinline {
entry:
  %is_large = icmp ugt i64 %size, $SMALL
  br i1 %is_large, label %large, label %small
large:
  call void @free(ptr %record)
  ret void
small:
  %list = call ptr @thorin.list(ptr %heap, i64 %size)
  %rest = load ptr, ptr %list
  store ptr %rest, ptr %record
  store ptr %record, ptr %list
  ret void
}

define internal void @thorin.discard(ptr %heap, ptr %room, i64 %size) alwaysinline {
entry:
  %none = icmp eq ptr %room, null
  br i1 %none, label %done, label %free
free:
  call void @thorin.free(ptr %heap, ptr %room, i64 %size)
  br label %done
done:
  ret void
}

; The chunks of tapes. A dead one is kept, since the next call would take longer to fault its pages in than to fill them.
; They are in one list for all threads, so a thread takes the whole list while it works on it.

@thorin.chunks = internal global ptr null

define internal nonnull ptr @thorin.chunk(i64 %size) noinline {
entry:
  %head = alloca ptr
  %all = atomicrmw xchg ptr @thorin.chunks, ptr null acq_rel
  store ptr %all, ptr %head
  br label %search
search:
  %link = phi ptr [ %head, %entry ], [ %chunk, %look ]
  %chunk = load ptr, ptr %link
  %none = icmp eq ptr %chunk, null
  br i1 %none, label %new, label %look
look:
  %field = getelementptr inbounds i8, ptr %chunk, i64 8
  %length = load i64, ptr %field
  %spare = sub i64 %length, %size
  %fits = icmp ule i64 %spare, %size
  br i1 %fits, label %found, label %search
found:
  %next = load ptr, ptr %chunk
  store ptr %next, ptr %link
  %others = load ptr, ptr %head
  call void @thorin.chunks.replace(ptr %others)
  ret ptr %chunk
new:
  call void @thorin.chunks.free(ptr %all) ; or those of other sizes would pile up
  %bytes = call i64 @thorin.block.size(i64 %size, i64 1)
  %fresh = call ptr @thorin.malloc(i64 %bytes, i1 false)
  %own = getelementptr inbounds i8, ptr %fresh, i64 8
  store i64 %size, ptr %own
  ret ptr %fresh
}

define internal void @thorin.chunk.keep(ptr %chunk) noinline {
entry:
  %all = atomicrmw xchg ptr @thorin.chunks, ptr null acq_rel
  store ptr %all, ptr %chunk
  call void @thorin.chunks.replace(ptr %chunk)
  ret void
}

define internal void @thorin.chunks.replace(ptr %chunks) {
entry:
  %meanwhile = atomicrmw xchg ptr @thorin.chunks, ptr %chunks acq_rel
  call void @thorin.chunks.free(ptr %meanwhile)
  ret void
}

define internal void @thorin.chunks.free(ptr %first) {
entry:
  br label %loop
loop:
  %chunk = phi ptr [ %first, %entry ], [ %next, %free ]
  %none = icmp eq ptr %chunk, null
  br i1 %none, label %done, label %free
free:
  %next = load ptr, ptr %chunk
  call void @free(ptr %chunk)
  br label %loop
done:
  ret void
}

@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @thorin.unload, ptr null }]

define internal void @thorin.unload() {
entry:
  call void @thorin.chunks.replace(ptr null)
  ret void
}

; Counting

; Null has no count, and that of an adopted closure is not ours to look at.
define internal i32 @thorin.count(ptr %record) alwaysinline {
entry:
  %ours = icmp $IS_OURS ptr %record, null
  br i1 %ours, label %look, label %none
look:
  %count = load i32, ptr %record
  ret i32 %count
none:
  ret i32 0
}

; A count that overflows becomes 0, which pins the record.
define internal void @thorin.dup(ptr %unused, ptr %record) alwaysinline {
entry:
  %count = call i32 @thorin.count(ptr %record)
  %uncounted = icmp eq i32 %count, 0
  br i1 %uncounted, label %done, label %counted
counted:
  %more = add i32 %count, 1
  store i32 %more, ptr %record
  br label %done
done:
  ret void
}

; Gives up a reference, unless it is the last. Tells whether it is.
define internal i1 @thorin.leave(ptr %record) alwaysinline {
entry:
  %count = call i32 @thorin.count(ptr %record)
  %is_last = icmp eq i32 %count, 1
  br i1 %is_last, label %done, label %other
other:
  %uncounted = icmp eq i32 %count, 0
  br i1 %uncounted, label %done, label %shared
shared:
  %fewer = sub i32 %count, 1
  store i32 %fewer, ptr %record
  br label %done
done:
  %last = phi i1 [ true, %entry ], [ false, %other ], [ false, %shared ]
  ret i1 %last
}

define internal void @thorin.drop(ptr %heap, ptr %record) alwaysinline {
entry:
  %is_last = call i1 @thorin.leave(ptr %record)
  br i1 %is_last, label %last, label %done
last:
  call void @thorin.destroy(ptr %heap, ptr %record)
  br label %done
done:
  ret void
}

define internal i16 @thorin.shape(ptr %record) alwaysinline {
entry:
  %field = getelementptr inbounds i8, ptr %record, i64 6
  %shape = load i16, ptr %field
  ret i16 %shape
}

; `drop`, for what a dead record holds. The dead wait in a list that runs through their headers, so no stack is needed.
define internal void @thorin.bury(ptr %dead, ptr %record) alwaysinline {
entry:
  %is_last = call i1 @thorin.leave(ptr %record)
  br i1 %is_last, label %last, label %done
last:
  %shape = call i16 @thorin.shape(ptr %record)
  %wide = zext i16 %shape to i64
  %high = shl i64 %wide, 48
  %rest = load ptr, ptr %dead
  %link = ptrtoint ptr %rest to i64
  %header = or i64 %high, %link
  store i64 %header, ptr %record
  store ptr %record, ptr %dead
  br label %done
done:
  ret void
}

define internal void @thorin.destroy(ptr noalias %heap, ptr %first) noinline {
entry:
  %dead = alloca ptr
  store ptr null, ptr %dead
  %first_shape = call i16 @thorin.shape(ptr %first)
  br label %open
open:
  %record = phi ptr [ %first, %entry ], [ %next, %pop ]
  %shape = phi i16 [ %first_shape, %entry ], [ %next_shape, %pop ]
  call void @thorin.dismantle(ptr %heap, ptr %dead, ptr %record, i16 %shape)
  %next = load ptr, ptr %dead
  %empty = icmp eq ptr %next, null
  br i1 %empty, label %done, label %pop
pop:
  %header = load i64, ptr %next
  %high = lshr i64 %header, 48
  %next_shape = trunc i64 %high to i16
  %link = and i64 %header, u0x0000FFFFFFFFFFFF
  %rest = inttoptr i64 %link to ptr
  store ptr %rest, ptr %dead
  br label %open
done:
  ret void
}

; `take`, for a record of any shape.
define internal void @thorin.take(ptr %heap, ptr %record) {
entry:
  %shape = call i16 @thorin.shape(ptr %record)
  call void @thorin.dup.children(ptr %record, i16 %shape)
  call void @thorin.drop(ptr %heap, ptr %record)
  ret void
}

; Large values

; Null stands for zeros.
define internal void @thorin.copy.out(ptr %place, ptr %record, i64 %offset, i64 %size) alwaysinline {
entry:
  %is_null = icmp eq ptr %record, null
  br i1 %is_null, label %clear, label %copy
clear:
  call void @llvm.memset.p0.i64(ptr %place, i8 0, i64 %size, i1 false)
  ret void
copy:
  %fields = getelementptr inbounds i8, ptr %record, i64 8
  %member = getelementptr inbounds i8, ptr %fields, i64 %offset
  call void @llvm.memmove.p0.p0.i64(ptr %place, ptr %member, i64 %size, i1 false)
  ret void
}

define internal nonnull ptr @thorin.unshared(ptr %heap, ptr %record, i64 %header, i64 %size) alwaysinline {
entry:
  %count = call i32 @thorin.count(ptr %record)
  %is_only = icmp eq i32 %count, 1
  br i1 %is_only, label %same, label %copy
same:
  ret ptr %record
copy:
  %new = call preserve_mostcc ptr @thorin.clone(ptr %heap, ptr %record, i64 %header, i64 %size)
  store i32 1, ptr %new ; it is 1 already, but now LLVM knows, and drops the test from a loop
  ret ptr %new
}

define internal preserve_mostcc nonnull ptr @thorin.clone(ptr %heap, ptr %record, i64 %header, i64 %size) cold noinline {
entry:
  %new = call ptr @thorin.allocate(ptr %heap, i64 %size)
  store i64 %header, ptr %new
  %fields = getelementptr inbounds i8, ptr %new, i64 8
  %length = sub i64 %size, 8
  call void @thorin.copy.out(ptr %fields, ptr %record, i64 0, i64 %length)
  %shape = call i16 @thorin.shape(ptr %new)
  call void @thorin.dup.children(ptr %new, i16 %shape)
  %is_last = call i1 @thorin.leave(ptr %record)
  ret ptr %new
}

; References that leave our sight, and come back

define internal ptr @thorin.pin(ptr %unused, ptr %record) alwaysinline {
entry:
  %count = call i32 @thorin.count(ptr %record)
  %uncounted = icmp eq i32 %count, 0
  br i1 %uncounted, label %done, label %counted
counted:
  store i32 0, ptr %record
  br label %done
done:
  %plain = call ptr @thorin.strip(ptr %record)
  ret ptr %plain
}

define internal ptr @thorin.adopt(ptr %unused, ptr %closure) alwaysinline {
entry:
  %bits = ptrtoint ptr %closure to i64
  %known = freeze i64 %bits
  %marked = or i64 %known, u0x8000000000000000
  %adopted = inttoptr i64 %marked to ptr
  ret ptr %adopted
}

define internal ptr @thorin.strip(ptr %closure) alwaysinline {
entry:
  %bits = ptrtoint ptr %closure to i64
  %address = and i64 %bits, u0x7FFFFFFFFFFFFFFF
  %plain = inttoptr i64 %address to ptr
  ret ptr %plain
}

; Buffers. Here the top bit marks those that are ours.

define internal ptr @thorin.interior(ptr %block) alwaysinline {
entry:
  %buffer = getelementptr i8, ptr %block, i64 u0x8000000000000010
  ret ptr %buffer
}

define internal ptr @thorin.elements(ptr %buffer) alwaysinline {
entry:
  %elements = call ptr @llvm.ptrmask.p0.i64(ptr %buffer, i64 u0x7FFFFFFFFFFFFFFF)
  ret ptr %elements
}

define internal ptr @thorin.owner(ptr %buffer) alwaysinline {
entry:
  %ours = icmp slt ptr %buffer, null
  %elements = call ptr @thorin.elements(ptr %buffer)
  %block = getelementptr i8, ptr %elements, i64 -16
  %owner = select i1 %ours, ptr %block, ptr null
  ret ptr %owner
}

; Calls from C

define internal void @thorin.heap.open(ptr %heap) alwaysinline {
entry:
  call void @llvm.memset.p0.i64(ptr %heap, i8 0, i64 $HEAP_BYTES, i1 false)
  ret void
}

define internal void @thorin.heap.close(ptr %heap) {
entry:
  %latest = load ptr, ptr %heap
  br label %next
next:
  %chunk = phi ptr [ %latest, %entry ], [ %older, %free ]
  %finished = icmp eq ptr %chunk, null
  br i1 %finished, label %done, label %free
free:
  %older = load ptr, ptr %chunk
  call void @free(ptr %chunk)
  br label %next
done:
  ret void
}

@thorin.pool = internal global ptr null

; The first heap that is not in use, or a new one. Heaps never leave the pool, so walking it needs no lock.
define internal ptr @thorin.pool.acquire() {
entry:
  br label %next
next:
  %link = phi ptr [ @thorin.pool, %entry ], [ %after, %try ]
  %heap = load atomic ptr, ptr %link acquire, align 8
  %at_end = icmp eq ptr %heap, null
  br i1 %at_end, label %grow, label %try
try:
  %after = getelementptr inbounds i8, ptr %heap, i64 16
  %flag = getelementptr inbounds i8, ptr %heap, i64 24
  %was = atomicrmw xchg ptr %flag, i64 1 acquire
  %idle = icmp eq i64 %was, 0
  br i1 %idle, label %found, label %next
found:
  ret ptr %heap
grow:
  %new = call ptr @thorin.malloc(i64 $HEAP_BYTES, i1 true)
  %new_flag = getelementptr inbounds i8, ptr %new, i64 24
  store i64 1, ptr %new_flag
  br label %append
append:
  %end = phi ptr [ %link, %grow ], [ %further, %append ]
  %outcome = cmpxchg ptr %end, ptr null, ptr %new acq_rel acquire
  %rival = extractvalue { ptr, i1 } %outcome, 0
  %further = getelementptr i8, ptr %rival, i64 16
  %added = extractvalue { ptr, i1 } %outcome, 1
  br i1 %added, label %made, label %append
made:
  ret ptr %new
}

define internal void @thorin.pool.release(ptr %heap) {
entry:
  %flag = getelementptr inbounds i8, ptr %heap, i64 24
  store atomic i64 0, ptr %flag release, align 8
  ret void
}

; Code in CPS returns only from `%clos.halt`. If the flag is not ours, it was meant for an entry further out.
define internal void @thorin.halted(ptr %flag, ptr %message, i64 %length) {
entry:
  %halted = load i1, ptr %flag
  br i1 %halted, label %done, label %lost
lost:
  call void @thorin.fail(ptr %message, i64 %length)
  unreachable
done:
  ret void
}

; Only `malloc` and `free` are indispensable. Any other C function has a stand-in, for a program that exports its name.

define internal ptr @thorin.without.calloc(i64 %size, i64 %one) {
entry:
  %memory = call ptr @malloc(i64 %size)
  %failed = icmp eq ptr %memory, null
  %cleared = select i1 %failed, i64 0, i64 %size
  call void @llvm.memset.p0.i64(ptr %memory, i8 0, i64 %cleared, i1 false)
  ret ptr %memory
}

define internal void @thorin.without.abort() {
entry:
  call void @llvm.trap()
  unreachable
}

define internal i32 @thorin.without.fflush(ptr %stream) {
entry:
  ret i32 0
}

define internal i64 @thorin.without.write(i32 %file, ptr %message, i64 %length) {
entry:
  ret i64 0
}

declare ptr @malloc(i64)

declare ptr @calloc(i64, i64)

declare void @free(ptr)

declare void @abort()

declare i32 @fflush(ptr)

declare i64 @write(i32, ptr, i64)

declare void @llvm.trap()

declare i64 @llvm.umin.i64(i64, i64)

declare i64 @llvm.umax.i64(i64, i64)

declare i64 @llvm.uadd.sat.i64(i64, i64)

declare { i64, i1 } @llvm.umul.with.overflow.i64(i64, i64)

declare ptr @llvm.ptrmask.p0.i64(ptr, i64)

declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
