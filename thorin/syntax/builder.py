"""Builds the syntax tree while Lark parses: one method for each rule or alias in `grammar.lark`."""

from __future__ import annotations

from collections import deque
from typing import Any

from thorin.syntax import ast
from thorin.syntax.lexer import Token

Children = list[Any]
_KEYWORDS = {"λ": ".lam", ".lm": ".lam", ".fn": ".fun", ".cn": ".con"}


class Builder:
    # Lists

    def nothing(self, _: Children) -> Children:
        return []

    def all(self, children: Children) -> Children:
        return children

    def first(self, children: Children) -> Any:
        return children[0]

    def inside(self, children: Children) -> Any:
        return children[1]

    def more(self, children: Children) -> Any:
        children[0].append(children[1])
        return children[0]

    # Declarations

    def module(self, children: Children) -> ast.Module:
        return ast.Module(0, 0, *children)

    def import_name(self, children: Children) -> Any:
        return children[1]

    def let(self, children: Children) -> ast.Let:
        keyword, pattern, value = children
        return ast.Let(keyword.start, value.end, pattern, value)

    def let_annex(self, children: Children) -> ast.Let:
        keyword, name, type, value = children
        return self.let([keyword, ast.Pattern(name.start, name.end, name.text, type), value])

    def axiom(self, children: Children) -> ast.Axiom:
        keyword, name, subtags, type = children[:4]
        return ast.Axiom(keyword.start, type.end, name, subtags, type)

    def ccon(self, children: Children) -> ast.Group:
        return self.cfun([*children, None])

    def cfun(self, children: Children) -> ast.Group:
        keyword, symbol, name, pattern, variadic, result = children
        lam = _lambda(keyword, ".fun" if result else ".con", None, _domains([pattern]), result, None, name)
        lam.symbol, lam.variadic = symbol, variadic
        return self.group([lam])

    def bodiless(self, children: Children) -> ast.Group:
        lam = self.con([*children, None])
        lam.exported = False
        return self.group([lam])

    def group(self, children: Children) -> ast.Group:
        members = [child for child in children if not isinstance(child, Token)]
        return ast.Group(children[0].start, children[-1].end, members)

    def rec(self, children: Children) -> ast.Rec:
        name, sort, body = children
        return ast.Rec(name.start, body.end, name, sort, body)

    def con(self, children: Children) -> ast.Lambda:
        return self.lam([*children[:-1], None, children[-1]])

    def lam(self, children: Children) -> ast.Lambda:
        keyword, extern, name, dot, domains, codomain, body = children
        lam = _lambda(keyword, keyword.text, dot, domains, codomain, body, name)
        lam.exported, lam.symbol = extern is not None, extern and extern[1]
        return lam

    def con22(self, children: Children) -> ast.Group:
        return self.lam22([*children[:-1], None, children[-1]])

    def lam22(self, children: Children) -> ast.Group:
        keyword, extern, name, domains, codomain, body = children
        lam = _lambda(keyword, _KEYWORDS.get(keyword.text, ".lam"), None, domains, codomain, body, name)
        lam.exported, lam.hinted = extern is not None and body is not None, True
        return self.group([lam])

    def dom(self, children: Children) -> ast.Domain:
        pattern, filter = children
        return ast.Domain(pattern.start, pattern.end, pattern, filter)

    def dom22(self, children: Children) -> ast.Domain:
        filters = [child for child in children[2:] if isinstance(child, ast.Node)]
        return self.dom([children[1], filters[0] if filters else None])

    # Patterns

    def untyped(self, children: Children) -> ast.Pattern:
        backtick, name = children
        return ast.Pattern(name.start, name.end, name.text, None, None, backtick is not None)

    def typed(self, children: Children) -> ast.Pattern:
        backtick, name, type = children
        return ast.Pattern(name.start, name.end, name.text, type, None, backtick is not None)

    def alias(self, children: Children) -> ast.Pattern:
        backtick, name, pattern = children
        return ast.Pattern(name.start, name.end, name.text, None, pattern.parts, backtick is not None, pattern.depth)

    def unnamed(self, children: Children) -> ast.Pattern:
        type = children[0]
        return type if isinstance(type, ast.Pattern) else ast.Pattern(type.start, type.end, None, type)

    def names(self, children: Children) -> list[ast.Pattern]:
        return [ast.Pattern(name.start, name.end, name.text, children[-1]) for name in children[:-1]]

    def parts(self, children: Children) -> ast.Pattern:
        left, items, right = children
        parts = [part for item in items for part in (item if isinstance(item, list) else [item])]
        depths = [part.depth + 1 for part in parts if part.name or part.depth or isinstance(part.type, ast.Block)]
        return ast.Pattern(left.start, right.end, None, None, parts, False, max(depths, default=0))

    # Expressions

    def where(self, children: Children) -> ast.Block:
        result, decls, end = children
        return ast.Block(result.start, end.end, deque(reversed(decls)), result)

    def block(self, children: Children) -> ast.Block:
        decl, rest = children
        block = rest if isinstance(rest, ast.Block) else ast.Block(rest.start, rest.end, deque(), rest)
        block.start = decl.start
        block.decls.appendleft(decl)
        return block

    def function_type(self, children: Children) -> ast.Pi:
        dom, codom = children
        return ast.Pi(dom.start, codom.end, _domains([ast.Pattern(dom.start, dom.end, None, dom)]), codom, arrow=True)

    def pi(self, children: Children) -> ast.Pi:
        keyword, dot, patterns, *rest = children
        domains = _domains(patterns)
        domains[0].implicit = dot is not None
        end = (rest or patterns)[-1].end
        return ast.Pi(keyword.start, end, domains, rest[0] if rest else None, keyword.text == ".Fn")

    def pi22(self, children: Children) -> ast.Pi:
        return self.pi([children[0], None, children[1:2], *children[2:]])

    def apply(self, children: Children) -> ast.Apply:
        callee, arg = children
        return ast.Apply(callee.start, arg.end, callee, arg, False)

    def apply_explicit(self, children: Children) -> ast.Apply:
        callee, arg = children
        return ast.Apply(callee.start, arg.end, callee, arg, True)

    def select(self, children: Children) -> ast.Select:
        aggregate, index = children
        return ast.Select(aggregate.start, index.end, aggregate, index)

    def reference(self, children: Children) -> ast.Name:
        name = children[0]
        return ast.Name(name.start, name.end, name.text)

    def literal(self, children: Children) -> ast.Literal:
        token, type = children[0], children[1] if len(children) > 1 else None
        return ast.Literal(token.start, (type or token).end, token, type)

    def tuple(self, children: Children) -> ast.Tuple:
        left, parts, right = children
        return ast.Tuple(left.start, right.end, parts)

    def scope(self, children: Children) -> ast.Form:
        left, inner, right = children
        return ast.Form(left.start, right.end, "scope", [inner])

    def insert(self, children: Children) -> ast.Form:
        return ast.Form(children[0].start, children[-1].end, "insert", children[2:-1])

    def sort(self, children: Children) -> ast.Form:
        keyword, level = children
        return ast.Form(keyword.start, level.end, "sort", [level])

    def sequence(self, children: Children) -> ast.Sequence:
        left, name, size, body, right = children
        index = self.untyped([None, name]) if name else None
        return ast.Sequence(left.start, right.end, left.type == "LARR", index, size, body)

    def cn(self, children: Children) -> ast.Lambda:
        return self.function([*children[:-1], None, children[-1]])

    def function(self, children: Children) -> ast.Lambda:
        keyword, dot, domains, codomain, body = children
        return _lambda(keyword, _KEYWORDS[keyword.text], dot, domains, codomain, body, None)

    def ret(self, children: Children) -> ast.Ret:
        keyword, pattern, callee, arg, body = children
        return ast.Ret(keyword.start, arg.end, pattern, callee, arg, body)


def _domains(patterns: list[ast.Pattern]) -> list[ast.Domain]:
    return [ast.Domain(pattern.start, pattern.end, pattern) for pattern in patterns]


def _lambda(first: Token, keyword: str, dot: Token | None, domains: list[ast.Domain], codomain: ast.Node | None,
            body: ast.Node | None, name: Token | None) -> ast.Lambda:  # fmt: skip
    domains[0].implicit = dot is not None
    return ast.Lambda(first.start, (body or codomain or domains[-1]).end, keyword, domains, codomain, body, name)
