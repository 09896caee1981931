"""Expressions within a program: which nodes get a name, and the patterns that bind parameters."""

from __future__ import annotations

from thorin.ir.nodes import (
    App,
    Arr,
    Axiom,
    Binder,
    Def,
    Extract,
    Insert,
    Lam,
    Lit,
    Pi,
    Sigma,
    Tuple,
    Var,
    is_cn,
    is_type,
)
from thorin.ir.world import World
from thorin.syntax.printer.arguments import Arguments, commutes
from thorin.syntax.printer.forms import Form, Forms, Level, annex_name, own_name
from thorin.syntax.printer.placement import Item, Scope, declaration
from thorin.syntax.printer.text import Declare, Mark, Symbol, Text, identifier, joined

LIGHT = 14  # an expression of at most so many nodes needs no name
PATTERN_PARTS = 8  # an array or a result with more elements is not taken apart
PATTERN_DEPTH = 3


class Terms(Forms):
    """Prints all that is not a declaration; `_Program` adds those."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.arguments = Arguments(world)
        self.top = Scope()
        self.scopes: dict[Var, Scope] = {}
        self.parameters: dict[Def, Symbol | list[Def]] = {}  # a name, or the parts that spell a nameless tuple
        self.dialects: set[str] = set()
        # `%core.icmp.sl` reads better than `%core.icmp.xYgLe`.
        annexes = reversed(world.annexes.items())
        self._aliases: dict[Def, str] = {op: name for name, op in annexes if isinstance(op, Axiom) and name != op.name}
        self._pending: list[Text] = []
        self.weight = 0  # counts the nodes in the expression under way

    def declare(self, node: Def, scope: Scope) -> Item:
        """Print a lambda, a recursive type or an axiom."""
        raise NotImplementedError

    def term(self, node: Def, level: Level = Level.ARROW) -> Text:
        self.weight += 1
        parameter = self.parameters.get(node)
        if isinstance(parameter, Symbol):
            parameter.uses += 1
            return parameter
        if parameter:
            return ["(", self.terms(parameter), ")"]
        if name := annex_name(self.world, node):
            if name.startswith("%"):
                self.dialects.add(name[1:].partition(".")[0])
            return self._aliases.get(node, name)
        if isinstance(node, Lit | Var) or not (node.ops or isinstance(node, Axiom | Sigma)):
            return self.form(node).at(level)
        scope = self.home(node)
        found = scope.items.get(node) or self._visit(node, scope)
        if isinstance(found, Item):
            scope.needs.append(found.whole or found)
            self.weight += found.weight - 1
        return found.at(level)

    def home(self, node: Def) -> Scope:
        free = self.world.free.of(node)
        return self.scopes.get(free.var, self.top) if free.age >= 0 else self.top

    def item(self, node: Def, scope: Scope, symbol: str | None = None) -> Item:
        wish = symbol and identifier(symbol)
        item = scope.items[node] = Item(node, wish or self._wish(node), _stem(node), exact=symbol is not None)
        return item

    def _visit(self, node: Def, scope: Scope) -> Item | Form:
        """A light node stays a form, and is printed anew for each use."""
        start, outer = len(scope.needs), self.weight
        if isinstance(node, Axiom) or (isinstance(node, Binder) and node.nominal):
            scope.declaring.append(node)
            item = self.declare(node, scope)
            scope.declaring.pop()
        elif part := self._part(node, scope):
            item = part
        else:
            form = self.form(node)
            if node in scope.items:  # it is part of a cycle, and was met again on the way
                self.weight = outer
                del scope.needs[start:]
                return scope.items[node]
            weight, works = self.weight - outer + 1, _is_operation(node)
            named = bool(node.ops) and own_name(self.world, node) is not None and not scope.tidy
            if node.type is self.world.never or not (named or works or weight > LIGHT):
                return form
            item = self.item(node, scope)
            item.form = form
            item.wanted = named or (works and not scope.tidy and (weight > LIGHT or isinstance(node.type, Axiom)))
            in_recursive_type = scope.declaring and not isinstance(scope.declaring[-1], Lam)  # it may lose its name
            item.weight = 1 if item.wanted and not in_recursive_type else weight
        item.needs = scope.needs[start:]
        del scope.needs[start:]
        self.weight = outer
        return item

    def _part(self, node: Def, scope: Scope) -> Item | None:
        """An element of a result, as in `.let (mem, x) = …`."""
        if not (isinstance(node, Extract) and isinstance(node.index, Lit) and isinstance(node.tuple, App)):
            return None
        if scope.tidy or not 2 <= (self.world.count(node.tuple.type) or 0) <= PATTERN_PARTS:
            return None
        if any((name or "").startswith("%") for name in (node.name, node.tuple.name)):
            return None  # no pattern can bind an annex name
        whole = scope.items.get(node.tuple) or self._visit(node.tuple, scope)
        assert isinstance(whole, Item)
        if node not in scope.items:
            part = whole.parts[node.index.value] = self.item(node, scope)
            index = f"#{node.index.value}_{self.world.count(node.tuple.type)}"
            part.whole, part.form = whole, Form(Level.EXTRACT, [whole.form.at(Level.EXTRACT), index])
        return scope.items[node]

    def call(self, node: App) -> Text:
        head, args = self.spine(node)
        *leading, last = self.arguments.shortest(node, head, args)
        text = [self.term(head, Level.APP), [self.argument(arg) for arg in leading]]
        if isinstance(head, Lam) and head.unfolds and self.world.unfolder.wanted(head, args[0].node):
            self.home(head).hold(head)
        if commutes(node) and isinstance(last.node, Tuple):
            return [text, " (", self.terms(self.arguments.ordered(last.node.ops)), ")"]
        return [text, self.argument(last)]

    # Scopes

    def declarations(self, groups: list[list[Item]]) -> list[Text]:
        return [declaration(group, self.world.count(group[0].node.type)) for group in groups]

    def under(self, binder: Binder, node: Def, level: Level = Level.ARROW) -> Text:
        if not binder.bound or binder.bound[0] not in self.scopes:
            return self.term(node, level)
        return self.enclosed(self.scopes[binder.bound[0]], node, level)

    def enclosed(self, scope: Scope, node: Def, level: Level = Level.ARROW) -> Text:
        """An expression in a type or a header, together with the declarations that it needs from `scope`."""
        text = self.term(node, level)
        declarations = self.declarations(scope.close())
        return [Mark.OPEN, "{ ", joined([*declarations, text], " "), " }", Mark.CLOSE] if declarations else text

    def form(self, node: Def) -> Form:
        if isinstance(node, Binder) and node.bound:
            self.scopes.update(dict.fromkeys(node.bound, Scope(tidy=True)))
        return super().form(node)

    # Patterns

    def bind(self, var: Var | None, name: str | None) -> tuple[Text, Text]:
        symbol = Symbol(identifier(name) if name and name != "_" else None)
        if var:
            self.parameters[var] = symbol
        return _if_needed(symbol, [symbol, ": "]), _if_needed(symbol, Declare(symbol))

    def domain(self, pi: Pi, brackets: str = "[]") -> Text:
        return self.parameter(pi.bound[0], self.scopes[pi.bound[0]], brackets) if pi.bound else super().domain(pi)

    def parameter(self, node: Def, scope: Scope, brackets: str = "()") -> Text:
        """A pattern with types, in brackets."""
        parts = self.parts(node, 0)
        if parts is None:
            return [brackets[0], self._leaf(node, scope, [""] * (node.type is self.world.unit_type)), brackets[1]]
        text = self._compound(node, parts, scope, brackets, 0)
        symbol = self.parameters[node]
        return [_if_needed(symbol, " "), text] if isinstance(symbol, Symbol) and brackets == "()" else text

    def pattern(self, node: Def, scope: Scope | None, brackets: str = "()", depth: int = 0) -> Text:
        """Bind a parameter and its elements. Without a `scope` for them, the types are left out."""
        parts = self.parts(node, depth)
        return self._leaf(node, scope) if parts is None else self._compound(node, parts, scope, brackets, depth)

    def parts(self, node: Def, depth: int) -> list[Def] | None:
        """The elements of a parameter, if its pattern names them one by one."""
        type = node.type
        if isinstance(node, Lit) or depth == PATTERN_DEPTH or not isinstance(type, Sigma | Arr) or type.nominal:
            return None
        count = self.world.count(type)
        if not count or (count > PATTERN_PARTS and (isinstance(type, Arr) or depth > 1)):
            return None
        parts = self.world.parts(node)
        if depth == 0 or any(part.name or self.parts(part, depth + 1) for part in parts):
            return parts
        return None

    def _compound(self, node: Def, parts: list[Def], scope: Scope | None, brackets: str, depth: int) -> Text:
        alias: Text = ""
        if own_name(self.world, node) is None and self.world.tuple(parts) is node:
            self.parameters[node] = parts
        else:
            symbol = self.parameters[node] = Symbol(self._wish(node), _stem(node))
            alias = _if_needed(symbol, [self._declared(symbol, scope), symbol, "::"])
        elements = [self.pattern(part, scope, brackets, depth + 1) for part in parts]
        return [alias, brackets[0], joined(elements), brackets[1]]

    def _leaf(self, node: Def, scope: Scope | None, nameless: Text = "") -> Text:
        type = [": ", self.enclosed(scope, node.type)] if scope else ""
        if isinstance(node, Lit):
            return ["_", type]
        symbol = self.parameters[node] = Symbol(self._wish(node), _stem(node))
        return _if_needed(symbol, [symbol, type, self._declared(symbol, scope)], nameless or ["_", type])

    def _declared(self, symbol: Symbol, scope: Scope | None) -> Text:
        if scope:
            return Declare(symbol)
        self._pending.append(_if_needed(symbol, Declare(symbol)))
        return ""

    def pending(self) -> Text:
        """The names of a pattern without types come into sight only here, after its value."""
        declared, self._pending = self._pending, []
        return declared

    def _wish(self, node: Def) -> str | None:
        name = own_name(self.world, node)
        if name is None and isinstance(node.type, Axiom):  # a token is called after its dialect
            name = node.type.name.partition(".")[0].lstrip("%")
        if name and not isinstance(node, Axiom | Lam) and self.home(node) is not self.top:
            name = name.lstrip("%")  # it may be a parameter
        return name and identifier(name)


def _if_needed(symbol: Symbol, text: Text, otherwise: Text = "") -> Text:
    return lambda: text if symbol.uses or symbol.wish else otherwise


def _is_operation(node: Def) -> bool:
    return isinstance(node, Insert) or (isinstance(node, App) and not is_type(node))


def _stem(node: Def) -> str:
    return "T" if is_type(node) else "k" if is_cn(node.type) else "f" if isinstance(node.type, Pi) else "v"
