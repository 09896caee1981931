"""The rules in which the grammar of Mim differs from the native one. The tree gets the native keywords."""

from __future__ import annotations

from thorin.syntax import ast, builder
from thorin.syntax.builder import Children
from thorin.syntax.lexer import Token


class Builder(builder.Builder):
    # Declarations

    def let(self, children: Children) -> ast.Let:
        _let_rebind(children[1])
        return super().let(children)

    def ret(self, children: Children) -> ast.Ret:
        _let_rebind(children[1])
        return super().ret(children)

    def cfun(self, children: Children) -> ast.Group:
        keyword, name, pattern, result = children
        return super().cfun([keyword, None, name, pattern, None, result])

    def rec(self, children: Children) -> ast.Rec:
        if isinstance(children[-1], ast.Pi):
            children[-1].arrow = False  # which would be an error
        return super().rec(children)

    def lam(self, children: Children) -> ast.Lambda:
        keyword, extern, name, domains, codomain, body = children
        lam = self.function([keyword, domains, codomain, body])
        lam.name, lam.exported = name, extern is not None
        return lam

    def rule(self, children: Children) -> ast.Unsupported:
        return ast.Unsupported(children[0].start, children[0].end, "rules")

    # Patterns

    def implicit_dom(self, children: Children) -> ast.Domain:
        domain = self.dom(children)
        domain.implicit = True
        return domain

    def domain(self, children: Children) -> ast.Domain:
        return self.dom([children[0], None])

    def implicit_domain(self, children: Children) -> ast.Domain:
        return self.implicit_dom([children[0], None])

    def untyped(self, children: Children) -> ast.Pattern:
        return super().untyped([None, children[-1]])

    def typed(self, children: Children) -> ast.Pattern:
        return super().typed([None, *children])

    def alias(self, children: Children) -> ast.Pattern:
        pattern, name = children
        if pattern.name:  # `x as y` is `(x) as y`
            return ast.Pattern(name.start, name.end, name.text, None, [pattern], depth=pattern.depth + 1)
        return ast.Pattern(name.start, name.end, name.text, pattern.type, pattern.parts, depth=pattern.depth)

    # Expressions

    def explicit_pi(self, children: Children) -> ast.Pi:
        return _pi(children[0], self.domain(children), children[1])

    def implicit_pi(self, children: Children) -> ast.Pi:
        return _pi(children[0], self.implicit_domain(children), children[1])

    def cn_type(self, children: Children) -> ast.Pi:
        return _pi(children[0], children[1], None)

    def fn_type(self, children: Children) -> ast.Pi:
        return _pi(children[0], children[1], children[2], returns=True)

    def function(self, children: Children) -> ast.Lambda:
        keyword, domains, codomain, body = children
        kind = {"CON": ".con", "CN": ".con"}.get(keyword.type) or (".fun" if keyword.text in ("fn", "fun") else ".lam")
        return ast.Lambda(keyword.start, body.end, kind, domains, codomain, body)

    def literal(self, children: Children) -> ast.Literal:
        token = children[0]
        if token.type in ("CONSTANT", "EXTREMUM") and token.text.isalnum():
            token = Token(token.type, f".{token.text}", token.start, token.end)
        return super().literal([token, *children[1:]])

    def sequence(self, children: Children) -> ast.Sequence:
        left, dimensions, body, right = children
        for name, size in reversed(dimensions):
            body = sequence = super().sequence([left, name, size, body, right])
        return sequence

    def union(self, children: Children) -> ast.Union:
        return ast.Union(children[0].start, children[-1].end, children)

    def inject(self, children: Children) -> ast.Inject:
        value, type = children
        return ast.Inject(value.start, type.end, value, type)

    def match(self, children: Children) -> ast.Match:
        keyword, value, *arms = children
        return ast.Match(keyword.start, arms[-1].end, value, arms)

    def arm(self, children: Children) -> ast.Arm:
        pattern, body = children
        return ast.Arm(pattern.start, body.end, pattern, body)

    def singleton(self, children: Children) -> ast.Unsupported:
        return ast.Unsupported(children[0].start, children[-1].end, "singletons")


def _pi(first: Token | ast.Node, domain: ast.Domain, codomain: ast.Node | None, returns: bool = False) -> ast.Pi:
    return ast.Pi(min(first.start, domain.start), (codomain or domain).end, [domain], codomain, returns)


def _let_rebind(pattern: ast.Pattern) -> None:
    patterns = [pattern]
    for each in patterns:
        each.rebinds = True
        patterns += each.parts or ()
