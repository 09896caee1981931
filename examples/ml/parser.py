"""From text to the syntax tree. `;`, `&&`, `||`, `|>`, `function` and `failwith` are spelled out in other terms."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cache
from typing import Any

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken
from lark.exceptions import VisitError
from lark.tree import Meta
from lark.visitors import Transformer_NonRecursive, v_args

from . import syntax as ml
from .syntax import Mistake, Node, Position
from .types import BASIC, BOOL, STRING, UNIT, Type, arrow, product, unify

Binding = tuple[Node, Node]  # a pattern and its value
Definition = Callable[[Node], Node]  # it takes what comes after `in`


def parse(text: str) -> ml.Program:
    try:
        return _Tree().transform(_parser().parse(text))
    except UnexpectedCharacters as error:
        message = "this string has no end, or an unknown escape" if error.char == '"' else f"unexpected {error.char!r}"
        raise Mistake(message, Position(error.line, error.column, 1)) from None
    except UnexpectedToken as error:
        message = f"unexpected `{error.token}`" if error.token else "unexpected end of file"
        raise Mistake(message, _position(error.token)) from None
    except VisitError as error:
        raise error.orig_exc from None


@cache
def _parser() -> Lark:
    return Lark.open("grammar.lark", __file__, start="program", parser="lalr", lexer="basic", propagate_positions=True)


def _position(where: Meta | Token) -> Position:
    line, column, start, end = [getattr(where, name, 1) for name in ("line", "column", "start_pos", "end_pos")]
    return Position(line, column, end - start)


def _with_position(method: Callable[..., Any], rule: str, children: list[Any], meta: Meta) -> Any:
    return method(_position(meta), *children)


def _call(name: str, at: Position, *args: Node) -> Node:
    return ml.Apply(ml.Name(name, at=at), list(args), at=at)


@v_args(wrapper=_with_position)
class _Tree(Transformer_NonRecursive[Token, ml.Program]):
    """One method for each rule of the grammar."""

    def __init__(self) -> None:
        self.variants: ml.Variants = {"exn": {"Division_by_zero": UNIT, "Match_failure": STRING, "Failure": STRING}}
        self.declared = {type.name for type in BASIC} | {"ref", *self.variants["exn"]}
        self.type_names: list[Token] = []

    # Declarations

    def program(self, at: Position, *definitions: Definition | None) -> ml.Program:
        for name in self.type_names:
            if name not in self.declared or name == "ref":
                raise Mistake(f"there is no type `{name}`", _position(name))
        body = self.unit(at)
        for definition in filter(None, reversed(definitions)):
            body = definition(body)
        return ml.Program(self.variants, body)

    def plain(self, at: Position, binding: Binding) -> Definition:
        return lambda body: ml.Let(*binding, body, at=at)

    def recursive(self, at: Position, *bindings: Binding) -> Definition:
        functions = []
        for pattern, value in bindings:
            if not (isinstance(pattern, ml.Name) and isinstance(value, ml.Lambda)):
                raise Mistake("`let rec` can only define functions", pattern.at)
            functions.append(self.annotated(at, value, pattern.type))
        return lambda body: ml.LetRec(functions, body, at=at)

    def binding(self, at: Position, pattern: Node, type: Type | None, value: Node) -> Binding:
        if isinstance(pattern, ml.Name) and isinstance(value, ml.Lambda):
            value.name = pattern.name
        return self.annotated(at, pattern, type), value

    def function_binding(self, at: Position, name: Node, *rest: Any) -> Binding:
        *params, result, body = rest
        return self.binding(at, name, None, self.fun(at, *params, self.annotated(at, body, result)))

    def variant(self, at: Position, name: Token, *cases: tuple[str, Type]) -> None:
        self.variants[self._declare(name)] = dict(cases)

    def exception(self, at: Position, case: tuple[str, Type]) -> None:
        self.variants["exn"].update([case])

    def case(self, at: Position, name: Token, payload: Type | None) -> tuple[str, Type]:
        return self._declare(name), payload or UNIT

    def _declare(self, name: Token) -> str:
        if name in self.declared:
            raise Mistake(f"`{name}` is declared already", _position(name))
        self.declared.add(name)
        return str(name)

    # Operators

    def sequence(self, at: Position, first: Node, rest: Node) -> Node:
        return ml.Let(self.unit(first.at), first, rest, at=first.at)

    def disjunction(self, at: Position, left: Node, right: Node) -> Node:
        return ml.If(left, ml.Literal(True, at=at), right, at=at)

    def conjunction(self, at: Position, left: Node, right: Node) -> Node:
        return ml.If(left, right, ml.Literal(False, at=at), at=at, type=BOOL)

    def binary(self, at: Position, left: Node, operator: Token, right: Node) -> Node:
        return _call(str(operator), at, left, right)

    def pipe(self, at: Position, value: Node, operator: Token, function: Node) -> Node:
        callee, args = (function.callee, function.args) if isinstance(function, ml.Apply) else (function, [])
        call = ml.Apply(callee, [*args, ml.Name("|>", at=value.at)], at=function.at)
        return ml.Let(ml.Name("|>", at=value.at), value, call, at=at)

    def negation(self, at: Position, operator: Token, operand: Node) -> Node:
        is_float = isinstance(operand, ml.Literal) and isinstance(operand.value, float)
        return _call("~-." if is_float else f"~{operator}", at, operand)

    def contents(self, at: Position, reference: Node) -> Node:
        return _call("!", at, reference)

    # Other expressions

    def application(self, at: Position, callee: Node, *args: Node) -> Node:
        match callee, args:
            case ml.Construct(case, ml.Tuple([])), [payload]:
                return ml.Construct(case, payload, at=at)
        return ml.Apply(callee, list(args), at=at)

    def raise_(self, at: Position, exception: Node) -> Node:
        return ml.Raise(exception, at=at)

    def failwith(self, at: Position, message: Node) -> Node:
        return ml.Raise(ml.Construct("Failure", message, at=at), at=at)

    def let(self, at: Position, definition: Definition, body: Node) -> Node:
        return definition(body)

    def fun(self, at: Position, *parts: Node) -> Node:
        *params, body = parts
        match body:
            case ml.Lambda([ml.Name("function") as last], inner, type=Type("?", solution=None)):
                return ml.Lambda([*params, last], inner, at=at)  # `let f x = function ...` takes both at once
        return ml.Lambda(params, body, at=at)

    def function(self, at: Position, arms: list[ml.Arm]) -> Node:
        return ml.Lambda([ml.Name("function", at=at)], ml.Match(ml.Name("function", at=at), arms, at=at), at=at)

    def match(self, at: Position, subject: Node, arms: list[ml.Arm]) -> Node:
        return ml.Match(subject, arms, at=at)

    def try_(self, at: Position, body: Node, arms: list[ml.Arm]) -> Node:
        return ml.Try(body, arms, at=at)

    def arms(self, at: Position, *arms: ml.Arm) -> list[ml.Arm]:
        return list(arms)

    def arm(self, at: Position, pattern: Node, guard: Node | None, body: Node) -> ml.Arm:
        return ml.Arm(pattern, guard, body)

    def if_(self, at: Position, condition: Node, then: Node, otherwise: Node | None) -> Node:
        return ml.If(condition, then, otherwise or self.unit(at), at=at, type=Type() if otherwise else UNIT)

    def while_(self, at: Position, condition: Node, body: Node) -> Node:
        return ml.While(condition, body, at=at)

    def for_(self, at: Position, name: Token, first: Node, last: Node, body: Node) -> Node:
        return ml.For(str(name), first, last, body, at=at)

    # What expressions and patterns share

    def annotated(self, at: Position, node: Any, type: Type | None) -> Any:
        if type and not unify(node.type, type):
            raise Mistake(f"expected `{type}`, found `{node.type}`", node.at)
        return node

    def name(self, at: Position, name: Token) -> Node:
        return ml.Name(str(name), at=at)

    def constructor(self, at: Position, name: Token) -> Node:
        return ml.Construct(str(name), self.unit(at), at=at)

    def tuple_(self, at: Position, *parts: Node) -> Node:
        return ml.Tuple(list(parts), at=at)

    def unit(self, at: Position, *brackets: Token) -> Node:
        return ml.Tuple([], at=at)

    def integer(self, at: Position, digits: Token, sign: int = 1) -> Node:
        value = int(digits, 16 if digits.startswith("0x") else 10)
        if value >= 1 << 63:
            raise Mistake("this integer does not fit into 64 bits", at)
        return ml.Literal(sign * value, at=at)

    def real(self, at: Position, digits: Token) -> Node:
        return ml.Literal(float(digits), at=at)

    def string(self, at: Position, quoted: Token) -> Node:
        return ml.Literal(json.loads(quoted, strict=False), at=at)

    def boolean(self, at: Position, word: Token) -> Node:
        return ml.Literal(word == "true", at=at)

    # Patterns

    def pattern(self, at: Position, *alternatives: Node) -> Node:
        return ml.Either(list(alternatives), at=at)

    def wildcard(self, at: Position) -> Node:
        return ml.Wildcard(at=at)

    def negative(self, at: Position, digits: Token) -> Node:
        return self.integer(at, digits, -1)

    # Types

    def arrow_type(self, at: Position, param: Type, result: Type) -> Type:
        return arrow(param, result)

    def tuple_type(self, at: Position, *parts: Type) -> Type:
        return product(list(parts))

    def named_type(self, at: Position, name: Token) -> Type:
        self.type_names.append(name)
        return Type(str(name))

    def applied_type(self, at: Position, content: Type, name: Token) -> Type:
        if name != "ref":
            raise Mistake("only `ref` takes a type", _position(name))
        return Type("ref", (content,))
