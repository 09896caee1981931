"""What an ML program means. It knows no types, and takes each function's arguments one by one."""

import math
import operator

from examples.ml import syntax as ml


class Raised(Exception):
    """Its `args` are a case and a payload, like any value of a variant."""


def run(program):
    """The exit status, the standard output and the standard error."""
    printed = []
    try:
        evaluate(program.body, builtins(printed))
    except Raised as raised:
        case, payload = raised.args
        return 2, "".join(printed), f"uncaught exception {case}{f': {payload}' if isinstance(payload, str) else ''}\n"
    return 0, "".join(printed), ""


def evaluate(node, scope):
    match node:
        case ml.Literal(value):
            return value
        case ml.Name(name):
            return scope[name]
        case ml.Tuple(parts):
            return tuple([evaluate(part, scope) for part in parts])
        case ml.Construct(case, payload):
            return case, evaluate(payload, scope)
        case ml.Lambda():
            return closure(node, scope, [])
        case ml.Apply(callee, args):
            result = evaluate(callee, scope)
            for arg in [evaluate(arg, scope) for arg in args]:
                result = result(arg)
            return result
        case ml.Let(pattern, value, body):
            return evaluate(body, scope | bind(pattern, evaluate(value, scope)))
        case ml.LetRec(functions, body):
            inner = dict(scope)
            inner.update({function.name: closure(function, inner, []) for function in functions})
            return evaluate(body, inner)
        case ml.If(condition, then, otherwise):
            return evaluate(then if evaluate(condition, scope) else otherwise, scope)
        case ml.While(condition, body):
            while evaluate(condition, scope):
                evaluate(body, scope)
        case ml.For(name, first, last, body):
            for index in range(evaluate(first, scope), evaluate(last, scope) + 1):
                evaluate(body, scope | {name: index})
        case ml.Match(subject, arms):
            return choose(evaluate(subject, scope), arms, scope, failure(node))
        case ml.Raise(exception):
            raise Raised(*evaluate(exception, scope))
        case ml.Try(body, arms):
            try:
                return evaluate(body, scope)
            except Raised as raised:
                return choose(raised.args, arms, scope, raised)
    return ()


def closure(node, scope, args):
    if len(args) < len(node.params):
        return lambda arg: closure(node, scope, [*args, arg])
    for pattern, arg in zip(node.params, args, strict=True):
        scope = scope | bind(pattern, arg)
    return evaluate(node.body, scope)


def choose(value, arms, scope, otherwise):
    for pattern, guard, body in arms:
        if (names := fit(pattern, value)) is not None and (not guard or evaluate(guard, scope | names)):
            return evaluate(body, scope | names)
    raise otherwise


def bind(pattern, value):
    if (names := fit(pattern, value)) is None:
        raise failure(pattern)
    return names


def fit(pattern, value):
    """The values of the pattern's names, or None."""
    match pattern:
        case ml.Name(name):
            return {name: value}
        case ml.Literal(expected):
            return {} if value == expected else None
        case ml.Tuple(parts):
            found = list(map(fit, parts, value))
            return None if None in found else {name: part for names in found for name, part in names.items()}
        case ml.Construct(case, payload):
            return fit(payload, value[1]) if value[0] == case else None
        case ml.Either(alternatives):
            return next((names for other in alternatives if (names := fit(other, value)) is not None), None)
    return {}


def failure(node):
    return Raised("Match_failure", f"line {node.at.line}")


def builtins(printed):
    def show(text):
        printed.append(text)
        return ()

    on_integers = {
        **{"+": operator.add, "-": operator.sub, "*": operator.mul},
        **{"/": quotient, "mod": lambda x, y: x - y * quotient(x, y)},
        **{"land": operator.and_, "lor": operator.or_, "lxor": operator.xor},
        **{"lsl": lambda x, y: x << y % 64, "asr": lambda x, y: x >> y % 64, "lsr": lambda x, y: x % 2**64 >> y % 64},
    }
    others = {
        **{"+.": operator.add, "-.": operator.sub, "*.": operator.mul},
        "/.": lambda x, y: x / y if y else x * math.copysign(math.inf, y),
        **{"=": operator.eq, "<>": operator.ne, "<": operator.lt, "<=": operator.le},
        **{">": operator.gt, ">=": operator.ge},
        ":=": lambda cell, value: cell.__setitem__(0, value) or (),
    }
    return {
        **{name: lambda x, f=f: lambda y: wrapped(f(x, y)) for name, f in on_integers.items()},
        **{name: lambda x, f=f: lambda y: f(x, y) for name, f in others.items()},
        **{"~-": lambda x: wrapped(-x), "~-.": operator.neg, "not": operator.not_},
        **{"ref": lambda value: [value], "!": lambda cell: cell[0]},
        "sqrt": lambda x: math.sqrt(x) if x >= 0 else math.nan,
        "float_of_int": float,
        "int_of_float": lambda x: int(x) if abs(x) < 2**63 else 0,
        "print_int": lambda x: show(str(x)),
        "print_float": lambda x: show(f"{x:.12g}"),
        "print_string": show,
        "print_newline": lambda _: show("\n"),
    }


def wrapped(x):
    return (x + 2**63) % 2**64 - 2**63


def quotient(x, y):
    if y == 0:
        raise Raised("Division_by_zero", ())
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)
