"""Elaboration: expressions and patterns of the syntax tree become typed nodes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from thorin.ir.assign import Mismatch
from thorin.ir.nodes import App, Binder, Def, Extract, Hole, Lit, Pi, Sigma, Var, idx_size, is_cn, is_type
from thorin.ir.source import LimitError, Note, Source, Span, ThorinError
from thorin.ir.world import MAX_LEVEL, World
from thorin.syntax import ast, hints, literals
from thorin.syntax.lexer import Token
from thorin.syntax.scopes import Binding, Scopes

Rules = dict[type, Callable[[Any], Def]]  # for each kind of expression


class Library(Protocol):
    """The names that a file sees without declaring them."""

    def __call__(self, name: str) -> Def | None: ...


class Expressions:
    """Elaborates all that is not a lambda or a declaration; `Declarations` adds those."""

    how_to_rebind = "to bind the name anew, put a backtick before it: `{}"

    def __init__(
        self, world: World, source: Source, scopes: Scopes, library: Library, constants: dict[str, Def]
    ) -> None:
        self.world = world
        self.source = source
        self.scopes = scopes
        self.library = library
        self.constants = constants
        self.mentioned: set[Def] = set()  # the unfinished lambdas and types that a name has referred to
        self.nesting = 0
        self.named: list[tuple[str, Def, Span]] = []  # by the patterns of the lambda under way
        self._literals: dict[str, Def] = {}
        self.rules = self.make_rules()

    def make_rules(self) -> Rules:
        return {
            ast.Name: self._name,
            ast.Literal: self._literal,
            ast.Tuple: self._tuple,
            ast.Apply: self._apply,
            ast.Select: self._select,
            ast.Form: self._form,
            ast.Sequence: self._sequence,
            ast.Pi: self.pi,
            ast.Pattern: self.sigma,
        }

    def expr(self, node: ast.Node) -> Def:
        self.nesting += 1
        if self.nesting > self.world.limits.nesting:
            raise LimitError("expressions are nested too deeply", "nesting", self.world.limits.nesting, self.at(node))
        result = self.rules[node.__class__](node)
        self.nesting -= 1
        return result

    def type(self, node: ast.Node) -> Def:
        type = self.expr(node)
        if type.type is not self.world.star:
            self.at(node)
            self.world.sigma([type])  # checks that it is one
        return type

    def at(self, node: ast.Node | Token) -> Span:
        """Make `node` the position of new nodes and of errors."""
        span = self.world.here = Span(self.source, node.start, node.end)
        return span

    def blame(self, error: Mismatch, node: ast.Node) -> None:
        """Point a type error at the element of a written tuple that causes it."""
        if error.unfolded:
            return
        path = list(error.path)
        while isinstance(node, ast.Tuple) and (len(node.parts) == 1 or (path and path[0] < len(node.parts))):
            node = node.parts[path.pop(0) if len(node.parts) > 1 else 0]
        error.span = self.at(node)

    def show_callee(self, error: Mismatch, callee: ast.Node) -> None:
        """Add what the function takes, and where it is declared."""
        if not isinstance(callee, ast.Name) or error.unfolded:
            return
        binding, type = self.scopes.visible.get(callee.text), self._name(callee).type
        error.notes.append(Note(f"`{callee.text}` has type `{self.world.show(type)}`", binding and binding.span))

    # Names

    def declare(self, name: str, value: Def, node: ast.Node | Token, rebinds: bool = False) -> None:
        if name == "_":
            return
        span = Span(self.source, node.start, node.end)
        earlier = self.scopes.bind(name, Binding(value, span))
        if earlier and not rebinds:
            notes = [Note("first declared here", earlier.span)]
            if isinstance(node, ast.Pattern):
                notes.append(Note(self.how_to_rebind.format(name)))
            raise ThorinError(f"redeclaration of `{name}`", span, *notes)
        if not (self.scopes.depth or self.source.builtin):
            self.world.reading.constants.append(value)
        private = self.source.builtin and not (name.startswith("%") or isinstance(value, Var | Extract))
        if value.name is None and not (private or isinstance(value, Lit)):
            value.name = name
        elif value.name in self.world.annexes and is_type(value) and not (self.source.builtin or self.scopes.depth):
            self.world.reading.aliases.setdefault(value, name)

    def _name(self, node: ast.Name) -> Def:
        binding = self.scopes.visible.get(node.text)
        if binding:
            value = binding.value
            if isinstance(value, Binder) and not value.complete:
                self.mentioned.add(value)
            return value
        span = self.at(node)
        found = self.library(node.text)
        if found is None:
            raise ThorinError(f"unknown name `{node.text}`", span, *self.guess_name(node.text, span))
        return found

    def guess_name(self, name: str, span: Span) -> list[Note]:
        known = [*self.scopes.visible, *self.world.annexes]
        return hints.for_unknown_name(name, span, known, self.scopes.expired.get(name))

    # Patterns

    def pattern_type(self, pattern: ast.Pattern, nominal: Binder | None = None) -> Def:
        """The type that a pattern spells; what it leaves out is a hole."""
        if pattern.parts is None:
            self.at(pattern)
            return self.type(pattern.type) if pattern.type else self.world.hole(self.world.star)
        nesting = self.world.limits.nesting
        if pattern.depth**2 > nesting:  # each level binds all the names below it
            raise LimitError("this pattern is nested too deeply", "nesting", nesting, self.at(pattern))
        self.scopes.push()
        fields, bound = list[Def](), list[Var]()
        binds = nominal is not None or pattern.is_dependent()
        for position, part in enumerate(pattern.parts):
            # In `a b: T` the type is read once, before either name is bound.
            shared = position and part.type and part.type is pattern.parts[position - 1].type
            fields.append(fields[-1] if shared else self.pattern_type(part))
            if binds:
                bound.append(self.world.var(fields[-1], part.name))
                self.bind(part, bound[-1])
        self.scopes.pop()
        self.at(pattern)
        return self.world.sigma(fields, bound, [part.name for part in pattern.parts], nominal)

    def bind(self, pattern: ast.Pattern, value: Def, checked: bool = False) -> None:
        """Give the names of a pattern to `value` and its elements. If `checked`, test them against their types."""
        world = self.world
        if checked and pattern.type:
            type = self.type(pattern.type)
            self.at(pattern)
            world.coerce(type, value)
        if isinstance(value, Var) and idx_size(value.type) == 1:
            value = world.index(0, 1)
        if pattern.name:
            self.declare(pattern.name, value, pattern, pattern.rebinds)
            self.named.append((pattern.name, value, Span(self.source, pattern.start, pattern.end)))
        if pattern.parts is None or not (checked or pattern.depth):
            return
        count = len(pattern.parts)
        self.at(pattern)
        if count == 1:
            single = isinstance(value.type, Sigma) and len(value.type.ops) == 1 and checked
            single = single and pattern.parts[0].type is None
            self.bind(pattern.parts[0], world.part(value, 0) if single else value, checked)
            return
        if isinstance(world.resolve(value.type), Hole):
            world.equal(value.type, world.sigma([world.hole(world.star) for _ in pattern.parts]))
        if world.count(value.type) != count:
            raise world.error(f"this pattern has {count} parts, but the value has type `{world.show(value.type)}`")
        for part, element in zip(pattern.parts, world.parts(value), strict=True):
            if isinstance(part.type, ast.Block) and not checked:
                self.expr(part.type)  # its declarations reach the rest of the header
            self.bind(part, element, checked)

    # Types

    def sigma(self, node: ast.Pattern, nominal: Binder | None = None) -> Def:
        self.scopes.push()
        type = self.pattern_type(node, nominal)
        self.scopes.pop()
        return type

    def pi(self, node: ast.Pi, nominal: Binder | None = None) -> Def:
        world = self.world
        self.scopes.push()
        params = []
        for domain in node.domains:
            params.append(world.var(self.sigma(domain.pattern)))
            self.bind(domain.pattern, params[-1])
        type = self.type(node.codomain) if node.codomain else world.never
        self.scopes.pop()
        self.at(node)
        if node.returns:
            params[-1], type = world.var(self.returning(params[-1], type)), world.never
        for domain, param in zip(reversed(node.domains), reversed(params), strict=True):
            type = world.pi(param.type, type, param, domain.implicit, nominal if param is params[0] else None)
        return type

    def returning(self, param: Var, result: Def) -> Def:
        """The domain of `.Fn param → result`."""
        continuation = self.world.cn(result)
        return self.world.sigma([param.type, continuation], [param, self.world.var(continuation)])

    def _sequence(self, node: ast.Sequence) -> Def:
        world = self.world
        self.scopes.push()
        size, index = self.expr(node.size), None
        if node.index:
            self.at(node.size)
            index = world.var(world.index_type(size))
            self.bind(node.index, index)
        body = self.expr(node.body)
        self.scopes.pop()
        self.at(node)
        return (world.arr if node.is_type else world.pack)(size, body, index)

    # Terms

    def _literal(self, node: ast.Literal) -> Def:
        token = node.token
        if node.type:
            type = self.expr(node.type)
            self.at(node)
            return self.ascribed(node, type)
        value = self.constants.get(token.text) or self._literals.get(token.text)
        if value is None:
            self.at(node)
            value = self._literals[token.text] = literals.read(self.world, token, None)
        return value

    def ascribed(self, node: ast.Literal, type: Def) -> Def:
        return literals.read(self.world, node.token, type)

    def _tuple(self, node: ast.Tuple) -> Def:
        parts = [self.expr(part) for part in node.parts]
        self.at(node)
        return self.world.tuple(parts)

    def _apply(self, node: ast.Apply) -> Def:
        world = self.world
        if node.explicit:
            written, head = [node.arg], node.callee
        else:
            written, head = [], node
            while isinstance(head, ast.Apply) and not head.explicit:
                written.append(head.arg)
                head = head.callee
            written.reverse()
        callee = self.expr(head)
        args = [self.expr(arg) for arg in written]
        self.at(node)
        try:
            return world.app(callee, args[0]) if node.explicit else self.call(head, callee, args)
        except Mismatch as error:
            self.blame(error, next((n for n, arg in zip(written, args, strict=True) if arg is error.value), node))
            self.show_callee(error, head)
            raise
        except ThorinError as error:
            if not isinstance(type := world.resolve(callee.type), Pi):
                why = (
                    isinstance(type, App)
                    and type.axiom
                    and type.axiom.meaning
                    and type.axiom.meaning.why_stuck(world, type)
                )
                error.notes.append(Note(why or "two expressions side by side are a call; is a `,` missing?"))
            raise

    def call(self, written: ast.Node, callee: Def, args: list[Def]) -> Def:
        return self.world.call(callee, *args)

    def _select(self, node: ast.Select) -> Def:
        world = self.world
        aggregate = self.expr(node.tuple)
        type = world.resolve(aggregate.type)
        if isinstance(node.index, ast.Name) and isinstance(type, Sigma) and node.index.text in type.fields:
            index = world.index(type.fields.index(node.index.text), len(type.ops))
        else:
            index = self.expr(node.index)
        self.at(node)
        return self.select(aggregate, index)

    def select(self, aggregate: Def, index: Def) -> Def:
        return self.world.extract(aggregate, index)

    def _form(self, node: ast.Form) -> Def:
        world = self.world
        if node.kind == "scope":
            self.scopes.push()
            result = self.expr(node.operands[0])
            self.scopes.pop()
            return result
        operands = [self.expr(operand) for operand in node.operands]
        self.at(node)
        if node.kind == "insert":
            return world.insert(*operands)
        level = operands[0]
        if not (isinstance(level, Lit) and level.type is world.univ and level.value <= MAX_LEVEL):
            raise world.error(f"`.Type` takes a literal level up to {MAX_LEVEL}, as in `.Type (2:.Univ)`")
        return world.sorts[level.value]

    def return_type(self, callee: Def, arg: Def, node: ast.Ret) -> Pi:
        """The type of the continuation in `.ret … = callee $ arg`."""
        world = self.world
        type = world.resolve(callee.type)
        if is_cn(type) and world.count(type.ops[0]) == 2:
            result = world.field(type.ops[0], 1, 2, [arg])
            if isinstance(result, Pi) and is_cn(result):
                return result
        self.at(node.callee)
        raise world.error(f"`.ret` needs a function of type `.Cn [A, .Cn B]`, found `{world.show(type)}`")
