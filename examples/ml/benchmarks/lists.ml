let clip a = a land 0x3FFFFFFF
let random a = clip (a * 1103515245 + 12345)

type list = Nil | Cons of int * list

let rec noise count seed xs = if count = 0 then xs else noise (count - 1) (random seed) (Cons (seed, xs))

let rec map f = function
  | Nil -> Nil
  | Cons (x, rest) -> let y = f x in Cons (y, map f rest)

let rec filter wanted = function
  | Nil -> Nil
  | Cons (x, rest) -> if wanted x then Cons (x, filter wanted rest) else filter wanted rest

let rec fold f total = function
  | Nil -> total
  | Cons (x, rest) -> fold f (f total x) rest

let process source round hash =
  source
  |> map (fun x -> clip (x * 3 + round))
  |> filter (fun x -> 0x4000000 < x)
  |> map (fun x -> x lxor (x lsr 7))
  |> filter (fun x -> 0 < (x + round) land 7)
  |> map (fun x -> x + hash)
  |> fold (fun total x -> clip (total * 31 + x)) hash

let () =
  let source = noise 5000 1 Nil in
  let hash = ref 0 in
  for round = 0 to 1499 do hash := process source round !hash done;
  print_int !hash;
  print_newline ()
