"""Elaboration of lambdas and declarations."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from thorin.ir import types
from thorin.ir.assign import Mismatch
from thorin.ir.bindings import Variable, bind
from thorin.ir.handmade import is_symbol
from thorin.ir.nodes import HOLE, App, Binder, Def, Lam, Meaning, Pi, Sigma, Sort, Var, is_cn
from thorin.ir.rewrite import MAX_NAMED_PARTS
from thorin.ir.source import Note, Source, ThorinError
from thorin.ir.walk import reachable
from thorin.ir.world import World
from thorin.syntax import ast, literals
from thorin.syntax.elaborate import Expressions, Library, Rules
from thorin.syntax.lexer import Token
from thorin.syntax.scopes import Frame, Scopes

_NEEDS_BINDER = "`.rec` needs a sigma, a `Π`, `.Cn` or `.Fn`, a sum or union, or a lambda"


class Header(NamedTuple):
    """A lambda whose body is yet to be read."""

    node: ast.Lambda
    lams: list[Lam]  # one for each domain, outermost first
    filters: list[Def | None]
    parameters: Frame


class Declarations(Expressions):
    def __init__(self, world: World, source: Source, scopes: Scopes, library: Library, constants: dict[str, Def],
                 meaning: Callable[[str], Meaning | None]) -> None:  # fmt: skip
        super().__init__(world, source, scopes, library, constants)
        self.meaning = meaning
        self.left_holes = False  # whether some lambda holds a hole, solved or not
        self._named: list[Def] = []  # by the `.let`s of the body under way

    def make_rules(self) -> Rules:
        return super().make_rules() | {ast.Lambda: self._lambda, ast.Ret: self._ret, ast.Block: self._block}

    def decl(self, node: ast.Node) -> None:
        if isinstance(node, ast.Let):
            self.scopes.push()
            value = self.expr(node.value)
            self.scopes.pop()
            self._named.append(value)
            try:
                self.bind(node.pattern, value, checked=True)
            except Mismatch as error:
                if node.pattern.type and error.value is value:
                    self.blame(error, node.value)
                raise
        elif isinstance(node, ast.Group):
            self._group(node.members)
        elif isinstance(node, ast.Axiom):
            self._axiom(node)

    def _block(self, node: ast.Block) -> Def:
        for decl in node.decls:
            self.decl(decl)
        return self.expr(node.result)

    def _axiom(self, node: ast.Axiom) -> None:
        type = self.world.resolve(self.type(node.type))
        self.at(node.name)
        if free := self.world.free.of(type).to_list():
            raise self.world.error(f"the type of an axiom cannot depend on the parameter `{self.world.show(free[0])}`")
        for spellings in [[node.name]] if node.subtags is None else node.subtags:
            names = [token.text if token is node.name else f"{node.name.text}.{token.text}" for token in spellings]
            axiom = self.world.axiom(names[0], type, self.meaning(names[0]))
            for name, token in zip(names, spellings, strict=True):
                self.declare(name, axiom, token)

    # Recursive groups

    def _group(self, members: list[ast.Rec | ast.Lambda]) -> None:
        """First all headers, then all bodies."""
        pending = [self._announce(member) for member in members]
        for member, started in zip(members, pending, strict=True):
            if isinstance(started, Header):
                self._finish(started)
            elif isinstance(member, ast.Rec):
                self._complete(member, started)
        for member, started in zip(members, pending, strict=True):
            if isinstance(started, Sigma) and started in reachable(started.ops, types.members):
                raise ThorinError(f"`{started.name}` contains itself, so it has no size", self.at(member))

    def _announce(self, member: ast.Rec | ast.Lambda) -> Header | Binder:
        name, body = member.name, member if isinstance(member, ast.Lambda) else member.body
        assert name is not None
        if isinstance(body, ast.Lambda):
            header = self._header(body, name)
            if isinstance(member, ast.Rec) and member.sort:
                self.bind(ast.Pattern(name.start, name.end, None, member.sort), header.lams[0], checked=True)
            self._publish(header, name)
            return header
        if not (isinstance(body, ast.Pattern | ast.Apply | ast.Union) or (isinstance(body, ast.Pi) and not body.arrow)):
            raise ThorinError(_NEEDS_BINDER, self.at(body))
        assert isinstance(member, ast.Rec)
        sort = self.expr(member.sort) if member.sort else self.world.star
        self.at(member.sort or name)
        if not isinstance(sort, Sort):
            raise self.world.error(f"expected a sort such as `*`, found `{self.world.show(sort)}`")
        self.at(name)
        nominal = self.world.nominal(Pi if isinstance(body, ast.Pi) else Sigma, sort, name.text)
        self.declare(name.text, nominal, name)
        return nominal

    def _complete(self, member: ast.Rec, nominal: Binder) -> None:
        if isinstance(member.body, ast.Pi):
            self.pi(member.body, nominal)
        elif isinstance(member.body, ast.Pattern):
            self.sigma(member.body, nominal)
        else:
            named = self.world.resolve(self.type(member.body))
            if not (isinstance(named, App) and named.axiom):
                raise ThorinError(_NEEDS_BINDER, self.at(member.body))
            self.world.sigma([named], (), (None,), nominal)
        level = max([op.type.level for op in nominal.ops if isinstance(op.type, Sort)], default=0)
        assert isinstance(nominal.type, Sort)
        if level > nominal.type.level:
            if member.sort or nominal in self.mentioned:
                sort = self.world.show(self.world.sorts[level])
                raise ThorinError(f"`{nominal.name}` must be declared with the sort `{sort}`", self.at(member.name))
            nominal.type = self.world.sorts[level]

    def _publish(self, header: Header, name: Token) -> None:
        world, lam = self.world, header.lams[0]
        self.declare(name.text, lam, name)
        if header.node.exported:
            symbol = self._symbol(header.node, name)
            if symbol in world.exports:
                first = Note("first exported here", world.exports[symbol].span)
                raise ThorinError(f"`{symbol}` is exported twice", lam.span, first)
            world.exports[symbol] = lam
        if lam.foreign:
            lam.name, lam.fixed = self._symbol(header.node, name), self._fixed(header.node)
        if self.scopes.depth == 0 and not self.source.builtin:
            world.reading.declared.append(lam)

    def _symbol(self, node: ast.Lambda, name: Token) -> str:
        if node.symbol is None:
            return name.text
        self.at(node.symbol)
        symbol = literals.characters(self.world, node.symbol).decode(errors="surrogateescape")
        if not is_symbol(symbol):
            raise self.world.error("a symbol is one or more printable characters, in UTF-8")
        return symbol

    def _fixed(self, node: ast.Lambda) -> int | None:
        if node.variadic is None:
            return None
        _, word, count = node.variadic
        if word.text != "variadic" or not (count.text.isdigit() and len(count.text) <= 3):
            raise ThorinError("expected `;`, or `.variadic` and the number of parameters before `...`", self.at(word))
        return int(count.text)

    # Lambdas

    def _lambda(self, node: ast.Lambda) -> Def:
        return self._finish(self._header(node, None))

    def _header(self, node: ast.Lambda, name: Token | None) -> Header:
        world = self.world
        self.scopes.push()
        params, filters, result = list[Var](), list[Def | None](), None
        start = len(self.named)
        for domain in node.domains:
            type = self.pattern_type(domain.pattern)
            if node.keyword == ".fun" and domain is node.domains[-1]:
                params.append(self._with_return(node, domain.pattern, type))
            else:
                params.append(world.var(type))
                self.bind(domain.pattern, params[-1])
            filters.append(self._filter(domain.filter) if domain.filter else None)
        if node.keyword == ".lam":
            result = self.type(node.codomain) if node.codomain else world.hole(world.star)
        frame = self.scopes.pop()

        self.at(name or node.domains[0])
        if node.body is None and len(params) > 1:
            raise world.error("a C function has one domain")
        lams = list[Lam]()
        for domain, param in zip(reversed(node.domains), reversed(params), strict=True):
            result = self._pi_of(param, result or world.never, domain.implicit)
            lams.insert(0, world.lam(result, name.text if name else None, param, foreign=node.body is None))
        self._take_names(lams[-1], start, are_parameters=True)
        own = {"return", *[text for domain in node.domains for text in domain.pattern.names()]}
        return Header(node, lams, filters, {text: binding for text, binding in frame.items() if text in own})

    def _with_return(self, node: ast.Lambda, pattern: ast.Pattern, type: Def) -> Var:
        """The parameter of a `.fun`: what `pattern` binds, then `return`."""
        world = self.world
        self.scopes.push()
        arg = world.var(type)
        if ast.may_mention(node.codomain, pattern.names()):
            self.bind(pattern, arg)
        result = self.type(node.codomain) if node.codomain else world.hole(world.star)
        self.scopes.pop()
        param = world.var(self.returning(arg, result))
        self.bind(pattern, world.part(param, 0))
        self.declare("return", world.part(param, 1), pattern)
        return param

    def _filter(self, node: ast.Node) -> Def:
        filter = self.expr(node)
        self.at(node)
        return self.world.coerce(self.world.bool_type, filter)

    def _pi_of(self, param: Var, result: Def, implicit: bool) -> Pi:
        """The type of a lambda. It binds a variable of its own."""
        world = self.world
        if not world.free.contains(result, param):
            return world.pi(param.type, result, None, implicit)
        var = world.var(param.type, param.name)
        if 1 < (world.count(param.type) or 0) <= MAX_NAMED_PARTS:  # where `result` has them all, it has `param` instead
            for old, new in zip(world.parts(param), world.parts(var), strict=True):
                new.name = new.name or old.name
        return world.pi(param.type, world.substitute(result, {param: var}), var, implicit)

    def _finish(self, header: Header) -> Lam:
        world, (node, lams, filters, parameters) = self.world, header
        if node.body is None:
            return lams[0]
        self.scopes.push(parameters)
        body = self._body(lams[-1], node.body)
        self.scopes.pop()
        inferred = bool(lams[0].type.marks & HOLE)
        for lam, filter in zip(reversed(lams), reversed(filters), strict=True):
            jumps = node.keyword != ".lam" and lam is lams[-1]
            if node.hinted or filter is None:
                filter = world.false if jumps or (node.hinted and lams[0] in self.mentioned) else world.true
            if inferred:
                self._infer_type(lam, body)
            body = self.define(lam, body, filter, node.body)
        return lams[0]

    def _body(self, lam: Lam, node: ast.Node) -> Def:
        outer, self._named, start = self._named, [], len(self.named)
        if not self.source.builtin:
            self.world.reading.written[lam] = self._named
        body = self.expr(node)
        self._named = outer
        self._take_names(lam, start)
        return body

    def _take_names(self, lam: Lam, start: int, are_parameters: bool = False) -> None:
        """What patterns have named since `start` become the bindings of `lam`."""
        named, self.named[start:] = self.named[start:], []
        if not self.source.builtin:
            owner = lam.span if are_parameters else None
            lam.bindings += tuple([bind(Variable(name, owner), x, span) for name, x, span in named if name != "_"])

    def _infer_type(self, lam: Lam, body: Def) -> None:
        """Settle the type of a lambda whose header had holes. It may turn out to be dependent, or of a higher sort."""
        world, codom = self.world, self.world.resolve(lam.type.codom)
        if lam.type.codom.marks & HOLE:
            world.equal(world.instance(lam.type, lam.var), body.type)
            codom = body.type
        elif lam.type.bound:
            codom = world.instance(lam.type, lam.var)
        lam.var.type = world.resolve(lam.var.type)
        lam.type = self._pi_of(lam.var, world.resolve(codom), lam.type.implicit)
        self.left_holes |= bool(lam.var.marks & HOLE)
        lam.marks = lam.marks & ~HOLE | lam.type.marks & HOLE

    def define(self, lam: Lam, body: Def, filter: Def | None, written: ast.Node) -> Lam:
        while isinstance(written, ast.Block) or (isinstance(written, ast.Form) and written.kind == "scope"):
            written = written.result if isinstance(written, ast.Block) else written.operands[0]
        self.at(written)
        self.left_holes |= bool((body.marks | lam.marks) & HOLE)
        try:
            return self.world.define(lam, body, filter)
        except Mismatch as error:
            if lam.type.codom is self.world.never:
                error.notes.append(Note("the body of a continuation is a call of another continuation"))
            self.blame(error, written)
            raise

    def _ret(self, node: ast.Ret) -> Def:
        world = self.world
        callee, arg = self.expr(node.callee), self.expr(node.arg)
        self.at(node)
        callee = self.with_implicits(callee, arg)
        type = self.return_type(callee, arg, node)
        self.at(node)
        continuation = world.lam(type)
        start = len(self.named)
        self.bind(node.pattern, continuation.var, checked=True)
        self._take_names(continuation, start, are_parameters=True)
        self.define(continuation, self._body(continuation, node.body), None, node.body)
        self.at(node)
        try:
            return world.app(callee, world.tuple([arg, continuation]))
        except Mismatch as error:
            del error.path[:1]
            self.blame(error, node.arg)
            self.show_callee(error, node.callee)
            raise

    def with_implicits(self, callee: Def, arg: Def) -> Def:
        """`.ret` needs the result type before it makes the call, so it infers implicit arguments up front."""
        world, written = self.world, callee
        while isinstance(pi := world.resolve(callee.type), Pi) and pi.complete and pi.implicit:
            callee = world.app(callee, world.hole(pi.dom))
        if callee is not written and is_cn(pi) and world.count(pi.ops[0]) == 2:
            with suppress(Mismatch):  # the call reports it
                world.coerce(world.field(pi.ops[0], 0, 2, []), arg)
        return world.resolve(callee)
