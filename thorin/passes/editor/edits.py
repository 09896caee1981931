"""What an `Editor` has noted, and the rewrite that obeys it."""

from __future__ import annotations

from typing import NamedTuple

from attrs import Factory, define

from thorin.analysis.calls import Body, param_types, params_of
from thorin.ir.nodes import Def, Lam, Var
from thorin.ir.source import Note, ThorinError
from thorin.ir.world import World
from thorin.passes.cps import BlockRewriter, Thread, continuation_type


class Insertion(NamedTuple):
    token: Var
    action: Def  # an effect on `token`, or a function
    args: list[Def] | None  # for a function
    result: Var


@define
class Edits:
    params: dict[Lam, list[Def]] = Factory(dict)  # the new signature, of old parameters and new variables
    defaults: dict[Def, Def] = Factory(dict)  # for each new parameter
    arguments: dict[tuple[Lam, Def], Def] = Factory(dict)  # by block and parameter
    callees: dict[Lam, Def] = Factory(dict)
    inlined: set[Lam] = Factory(set)
    first: dict[Lam, list[Insertion]] = Factory(dict)
    last: dict[Lam, list[Insertion]] = Factory(dict)
    exits: dict[Def, tuple[Lam, Var]] = Factory(dict)  # for a return: its block, and what stands for it there
    replaced: dict[Def, Def] = Factory(dict)


def name_of(node: Def) -> str:
    return f"`{node.name or 'λ'}`"


def call_in(block: Lam) -> str:
    return f"the call at the end of {name_of(block)}"


class Application(BlockRewriter):
    """A function with a new signature is called directly. As a value it is an adapter, which has the old one."""

    block: Lam

    def __init__(self, world: World, edits: Edits) -> None:
        super().__init__(world)
        self.edits = edits
        self.ends: dict[Lam, Lam] = {}  # for each old block, the new one that has its call
        self._code: dict[Lam, Lam] = {}
        self._given: list[tuple[Def, Lam, str]] = []  # the new nodes that the user has put somewhere
        edits.params = {f: params for f, params in edits.params.items() if params != params_of(world, f)}
        self._removed = {p: f for f, kept in edits.params.items() for p in params_of(world, f) if p not in kept}

    def run(self) -> None:
        world, restore = self.world, self.world.checkpoint()
        super().run()
        for stray in [var for lam in world.exports.values() for var in world.free.of(lam).to_list()]:
            for value, block, place in self._given:
                if world.free.contains(value, stray):
                    restore()
                    raise ThorinError(f"`{world.show(value)}` is not in scope for {place}", block.body.span)

    def rewrite(self, old: Def) -> Def:
        return self.rewrite(self.edits.replaced[old]) if old in self.edits.replaced else super().rewrite(old)

    def visit(self, old: Def) -> Def:
        if function := self._removed.get(old):
            message = (
                f"{name_of(function)} loses its parameter `{self.world.show(old)}`, but {name_of(self.block)} uses it"
            )
            raise ThorinError(message, self.block.body.span, Note("say with `replace` what takes its place"))
        return super().visit(old) if old.marks else old

    def visit_lam(self, old: Lam) -> Def:
        if old not in self.edits.params:
            return super().visit_lam(old)
        adapter = self.done[old] = self.stub(old, old.type)
        given = dict(zip(params_of(self.world, old), params_of(self.world, adapter), strict=True))
        for param, new in given.items():
            new.name = param.name
        place = f"the use of {name_of(old)} as a value"
        args = [given.get(p) or self._put(self.edits.defaults[p], old, place) for p in self.edits.params[old]]
        Thread(self.world, adapter).jump(self._code_of(old), args, at=old)
        return adapter

    def _code_of(self, old: Lam) -> Lam:
        if old not in self._code:
            types = [self.rewrite(param.type) for param in self.edits.params[old]]
            self._code[old] = self.stub(old, continuation_type(self.world, types))
            self.queue.append((old, self._code[old]))
        return self._code[old]

    def begin(self, old: Lam) -> None:
        self.block, params = old, self.edits.params.get(old, params_of(self.world, old))
        for param, new in zip(params, params_of(self.world, self.thread.lam), strict=True):
            self.done[param], new.name = new, param.name
            if param in self.edits.exits:
                exit, onward = self.edits.exits[param]
                self.done[onward], self.done[param] = new, self.rewrite(exit)
        self._insert(self.edits.first.get(old, []))

    def finish(self, old: Lam, body: Body) -> None:
        self._insert(self.edits.last.get(old, []))
        self.ends[old], callee = self.thread.lam, self.edits.callees.get(old, body.callee)
        callee = self.edits.replaced.get(callee, callee)
        if not isinstance(callee, Lam) or callee.foreign:
            return super().finish(old, body._replace(callee=callee))
        given = dict(zip(params_of(self.world, callee), body.args, strict=True))
        args = [self._argument(callee, param, given.get(param)) for param in self.edits.params.get(callee, given)]
        code = self._code_of(callee) if callee in self.edits.params else self.rewrite(callee)
        return self.thread.jump(code, args, at=old.body)

    def _argument(self, callee: Lam, param: Def, before: Def | None) -> Def:
        chosen = self.edits.arguments.get((self.block, param))
        if before and not chosen:
            return self.rewrite(before)
        return self._put(
            chosen or self.edits.defaults[param], self.block, f"{call_in(self.block)}, of {name_of(callee)}"
        )

    def _insert(self, insertions: list[Insertion]) -> None:
        world, thread, block = self.world, self.thread, self.block
        for token, action, args, result in insertions:
            place = f"what is put into {name_of(block)}"
            if args is None:
                self.done[token] = thread.mem
                thread.mem, *results = world.parts(self._put(action, block, place))
            else:
                types = param_types(world, param_types(world, action.type)[-1])
                results = thread.call(self.rewrite(action), [self._put(x, block, place) for x in args], types, at=block)
            self.done[result] = world.tuple(results)

    def _put(self, value: Def, block: Lam, place: str) -> Def:
        self._given.append((self.rewrite(value), block, place))
        return self._given[-1][0]
