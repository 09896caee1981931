"""A whole program in the native syntax.

The text parses back to an equal program, and that prints as the same text. Nothing in it depends on node numbers.
"""

from __future__ import annotations

from collections import Counter

from thorin.ir.nodes import App, Axiom, Def, Lam, Pi, Sigma, Tuple, is_cn
from thorin.ir.walk import nodes
from thorin.ir.world import World
from thorin.syntax.printer.forms import Form, Level, annex_name, quoted, result_of
from thorin.syntax.printer.placement import Item, Scope
from thorin.syntax.printer.terms import Terms
from thorin.syntax.printer.text import Alias, Declare, Mark, Symbol, Text, identifier, layout

# A user's file may have had one of these names first, so it wins in an import. No dialect needs one.
LATER_DIALECTS = frozenset("buffer data gpu heap large mim option ord static tensor tuple union vec".split())
MIM_FOLDS = "mim"  # an import of this name asks for the normal forms of Mim


def print_program(world: World) -> str:
    """The exports and the named top-level functions, with all that they need."""
    here = world.here
    try:
        return layout(_Program(world).text())
    finally:
        world.here = here


class _Program(Terms):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.exports: dict[Def, str] = {}
        for symbol, lam in world.exports.items():
            self.exports[self._forwarder(lam) if lam in self.exports or lam.foreign else lam] = symbol
        self.symbols = set(world.exports)  # those that have a declaration at the top
        self.roots = list(dict.fromkeys([*world.reading.declared, *self.exports]))
        self.uses = Counter([*self.roots, *[op for node in nodes(self.roots) for op in node.ops]])
        foreign = [node.name for node in self.uses if isinstance(node, Lam) and node.foreign]
        self.return_is_free = "return" not in [*world.exports, *foreign]  # or `.fun` would hide that symbol

    def _forwarder(self, target: Lam) -> Lam:
        """A declaration exports one symbol, so a second one needs a function of its own."""
        lam = self.world.lam(target.type)
        return self.world.define(lam, self.world.app(target, lam.var))

    def text(self) -> Text:
        for root in self.roots:
            self.term(root)
        # Read again, every function at the top is a root. So order the declarations as if it were one already.
        self.top.needs = [item for group in self.top.groups() for item in group if isinstance(item.node, Lam)]
        groups = self.top.close()
        imports = sorted(self.dialects - LATER_DIALECTS) + [MIM_FOLDS] * self.world.folds_sizes
        text: list[Text] = [f".plugin {name};\n" for name in imports]
        spaced = bool(text)
        for group, declaration in zip(groups, self.declarations(groups), strict=True):
            long = isinstance(group[0].node, Lam) and not group[0].node.foreign
            text.append(["\n" * (spaced or (long and bool(text))), declaration, "\n"])
            spaced = long
        return text

    def declare(self, node: Def, scope: Scope) -> Item:
        if isinstance(node, Lam) and node.foreign:
            return self._foreign(node, scope)
        symbol = self.exports.get(node)
        item = self.item(node, scope, symbol if symbol and _is_name(symbol) else None)
        if isinstance(node, Lam):
            text = self._function(node, [".extern ", _name_for(symbol, item)] if symbol else item)
        elif isinstance(node, Axiom):
            text = [".ax ", item, ": ", self.term(node.type)]
        else:
            sort = "" if node.type is self.world.star else [": ", self.term(node.type)]
            text = [item, sort, " = ", self.form(_named_operation(node) or node).text]
        item.form = Form(Level.ARROW, text)
        return item

    def _foreign(self, lam: Lam, scope: Scope) -> Item:
        symbol = lam.name or ""
        item = self.item(lam, scope, symbol if _is_name(symbol) and symbol not in self.symbols else None)
        self.symbols.add(symbol)
        inner = self.scopes[lam.var] = Scope(tidy=True)
        result, variadic = self._result(lam), "" if lam.fixed is None else f" .variadic {lam.fixed}"
        domain = self.parameter(self.world.part(lam.var, 0) if result else lam.var, inner, "[]")
        signature: Text = [Mark.OPEN, domain, variadic, [": ", self.term(result)] if result else "", Mark.CLOSE]
        text: Text = [".cfun " if result else ".ccon ", _name_for(symbol, item), " ", signature]
        item.form = Form(Level.ARROW, text)
        return item

    # Functions

    def _function(self, lam: Lam, name: Text) -> Text:
        scope = self.scopes[lam.var] = Scope(tidy=True)
        domains: list[Text] = [" ." * lam.type.implicit]
        while inner := self._curried(lam):
            domains.append(self.parameter(lam.var, scope))
            lam, self.scopes[inner.var] = inner, scope

        result, prologue = self._result(lam), list[Text]()
        if result:
            keyword = ".fun "
            argument, continuation = self.parameters[lam.var] = self.world.parts(lam.var)
            domains.append(self.parameter(argument, scope))
            returns = self.parameters[continuation] = Symbol("return", exact=True)
            prologue = [Declare(returns), Alias(returns)]
        else:
            keyword = ".con " if is_cn(lam.type) else ".lam "
            domains.append(self.parameter(lam.var, scope))
            result = None if is_cn(lam.type) else self.world.instance(lam.type, lam.var)
        if lam.filter is not (self.world.true if keyword == ".lam " else self.world.false):
            domains.append(["@(", self.enclosed(scope, lam.filter), ")"])
        if result:
            domains.append([": ", self.enclosed(scope, result)])
        body: Text = [Mark.INDENT, prologue, self._body(lam, scope), Mark.DEDENT]
        return [keyword, name, Mark.OPEN, domains, " =", body, Mark.CLOSE]

    def _curried(self, lam: Lam) -> Lam | None:
        """The lambda for the next domain."""
        inner = lam.body
        if lam.filter is self.world.true and self._is_private(inner) and isinstance(inner, Lam):
            return inner if inner.name in (None, lam.name) and not inner.type.implicit else None
        return None

    def _result(self, lam: Lam) -> Def | None:
        """The result type of a lambda that can be written with `.fun`."""
        result = result_of(lam.type)
        if result and lam.var.name is None and self.return_is_free:
            argument, continuation = self.world.parts(lam.var)
            named = continuation.name == "return" or (continuation.name is None and argument.name is None)
            if named and self.world.tuple([argument, continuation]) is lam.var:
                return result
        return None

    def _body(self, lam: Lam, scope: Scope) -> Text:
        """The lines of a body. Each `.ret` goes on in the same scope of the parser, but opens one of ours."""
        steps: list[tuple[Scope, Text]] = []
        scope.tidy = False
        body = lam.body
        while isinstance(body, App) and (rest := self._return_point(body)):
            call = [self.term(body.callee), " $ ", self.term(self.arguments.uncoerced(body).ops[0])]
            outer, scope = scope, Scope()
            self.scopes[rest.var] = scope
            steps.append((outer, [".ret ", self.pattern(rest.var, None), " = ", call, ";", self.pending()]))
            body = rest.body
        steps.append((scope, self.term(body)))
        lines = [[*self.declarations(scope.close()), line] for scope, line in reversed(steps)]
        return [[Mark.NEWLINE, line] for step in reversed(lines) for line in step]

    def _return_point(self, call: App) -> Lam | None:
        """The continuation of a call that can be written with `.ret`."""
        arg, type = call.arg, call.callee.type
        if not (isinstance(arg, Tuple) and len(arg.ops) == 2 and self.uses[call] == self.uses[arg] == 1):
            return None
        rest = arg.ops[1]
        if isinstance(rest, Lam) and self._is_private(rest) and rest.name is None and not rest.unfolds:
            return rest if isinstance(type, Pi) and result_of(type) and not type.implicit else None
        return None

    def _is_private(self, node: Def) -> bool:
        return isinstance(node, Lam) and self.uses[node] == 1 and not (node.foreign or annex_name(self.world, node))


def _is_name(symbol: str) -> bool:
    return identifier(symbol) == symbol


def _name_for(symbol: str, item: Item) -> Text:
    return item if item.exact else [quoted(symbol), " ", item]


def _named_operation(type: Def) -> App | None:
    """What a type such as `.rec List = %data.Sum …` stands for."""
    if isinstance(type, Sigma) and len(type.ops) == 1 and not any(type.fields):
        field = type.ops[0]
        return field if isinstance(field, App) and field.axiom else None
    return None
