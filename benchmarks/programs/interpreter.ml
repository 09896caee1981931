let clip a = a land 0x3FFFFFFF

type term =
  | Num of int
  | Var of int
  | Add of term * term
  | IfLess of term * term * term * term
  | Let of term * term
  | Fix of term
  | App of term * term
  | Raise of term
  | Try of term * term

type value = Number of int | Function of (value -> value)

exception Raised of int

let rec lookup env index =
  match env with
  | [] -> raise_notrace (Raised (-1))
  | value :: outer -> if index = 0 then value else lookup outer (index - 1)

let integer code env =
  match code env with
  | Number n -> n
  | Function _ -> raise_notrace (Raised (-1))

let rec compile = function
  | Num n -> let value = Number n in fun _ -> value
  | Var index -> fun env -> lookup env index
  | Add (a, b) ->
    let a = compile a and b = compile b in
    fun env -> let x = integer a env in Number (x + integer b env)
  | IfLess (a, b, yes, no) ->
    let a = compile a and b = compile b and yes = compile yes and no = compile no in
    fun env -> let x = integer a env in if x < integer b env then yes env else no env
  | Let (bound, body) ->
    let bound = compile bound and body = compile body in
    fun env -> body (bound env :: env)
  | Fix body ->
    let body = compile body in
    fun env ->
      let rec self argument = body (argument :: Function self :: env) in
      Function self
  | App (f, a) ->
    let f = compile f and a = compile a in
    fun env -> (match f env with Function callee -> callee (a env) | Number _ -> raise_notrace (Raised (-1)))
  | Raise a -> let a = compile a in fun env -> raise_notrace (Raised (integer a env))
  | Try (body, rescue) ->
    let body = compile body and rescue = compile rescue in
    fun env -> try body env with Raised n -> rescue (Number n :: env)

let program limit depth =
  let test = IfLess (Num limit, Var 0, Raise (Add (Var 0, Num (-limit))), Var 0) in
  let check = Fix (Fix (Let (Add (Var 2, Var 0), test))) in
  let recur step = App (Var 1, Add (Var 0, Num step)) in
  let first = Try (recur (-1), Add (Var 0, Var 1)) in
  let walk = Fix (IfLess (Var 0, Num 2, Var 0, App (App (Var 2, first), recur (-2)))) in
  Let (check, App (walk, Num depth))

let execute term = try integer (compile term) [] with Raised n -> -n

let () =
  let depth = Sys.opaque_identity 24 and hash = ref 0 in
  for limit = 0 to 39 do hash := clip (!hash * 31 + execute (program limit depth)) done;
  Printf.printf "%d\n" !hash
