"""Carries out the choice of exits. Then no continuation but a return is left where they were.

A function that may leave through an exit gets one more result: 0 if it has returned, or else the exit. After each call
of one, the caller goes on, or runs a handler of its own, or returns the exit in turn. Those are ordinary paths, so
`reclaim` frees what is alive on them.
"""

from __future__ import annotations

from thorin.analysis.calls import Body, choices_of, param_types, params_of
from thorin.ir.nodes import Def, Lam, is_cn
from thorin.passes.closure_convert.exits import Exits
from thorin.passes.closure_convert.retyping import Retyping
from thorin.passes.cps import Thread, continuation, continuation_type


def unwind(exits: Exits) -> None:
    _Unwinding(exits).run()


class _Unwinding(Retyping):
    def __init__(self, exits: Exits) -> None:
        super().__init__(exits.flow.world, exits.frames.by_type)
        self.exits = exits
        self.frames, self.flow = exits.frames, exits.flow
        self.returned = self.world.lit(self.world.annex("%clos.Thrown"), 0)
        self.returns: dict[Lam, Def] = {}  # the new return of each frame
        self.tokens: dict[tuple[Lam, Def], Def] = {}  # by frame and by old continuation
        self.made_in: dict[Lam, list[Def]] = {}
        for exit in exits.origins:
            for block in exits.homes(exit):
                self.made_in.setdefault(block, []).append(exit)

    # Types

    def visit(self, old: Def) -> Def:
        if is_cn(old) and self.by_type.classes.of(old) in self.frames.exits:
            return self.world.call("%clos.Exit", self._payload(old))
        return super().visit(old)

    def signature(self, old: Def) -> list[Def]:
        type, target = (old.type, old) if isinstance(old, Lam) else (old, self.by_type.classes.of(old))
        params, position = self.plain_params(type), self.by_type.position(type)
        if position is not None and target in self.exits.throwers:
            params[position] = continuation_type(self.world, [*self._results(type), self.returned.type])
        return params

    def adapt(self, thread: Thread, old: Lam, params: list[Def]) -> None:
        *args, leave = params
        *results, _ = thread.call(self.code(old), args, [*self._results(old.type), self.returned.type])
        thread.jump(leave, results)

    def _payload(self, type: Def) -> Def:
        return self.world.sigma(self.plain_params(type))

    def _results(self, type: Def) -> list[Def]:
        return self.plain_params(param_types(self.world, type)[self.by_type.position(type) or 0])

    # Blocks

    def begin(self, old: Lam) -> None:
        world = self.world
        for param, new in zip(params_of(world, old), params_of(world, self.thread.lam), strict=True):
            self.done[param], new.name = new, param.name
            if self.frames.returns_from(param):
                self.returns[old] = new
        for exit in self.made_in.get(old, ()):
            token = self.thread.result(world.call("%clos.exit", self._payload(exit.type)), at=exit)
            self.tokens[self.frames.of[old], exit], token.name = token, exit.name
            if self.frames.home(exit):
                self.done[exit] = token

    def finish(self, old: Lam, body: Body) -> None:
        if choices_of(body.callee):
            return super().finish(old, body)
        frame, after, position = self.frames.of[old], self.flow.return_of[old], self.by_type.position(body.callee.type)
        args = [self.tokens.get((frame, arg)) or self.rewrite(arg) for i, arg in enumerate(body.args) if i != position]
        if after is None or position is None:
            return self._go(self.thread, old, body.callee, args)
        args.insert(position, self._return_for(old, after))
        return self.thread.jump(self.rewrite(body.callee), args, at=old.body)

    def _return_for(self, block: Lam, after: Def) -> Def:
        frame, caught = self.frames.of[block], self.exits.catches.get(block, [])
        throws = self.frames.targets.get(block) in self.exits.throwers
        if after is self.frames.own_return(block) and not caught and throws == (frame in self.exits.throwers):
            return self.returns[frame]
        if not throws and isinstance(after, Lam) and self.flow.is_block(after):
            return self.code(after)
        self.world.here = block.body.span
        landing, _, results = continuation(self.world, self.plain_params(after.type) + [self.returned.type] * throws)
        thread, thrown = Thread(self.world, landing), results.pop() if throws else None
        if thrown and (caught or frame in self.exits.throwers):
            no_exit = self.world.lit(self.world.call("%clos.Exit", self.world.unit_type), 0)
            thread, unwinding = self._test(thread, thrown, no_exit)
            self._catch(unwinding, block, thrown, caught)
        self._go(thread, block, after, results)
        return landing

    def _catch(self, thread: Thread, block: Lam, thrown: Def, caught: list[Def]) -> None:
        frame = self.frames.of[block]
        passes_on = frame in self.exits.throwers
        for exit in caught:
            token, handler = self.tokens[frame, exit], thread
            if passes_on or exit is not caught[-1]:
                handler, thread = self._test(thread, thrown, token)
            payload, count = handler.result("%clos.catch", token), len(param_types(self.world, exit.type))
            self._go(handler, block, exit, [payload] if count == 1 else self.world.parts(payload))
        if passes_on:
            self._leave(thread, frame, thrown)

    def _test(self, thread: Thread, thrown: Def, token: Def) -> tuple[Thread, Thread]:
        """The arms for a `thrown` that is `token`, and for any other."""
        no, yes = [Thread(self.world, continuation(self.world, [], "arm")[0]) for _ in range(2)]
        thread.branch([no.lam, yes.lam], self.world.call("%clos.is", self.world.tuple([thrown, token])))
        return yes, no

    def _go(self, thread: Thread, block: Lam, target: Def, args: list[Def]) -> None:
        """End `thread`, which is part of `block`, with a jump to an old continuation."""
        frames, frame = self.frames, self.frames.of[block]
        self.world.here = block.body.span
        if target is frames.own_return(block):
            thread.jump(self.returns[frame], args + [self.returned] * (frame in self.exits.throwers))
        elif frames.is_abroad(target, frame):
            self._leave(thread, frame, thread.result("%clos.throw", self.rewrite(target), self.world.tuple(args)))
        else:
            thread.jump(self.code(target) if isinstance(target, Lam) else self.rewrite(target), args)

    def _leave(self, thread: Thread, frame: Lam, thrown: Def) -> None:
        thread.jump(self.returns[frame], [*map(self.world.bot, self._results(frame.type)), thrown])
