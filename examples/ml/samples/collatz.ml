(* Mutual recursion and tail calls. An exception ends the search. *)

exception Found of int * int

let rec walk n steps = if n = 1 then steps else if n mod 2 = 0 then halve n steps else triple n steps
and halve n steps = walk (n / 2) (steps + 1)
and triple n steps = walk (3 * n + 1) (steps + 1)

let () =
  try
    for n = 1 to 1000 do
      let steps = walk n 0 in
      if steps > 100 then raise (Found (n, steps))
    done
  with Found (n, steps) ->
    print_int n; print_string " takes "; print_int steps; print_string " steps\n"
