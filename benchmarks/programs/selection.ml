let clip a = a land 0x3FFFFFFF
let random a = clip (a * 1103515245 + 12345)

let stage kind a b next =
  match kind with
  | 0 -> fun x -> next (x + a)
  | 1 -> fun x -> next (clip (x * a + b))
  | 2 -> fun x -> next (x lxor (x lsr 5))
  | _ -> fun x -> next x lxor b

let rec chain length plan seed next =
  if length = 0 then next
  else chain (length - 1) (plan lsr 2) (random seed) (stage (plan land 3) (seed land 1023) seed next)

let () =
  let length = Sys.opaque_identity 8 and hash = ref 0 in
  for round = 0 to 2999999 do
    let f = chain length round round clip in
    let y = f !hash in
    hash := clip (y + f round)
  done;
  Printf.printf "%d\n" !hash
