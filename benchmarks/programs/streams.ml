type stream = Stream of (unit -> int * stream) [@@unboxed]

let rec from n = Stream (fun () -> (n, from (n + 1)))

let rec sums total (Stream source) = Stream (fun () ->
  let x, tail = source () in
  (total + x, sums (total + x) tail))

let rec stack stages stream = if stages = 0 then stream else stack (stages - 1) (sums 0 stream)

let rec digest count hash (Stream force) =
  if count = 0 then hash else let x, rest = force () in digest (count - 1) (hash lxor x) rest

let () = Printf.printf "%d\n" (digest 3000000 0 (stack (Sys.opaque_identity 5) (from 1)) land max_int)
