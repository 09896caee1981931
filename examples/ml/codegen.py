"""From a checked syntax tree to Thorin. It reads like an interpreter, but each step adds to the program."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from thorin.frontend import Function, ProgramBuilder, Value

from . import syntax as ml
from .types import Type


class Known(NamedTuple):
    """A function whose definition is in sight, so it can get all its arguments at once."""

    name: str
    arity: int
    call: Any  # the builder's `Function`, or Python's for what is built in


Scope = dict[str, Value | Known]
Mismatch = Callable[[], None] | None  # leaves a pattern that does not fit; None if it is sure to fit


class Generator:
    def __init__(self, b: ProgramBuilder, variants: ml.Variants) -> None:
        self.b = b
        sums = {name: b.variant(name) for name in variants}
        self.exn = sums["exn"]
        self.types = {"int": b.i64, "float": b.f64, "bool": b.bool, "string": b.cstr, "unit": (), "?": (), **sums}
        for name, cases in variants.items():
            sums[name].define({case: () if of.name == "unit" else b.Box(self.type(of)) for case, of in cases.items()})
        self.cases = {name: case for variant in sums.values() for name, case in variant.cases.items()}

    def type(self, type: Type) -> Any:
        match type.solved:
            case Type("->", (param, result)):
                return self.b.Fn([self.type(param)], self.type(result), raises=self.exn)
            case Type("*", parts):
                return [self.type(part) for part in parts]
            case Type("ref", (content,)):
                return self.b.Ref(self.type(content))
        return self.types[type.solved.name]

    def main(self, program: ml.Program) -> None:
        b = self.b
        fflush = b.c_function("fflush", [b.cstr], b.i32)
        dprintf = b.c_function("dprintf", [b.i32, b.cstr], b.i32, variadic=True)
        with b.at(*program.body.at), b.function("main", {}, b.i32, export=True):
            with b.try_(self.exn):
                self.expression(program.body, self.builtins())
                b.return_(0)
            with b.catch() as uncaught:
                fflush(b.value(0).bitcast(b.cstr))
                for name, case in self.exn.cases.items():
                    with b.if_(case.test(uncaught)):
                        payload = case.payload(uncaught)
                        detail = (": ", payload) if payload.type is b.cstr else ("", "")
                        dprintf(2, "uncaught exception %s%s%s\n", name, *detail)
                b.return_(2)

    def expression(self, node: ml.Node, scope: Scope) -> Value:
        b = self.b
        with b.at(*node.at):
            match node:
                case ml.Literal(value):
                    return b.value(value)
                case ml.Name() | ml.Lambda():
                    return self.apply(self.callee(node, scope), [], node.type)
                case ml.Apply(callee, args):
                    function = self.callee(callee, scope)
                    return self.apply(function, [self.expression(arg, scope) for arg in args], node.type)
                case ml.Tuple(parts):
                    return b.value([self.expression(part, scope) for part in parts])
                case ml.Construct(case, payload):
                    return self.cases[case](self.expression(payload, scope))
                case ml.Let(ml.Name(name), ml.Lambda() as definition, body):
                    return self.expression(body, scope | {name: self.callee(definition, scope)})
                case ml.Let(pattern, definition, body):
                    names = self.bind(pattern, self.expression(definition, scope), self.failure(pattern))
                    return self.expression(body, scope | names)
                case ml.LetRec(definitions, body):
                    group = {definition.name: self.declare(definition) for definition in definitions}
                    for definition in definitions:
                        self.define(group[definition.name], definition, scope | group)
                    return self.expression(body, scope | group)
                case ml.If(condition, then, otherwise):
                    yes, no = partial(self.expression, then, scope), partial(self.expression, otherwise, scope)
                    return b.cond(self.expression(condition, scope), yes, no)
                case ml.While(condition, body):
                    with b.while_(lambda: self.expression(condition, scope)):
                        self.expression(body, scope)
                case ml.For(name, first, last, body):
                    index, end = b.var(self.expression(first, scope), name=name), self.expression(last, scope)
                    with b.if_(index.get().sle(end)), b.loop() as loop:
                        self.expression(body, scope | {name: index.get()})
                        self.require(index.get() != end, loop.break_)
                        index.set(index.get() + 1)
                case ml.Match(subject, arms, is_exhaustive):
                    mismatch = None if is_exhaustive else self.failure(node)
                    return self.match(self.expression(subject, scope), arms, scope, mismatch)
                case ml.Raise(exception):
                    b.raise_(self.expression(exception, scope))
                    return b.undefined(self.type(node.type))
                case ml.Try(body, arms):
                    result = b.var()
                    with b.try_(self.exn):
                        result.set(self.expression(body, scope))
                    with b.catch() as raised:
                        result.set(self.match(raised, arms, scope, lambda: b.raise_(raised)))
                    return result.get()
            return b.value(())

    # Functions

    def callee(self, node: ml.Node, scope: Scope) -> Value | Known:
        match node:
            case ml.Name(name):
                return scope[name]
            case ml.Lambda():
                return self.define(self.declare(node), node, scope)
        return self.expression(node, scope)

    def declare(self, node: ml.Lambda) -> Known:
        names = [param.name if isinstance(param, ml.Name) else f"arg.{i}" for i, param in enumerate(node.params)]
        params = {name: self.type(param.type) for name, param in zip(names, node.params, strict=True)}
        with self.b.at(*node.at):
            function = self.b.function(node.name, params, self.type(node.body.type), raises=self.exn)
        return Known(node.name, len(params), function)

    def define(self, known: Known, node: ml.Lambda, scope: Scope) -> Known:
        with self.b.at(*node.at), known.call as function:
            for pattern, arg in zip(node.params, function.params.values(), strict=True):
                scope = scope | self.bind(pattern, arg, self.failure(pattern))
            self.b.return_(self.expression(node.body, scope))
        return known

    def apply(self, callee: Value | Known, args: list[Value], type: Type) -> Value:
        """Functions are curried: with too few arguments, the result is a closure that waits for the next."""
        b = self.b
        if isinstance(callee, Value):
            return self.apply(callee(args[0]), args[1:], type) if args else callee
        if len(args) >= callee.arity:
            return self.apply(b.value(callee.call(*args[: callee.arity])), args[callee.arity :], type)
        if callee.arity == 1 and isinstance(callee.call, Function):
            return b.value(callee.call)
        param, result = type.solved.parts
        with b.function(callee.name, {"next": self.type(param)}, self.type(result), raises=self.exn) as closure:
            b.return_(self.apply(callee, [*args, closure.next], result))
        return b.value(closure)

    # Patterns

    def match(self, subject: Value, arms: list[ml.Arm], scope: Scope, mismatch: Mismatch) -> Value:
        result = self.b.var()
        for (pattern, guard, body), leave in self.first_fit(arms, mismatch):
            inner = scope | self.bind(pattern, subject, leave)
            if guard:
                self.require(self.expression(guard, inner), leave)
            result.set(self.expression(body, inner))
        return result.get()

    def bind(self, pattern: ml.Node, value: Value, mismatch: Mismatch) -> dict[str, Value]:
        """Take a value apart, and give the names in the pattern their values."""
        with self.b.at(*pattern.at):
            match pattern:
                case ml.Name(name):
                    return {name: self.b.var(value, name=name).get()}
                case ml.Literal(expected):
                    self.require(value == expected, mismatch)
                case ml.Tuple(parts):
                    found = [self.bind(part, value[i], mismatch) for i, part in enumerate(parts)]
                    return {name: part for names in found for name, part in names.items()}
                case ml.Construct(case, payload):
                    self.require(self.cases[case].test(value), mismatch)
                    return self.bind(payload, self.cases[case].payload(value), mismatch)
                case ml.Either(alternatives, names):
                    variables = {name: self.b.var(name=name) for name in names}
                    for alternative, leave in self.first_fit(alternatives, mismatch):
                        for name, part in self.bind(alternative, value, leave).items():
                            variables[name].set(part)
                    return {name: variable.get() for name, variable in variables.items()}
            return {}

    def first_fit(self, choices: list[Any], mismatch: Mismatch) -> Iterator[tuple[Any, Mismatch]]:
        """Each choice, with a way to leave it for the next. The first that is not left is the last to run."""
        with self.b.block() as all_choices:
            for choice in choices[:-1]:
                with self.b.block() as this_choice:
                    yield choice, this_choice.break_
                    all_choices.break_()
            yield choices[-1], mismatch

    def require(self, condition: Value, mismatch: Mismatch) -> None:
        if mismatch:
            with self.b.if_(~condition):
                mismatch()

    def failure(self, node: ml.Node) -> Mismatch:
        return lambda: self.b.raise_(self.cases["Match_failure"](f"line {node.at.line}"))

    # What is built in

    def builtins(self) -> Scope:
        b = self.b
        printf = b.c_function("printf", [b.cstr], variadic=True)

        def divisor(y: Value) -> Value:
            self.require(y != 0, lambda: b.raise_(self.cases["Division_by_zero"]()))
            return y

        unary: dict[str, Callable[[Value], Any]] = {
            **dict.fromkeys(["~-", "~-."], lambda x: -x),
            "not": lambda x: ~x,
            "ref": b.ref,
            "!": Value.get,
            "sqrt": b.op("%math.rt.sq", 0),
            "float_of_int": lambda x: x.sconv(b.f64),
            "int_of_float": lambda x: b.cond(abs(x) < 2.0**63, lambda: x.sconv(b.i64), lambda: 0),
            "print_int": lambda x: printf("%ld", x),
            "print_float": lambda x: printf("%.12g", x),
            "print_string": lambda x: printf("%s", x),
            "print_newline": lambda _: printf("\n"),
        }
        binary: dict[str, Callable[[Any, Any], Any]] = {
            **dict.fromkeys(["+", "+."], lambda x, y: x + y),
            **dict.fromkeys(["-", "-."], lambda x, y: x - y),
            **dict.fromkeys(["*", "*."], lambda x, y: x * y),
            "/.": lambda x, y: x / y,
            "/": lambda x, y: b.cond(divisor(y) == -1, lambda: -x, lambda: x.sdiv(y)),  # -1 could overflow
            "mod": lambda x, y: b.cond(divisor(y) == -1, lambda: 0, lambda: x.srem(y)),
            "land": lambda x, y: x & y,
            "lor": lambda x, y: x | y,
            "lxor": lambda x, y: x ^ y,
            "lsl": lambda x, y: x << (y & 63),
            "lsr": lambda x, y: x.ushr(y & 63),
            "asr": lambda x, y: x.sshr(y & 63),
            "=": lambda x, y: x == y,
            "<>": lambda x, y: x != y,
            "<": lambda x, y: x < y if x.type is b.f64 else x.slt(y),
            "<=": lambda x, y: x <= y if x.type is b.f64 else x.sle(y),
            ">": lambda x, y: x > y if x.type is b.f64 else x.sgt(y),
            ">=": lambda x, y: x >= y if x.type is b.f64 else x.sge(y),
            ":=": lambda x, y: x.set(y) or (),
        }
        return {name: Known(name, 1 if name in unary else 2, call) for name, call in (unary | binary).items()}
