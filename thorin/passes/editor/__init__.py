"""Changes to lambdas, for those who write passes. Each is noted and checked, and `apply` makes them all in one copy."""

from __future__ import annotations

from collections.abc import Sequence

from thorin.analysis.calls import body_of, param_types, params_of
from thorin.analysis.returns import ReturnsByType
from thorin.dialects.mem import is_token
from thorin.ir.assign import Mismatch
from thorin.ir.nodes import Def, Lam, is_cn
from thorin.ir.source import Note, ThorinError
from thorin.ir.walk import reachable
from thorin.ir.world import World
from thorin.passes.cps import call, continuation
from thorin.passes.editor.copies import clone, inline_calls
from thorin.passes.editor.edits import Application, Edits, Insertion, call_in, name_of


class Editor:
    """It needs mem-first form. All nodes that it takes and gives are those of the program before `apply`."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._returns = ReturnsByType(world)
        self._edits = Edits()

    def apply(self) -> None:
        """Replace the exports by copies that have all the changes."""
        edits, self._edits = self._edits, Edits()
        application = Application(self._world, edits)
        application.run()
        if inlined := {application.ends[block] for block in edits.inlined if block in application.ends}:
            inline_calls(self._world, inlined)

    # Parameters

    def add_param(self, function: Lam, argument: Def, name: str | None = None) -> Def:
        """A new parameter, last but for the return. Each call passes `argument`, unless `set_argument` says else."""
        params, param = self._params(function), self._world.var(argument.type, name)
        params.insert(len(params) - (self._return_of(function) in params[-1:]), param)
        self._edits.defaults[param] = argument
        return param

    def remove_param(self, function: Lam, param: Def) -> None:
        """The calls lose their argument. What uses remain must be given to `replace`."""
        self._params(function).remove(self._own(function, param))

    def reorder_params(self, function: Lam, params: Sequence[Def]) -> None:
        current = self._params(function)
        if len(params) != len(current) or set(params) != set(current):
            raise ThorinError(
                f"this is no order of the {len(current)} parameters of {name_of(function)}", function.span
            )
        current[:] = params

    # Calls

    def set_argument(self, block: Lam, param: Def, argument: Def) -> None:
        """What the call at the end of `block` passes for one parameter."""
        callee = self._known_callee(block)
        try:
            self._edits.arguments[block, param] = self._world.coerce(self._own(callee, param).type, argument)
        except Mismatch as error:
            raise self._mismatch(block, callee, error.message) from None

    def set_callee(self, block: Lam, callee: Def) -> None:
        """Another function of the same type, for the call at the end of `block`."""
        before = body_of(self._world, self._block(block)).callee
        if not self._world.equal(before.type, callee.type):
            shown = [self._world.show(function.type) for function in (before, callee)]
            raise self._mismatch(block, callee, f"expected `{shown[0]}`, found `{shown[1]}`")
        self._edits.callees[block] = callee

    def inline(self, block: Lam) -> None:
        """Put a copy of the callee in place of the call at the end of `block`."""
        self._known_callee(block)
        self._edits.inlined.add(block)

    def clone(self, function: Lam, name: str | None = None) -> Lam:
        """A copy that calls itself where the original does. It can be edited like any function."""
        return clone(self._world, self._block(function), name or function.name)

    # Effects and values

    def at_start(self, block: Lam, operation: Def | str, *operands: Def) -> Def:
        """Put an effect or a call before the effects of `block`. Returns its result."""
        return self._insert(self._edits.first, block, operation, operands)

    def before_call(self, block: Lam, operation: Def | str, *operands: Def) -> Def:
        """Put an effect or a call after the effects of `block`. Returns its result."""
        return self._insert(self._edits.last, block, operation, operands)

    def exit_of(self, function: Lam) -> Lam:
        """A new block that each return of `function` passes through. Its tail calls then become ordinary calls."""
        world, ret = self._world, self._return_of(self._block(function))
        if ret is None:
            raise ThorinError(f"{name_of(function)} has no return", function.span)
        if ret not in self._edits.exits:
            world.here, onward = function.span, world.var(ret.type)
            block, mem, results = continuation(world, param_types(world, ret.type), "exit")
            self._edits.exits[ret] = world.define(block, call(world, onward, mem, results)), onward
        return self._edits.exits[ret][0]

    def replace(self, old: Def, new: Def) -> None:
        """Each use of `old` gets `new`, which must not be computed from it."""
        replaced, new = self._edits.replaced, self._world.coerce(old.type, new)

        def operands(node: Def) -> Sequence[Def]:
            return [replaced[node]] if node in replaced else () if isinstance(node, Lam) else node.ops

        if old in reachable([new], operands):
            raise ThorinError(f"`{self._world.show(old)}` cannot be replaced by what is computed from it", old.span)
        replaced[old] = new

    def _insert(
        self, where: dict[Lam, list[Insertion]], block: Lam, operation: Def | str, operands: Sequence[Def]
    ) -> Def:
        world = self._world
        world.here = self._block(block).span
        token = world.var(world.annex("%mem.M"), "mem")
        if isinstance(operation, Def) and is_cn(operation.type):
            *params, ret = param_types(world, operation.type) or [world.unit_type]
            if not is_cn(ret) or len(params) != len(operands):
                raise self._mismatch(block, operation, f"it must take {len(operands)} arguments and a return")
            try:
                args = [world.coerce(type, operand) for type, operand in zip(params, operands, strict=True)]
            except Mismatch as error:
                raise self._mismatch(block, operation, error.message) from None
            action, results = operation, param_types(world, ret)
        else:
            action, args = world.call(operation, world.tuple([token, *operands])), None
            first, *results = world.fields(action.type)
            if not is_token(first):
                raise world.error(f"`{world.show(action)}` is no effect")
        insertion = Insertion(token, action, args, world.var(world.sigma(results)))
        where.setdefault(block, []).append(insertion)
        return insertion.result if results else world.unit

    def _block(self, lam: Def) -> Lam:
        if not isinstance(lam, Lam) or lam.foreign:
            raise ThorinError(f"`{self._world.show(lam)}` has no body to edit", lam.span)
        if not (is_cn(lam.type) and is_token(self._world.part(lam.var, 0).type)):
            hint = Note("give the pass `needs=(thorin.MEM_FIRST,)`, or run `mem-normalize`")
            raise ThorinError(f"{name_of(lam)} is not in mem-first form", lam.span, hint)
        return lam

    def _params(self, function: Lam) -> list[Def]:
        return self._edits.params.setdefault(function, params_of(self._world, self._block(function)))

    def _own(self, function: Lam, param: Def) -> Def:
        if param not in self._edits.params.get(function, params_of(self._world, function)):
            raise ThorinError(f"`{self._world.show(param)}` is no parameter of {name_of(function)}", function.span)
        return param

    def _return_of(self, function: Lam) -> Def | None:
        position = self._returns.position(function.type)
        return None if position is None else params_of(self._world, function)[position]

    def _known_callee(self, block: Lam) -> Lam:
        callee = self._edits.callees.get(block) or body_of(self._world, self._block(block)).callee
        if not isinstance(callee, Lam) or callee.foreign:
            raise ThorinError(f"{call_in(block)} is not of a known function", block.body.span)
        return callee

    def _mismatch(self, block: Lam, callee: Def, why: str) -> ThorinError:
        message = f"{call_in(block)} does not fit {name_of(callee)}: {why}"
        return ThorinError(message, block.body.span, Note("it is declared here", callee.span))
