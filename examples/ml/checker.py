"""Type inference, by unification. Only the built-in functions are polymorphic."""

from __future__ import annotations

from collections.abc import Callable

from . import syntax as ml
from .coverage import covers
from .syntax import Mistake
from .types import BOOL, EXN, FLOAT, INT, STRING, UNIT, Type, arrow, product, unify

Scope = dict[str, Type]

_LITERALS = {bool: BOOL, int: INT, float: FLOAT, str: STRING}
_BUILTINS: Scope = {
    **dict.fromkeys("+ - * / mod land lor lxor lsl lsr asr".split(), arrow(INT, INT, INT)),
    **dict.fromkeys("+. -. *. /.".split(), arrow(FLOAT, FLOAT, FLOAT)),
    **dict.fromkeys(["~-.", "sqrt"], arrow(FLOAT, FLOAT)),
    "~-": arrow(INT, INT),
    "not": arrow(BOOL, BOOL),
    "float_of_int": arrow(INT, FLOAT),
    "int_of_float": arrow(FLOAT, INT),
    "print_int": arrow(INT, UNIT),
    "print_float": arrow(FLOAT, UNIT),
    "print_string": arrow(STRING, UNIT),
    "print_newline": arrow(UNIT, UNIT),
}
_COMPARES = {
    **dict.fromkeys(["=", "<>"], ("int", "float", "bool")),
    **dict.fromkeys(["<", "<=", ">", ">="], ("int", "float")),
}
_POLYMORPHIC: dict[str, Callable[[Type], Type]] = {
    **dict.fromkeys(_COMPARES, lambda a: arrow(a, a, BOOL)),
    "ref": lambda a: arrow(a, Type("ref", (a,))),
    "!": lambda a: arrow(Type("ref", (a,)), a),
    ":=": lambda a: arrow(Type("ref", (a,)), a, UNIT),
}


def check(program: ml.Program) -> None:
    """Give each node its type, or raise a `Mistake`."""
    checker = _Checker(program.variants)
    checker.expression(program.body, UNIT, _BUILTINS)
    for operator, operand in checker.comparisons:
        if not any(unify(operand, Type(name)) for name in _COMPARES[operator.name]):
            raise Mistake(f"`{operator.name}` does not apply to `{operand}`", operator.at)


class _Checker:
    def __init__(self, variants: ml.Variants) -> None:
        self.variants = variants
        self.owners = {case: variant for variant, cases in variants.items() for case in cases}
        self.comparisons: list[tuple[ml.Name, Type]] = []  # judged at the end, when the operand's type is known

    def expression(self, node: ml.Node, expected: Type, scope: Scope) -> None:
        _expect(node, expected, node.type)
        match node:
            case ml.Literal(value):
                _expect(node, expected, _LITERALS[type(value)])
            case ml.Name(name):
                _expect(node, expected, scope.get(name) or self.polymorphic(node))
            case ml.Tuple(parts):
                for part in parts:
                    self.expression(part, part.type, scope)
                _expect(node, expected, product([part.type for part in parts]))
            case ml.Construct(_, payload):
                self.expression(payload, self.payload(node), scope)
            case ml.Lambda(params, body):
                _expect(node, expected, arrow(*[param.type for param in params], body.type))
                bound: Scope = {}
                for param in params:
                    self.pattern(param, param.type, bound)
                self.expression(body, body.type, scope | bound)
            case ml.Apply(callee, args):
                self.expression(callee, callee.type, scope)
                _expect(node, expected, self.result(callee, args, scope))
            case ml.Let(pattern, value, body):
                bound = self.pattern(pattern, pattern.type, {})
                self.expression(value, pattern.type, scope)
                self.expression(body, expected, scope | bound)
            case ml.LetRec(functions, body):
                bound = {}
                for function in functions:
                    self.pattern(ml.Name(function.name, at=function.at), function.type, bound)
                for function in functions:
                    self.expression(function, function.type, scope | bound)
                self.expression(body, expected, scope | bound)
            case ml.If(condition, then, otherwise):
                self.expression(condition, BOOL, scope)
                self.expression(then, expected, scope)
                self.expression(otherwise, expected, scope)
            case ml.While(condition, body):
                _expect(node, expected, UNIT)
                self.expression(condition, BOOL, scope)
                self.expression(body, UNIT, scope)
            case ml.For(name, first, last, body):
                _expect(node, expected, UNIT)
                self.expression(first, INT, scope)
                self.expression(last, INT, scope)
                self.expression(body, UNIT, scope | {name: INT})
            case ml.Match(subject, arms):
                self.expression(subject, subject.type, scope)
                self.arms(arms, subject.type, expected, scope)
                node.is_exhaustive = covers([[arm.pattern] for arm in arms if not arm.guard], self.variants)
            case ml.Raise(exception):
                self.expression(exception, EXN, scope)
            case ml.Try(body, arms):
                self.expression(body, expected, scope)
                self.arms(arms, EXN, expected, scope)

    def polymorphic(self, node: ml.Name) -> Type:
        if node.name not in _POLYMORPHIC:
            raise Mistake(f"`{node.name}` is not defined", node.at)
        operand = Type()
        if node.name in _COMPARES:
            self.comparisons.append((node, operand))
        return _POLYMORPHIC[node.name](operand)

    def payload(self, node: ml.Construct) -> Type:
        if node.case not in self.owners:
            raise Mistake(f"there is no constructor `{node.case}`", node.at)
        _expect(node, node.type, Type(self.owners[node.case]))
        return self.variants[self.owners[node.case]][node.case]

    def result(self, callee: ml.Node, args: list[ml.Node], scope: Scope) -> Type:
        function = callee.type
        for arg in args:
            param, rest = Type(), Type()
            if not unify(function, arrow(param, rest)):
                raise Mistake(f"this is one argument too many for a value of type `{callee.type}`", arg.at)
            self.expression(arg, param, scope)
            function = rest
        return function

    def arms(self, arms: list[ml.Arm], subject: Type, expected: Type, scope: Scope) -> None:
        for pattern, guard, body in arms:
            inner = scope | self.pattern(pattern, subject, {})
            if guard:
                self.expression(guard, BOOL, inner)
            self.expression(body, expected, inner)

    def pattern(self, node: ml.Node, expected: Type, bound: Scope) -> Scope:
        """Add its names to those that are `bound`."""
        _expect(node, expected, node.type)
        match node:
            case ml.Literal(str()):
                raise Mistake("a string is no pattern", node.at)
            case ml.Literal(value):
                _expect(node, expected, _LITERALS[type(value)])
            case ml.Name(name):
                if name in bound:
                    raise Mistake(f"`{name}` is bound twice", node.at)
                bound[name] = expected
            case ml.Tuple(parts):
                _expect(node, expected, product([part.type for part in parts]))
                for part in parts:
                    self.pattern(part, part.type, bound)
            case ml.Construct(_, payload):
                self.pattern(payload, self.payload(node), bound)
            case ml.Either(alternatives):
                first, *others = [self.pattern(alternative, expected, dict(bound)) for alternative in alternatives]
                for other, alternative in zip(others, alternatives[1:], strict=True):
                    if other.keys() != first.keys() or not all(unify(other[name], first[name]) for name in first):
                        raise Mistake("each alternative must bind the same names, at the same types", alternative.at)
                node.names = [name for name in first if name not in bound]
                bound |= first
        return bound


def _expect(node: ml.Node, expected: Type, found: Type) -> None:
    if not unify(found, expected):
        raise Mistake(f"expected `{expected}`, found `{found}`", node.at)
