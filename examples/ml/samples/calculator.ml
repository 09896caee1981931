(* Variants, nested patterns and exceptions. *)

type expr =
  | Number of float
  | Unknown of string
  | Add of expr * expr
  | Divide of expr * expr
  | Root of expr

exception Undefined of string

let rec eval = function
  | Number x -> x
  | Unknown name -> raise (Undefined name)
  | Add (Number 0.0, e) | Add (e, Number 0.0) -> eval e
  | Add (a, b) -> eval a +. eval b
  | Divide (_, Number 0.0) -> raise Division_by_zero
  | Divide (a, b) -> eval a /. eval b
  | Root e -> sqrt (eval e)

let show (e : expr) : unit =
  begin
    try print_float (eval e) with
    | Undefined name -> print_string "what is "; print_string name; print_string "?"
    | Division_by_zero -> print_string "infinite"
  end;
  print_newline ()

let () =
  show (Divide (Add (Number 1.0, Root (Number 5.0)), Number 2.0));
  show (Add (Number 0.0, Root (Unknown "x")));
  show (Divide (Number 1.0, Number 0.0))
