(* Closures, references and partial application. *)

let counter start =
  let count = ref start in
  fun step -> count := !count + step; !count

let twice f x = f (f x)

let show n = print_int n; print_newline ()

let () =
  let first, second = counter 0, counter 100 in
  show (first 1);
  show (second 1);
  show (twice first 5);
  7 |> twice (twice (fun x -> x * x mod 1000)) |> show
