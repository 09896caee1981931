let clip a = a land 0x3FFFFFFF

type expr = X | Num of int | Add of expr * expr | Mul of expr * expr | Pow of expr * expr | Ln of expr

let rec plus f g =
  match f, g with
  | Num n, Num m -> Num (n + m)
  | Num 0, _ -> g
  | _, Num _ -> plus g f
  | _ -> Add (f, g)

let rec times f g =
  match f, g with
  | Num n, Num m -> Num (n * m)
  | Num 0, _ -> f
  | Num 1, _ -> g
  | Num n, Mul (Num m, b) -> times (Num (n * m)) b
  | _, Num _ -> times g f
  | _ -> Mul (f, g)

let power f g =
  match g with
  | Num 0 -> Num 1
  | Num 1 -> f
  | _ -> Pow (f, g)

let rec derive e =
  match e with
  | X -> Num 1
  | Num _ -> Num 0
  | Add (f, g) -> let df = derive f in plus df (derive g)
  | Mul (f, g) -> let left = times (derive f) g in plus left (times f (derive g))
  | Pow (f, g) ->
    let left = times (times g (power f (plus g (Num (-1))))) (derive f) in
    plus left (times (times e (Ln f)) (derive g))
  | Ln f -> times (derive f) (power f (Num (-1)))

let rec nth order e = if order = 0 then e else nth (order - 1) (derive e)

let mix hash n = clip (hash * 31 + n)

let rec digest e hash =
  match e with
  | X -> mix hash 0
  | Num n -> mix hash n
  | Add (f, g) -> digest g (digest f (mix hash 2))
  | Mul (f, g) -> digest g (digest f (mix hash 3))
  | Pow (f, g) -> digest g (digest f (mix hash 4))
  | Ln f -> digest f (mix hash 5)

let () =
  let order = 7 in
  let hash = ref 0 in
  for c = 0 to 199 do hash := digest (nth order (Pow (plus X (Num c), X))) !hash done;
  print_int !hash;
  print_newline ()
