let clip a = a land 0x3FFFFFFF
let random a = clip (a * 1103515245 + 12345)

(* The wrapper makes each combinator return a closure of its own, not a partial application. *)
type action = Action of (int -> int * int) [@@unboxed]

let pure value = Action (fun state -> (value, state))
let get = Action (fun state -> (state, state))
let put state = Action (fun _ -> (0, state))

let bind (Action first) next = Action (fun state ->
  let value, state = first state in
  let (Action second) = next value in
  second state)

let draw = bind get (fun seed -> bind (put (random seed)) (fun _ -> pure (seed lsr 22)))
let both left right = bind left (fun a -> bind right (fun b -> pure (clip (a * 31 + b))))

let rec walk depth =
  if depth = 0 then draw
  else bind draw (fun byte -> if byte < 16 then pure byte else let child = walk (depth - 1) in both child child)

let rec script count seed rest =
  if count = 0 then rest else script (count - 1) (random seed) (both (walk (seed lsr 28)) rest)

let () =
  let (Action run) = script (Sys.opaque_identity 100) 1 get in
  let rec loop round state total =
    if round < 10000 then let value, state = run state in loop (round + 1) state (total + value) else total
  in
  Printf.printf "%d\n" (loop 0 1 0)
