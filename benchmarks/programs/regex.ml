let clip a = a land 0x3FFFFFFF
let random a = clip (a * 1103515245 + 12345)

type regex = Range of int * int | Seq of regex * regex | Alt of regex * regex | Star of regex

let rec matches text regex i next =
  match regex with
  | Range (low, high) -> let letter = text.(i) in low <= letter && letter <= high && next (i + 1)
  | Seq (p, q) -> matches text p i (fun j -> matches text q j next)
  | Alt (p, q) -> matches text p i next || matches text q i next
  | Star p -> matches text p i (fun j -> i < j && matches text regex j next) || next i

let pattern a =
  let b = a + 1 and c = a + 2 and d = a + 3 in
  let just letter = Range (letter, letter) in
  let prefix = Star (Alt (Seq (just a, just b), Alt (Range (a, c), Seq (just c, just a)))) in
  let middle = Star (Seq (Range (a, b), Star (just c))) in
  Seq (prefix, Seq (just d, Seq (middle, Seq (just d, just d))))

let rec write text i length seed =
  if i < length then (text.(i) <- seed lsr 28; write text (i + 1) length (random seed))

let () =
  let length = Sys.opaque_identity 20000 and regex = pattern (Sys.opaque_identity 0) in
  let text = Array.make (length + 1) (-1) and total = ref 0 in
  for round = 0 to 29 do
    write text 0 length round;
    for i = 0 to length - 1 do if matches text regex i (fun _ -> true) then total := !total + i done
  done;
  Printf.printf "%d\n" !total
