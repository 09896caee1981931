let clip a = a land 0x3FFFFFFF

type tree = Leaf | Node of tree * int * tree

let rec make depth label =
  if depth = 0 then Leaf
  else
    let left = make (depth - 1) (2 * label) in
    Node (left, label, make (depth - 1) (2 * label + 1))

let rec sum = function
  | Leaf -> 0
  | Node (left, label, right) -> let a = sum left in a + label + sum right

let rec churn count depth total =
  if count = 0 then total else churn (count - 1) depth (clip (total + sum (make depth count)))

let rec sweep depth limit total =
  if limit < depth then total else sweep (depth + 2) limit (churn (12 lsl (limit - depth)) depth total)

let () =
  let limit = 18 in
  let lasting = make limit 1 in
  let total = sweep 4 limit 0 in
  print_int (total + sum lasting);
  print_newline ()
