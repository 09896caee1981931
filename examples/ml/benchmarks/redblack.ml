let clip a = a land 0x3FFFFFFF
let random a = clip (a * 1103515245 + 12345)

type color = Red | Black
type tree = Leaf | Node of color * tree * int * tree

let balance_left left key right =
  match left with
  | Node (Red, Node (Red, a, x, b), y, c) | Node (Red, a, x, Node (Red, b, y, c)) ->
    Node (Red, Node (Black, a, x, b), y, Node (Black, c, key, right))
  | _ -> Node (Black, left, key, right)

let balance_right left key right =
  match right with
  | Node (Red, Node (Red, b, y, c), z, d) | Node (Red, b, y, Node (Red, c, z, d)) ->
    Node (Red, Node (Black, left, key, b), y, Node (Black, c, z, d))
  | _ -> Node (Black, left, key, right)

let rec descend x tree =
  match tree with
  | Leaf -> Node (Red, Leaf, x, Leaf)
  | Node (color, left, key, right) ->
    if x < key then
      let left = descend x left in
      match color with Red -> Node (Red, left, key, right) | Black -> balance_left left key right
    else if key < x then
      let right = descend x right in
      match color with Red -> Node (Red, left, key, right) | Black -> balance_right left key right
    else tree

let insert x tree =
  match descend x tree with
  | Node (Red, left, key, right) -> Node (Black, left, key, right)
  | root -> root

let rec fill count seed tree = if count = 0 then tree else fill (count - 1) (random seed) (insert (seed lsr 12) tree)

let rec digest tree depth hash =
  match tree with
  | Leaf -> hash
  | Node (_, left, key, right) -> digest right (depth + 1) (clip (digest left (depth + 1) hash * 31 + key + depth))

let () =
  let count = 50000 in
  let hash = ref 0 in
  for round = 0 to 19 do hash := digest (fill count round Leaf) 0 !hash done;
  print_int !hash;
  print_newline ()
