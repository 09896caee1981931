"""Partial evaluation: a call whose filter holds is replaced by the callee's body."""

from __future__ import annotations

from typing import TYPE_CHECKING

from thorin.ir.assign import Mismatch
from thorin.ir.nodes import Def, Lam, Var
from thorin.ir.rewrite import Substitution
from thorin.ir.source import LimitError, Note, Span, ThorinError

if TYPE_CHECKING:
    from thorin.ir.world import World

FREE_CALLS = 1000  # so many unfoldings within one call are no sign of a runaway, however large they are
SHOWN_CALLS = 4  # an error names at most so many of the calls around it


class Unfolder:
    def __init__(self, world: World) -> None:
        self.world = world
        self._results: dict[tuple[Lam, Def], Def | None] = {}
        self._depth = 0
        self._calls = 0  # within the outermost call, which began at node number `_start`
        self._start = 0

    def wanted(self, lam: Lam, arg: Def) -> bool:
        filter, world = lam.filter, self.world
        return filter is world.true or self._within(lam, arg, filter) is world.true

    def unfold(self, lam: Lam, arg: Def) -> Def | None:
        """The body of `lam` for `arg`; None while that very body is being built."""
        key = lam, arg
        if key not in self._results:
            self._results[key] = None
            try:
                self._within(lam, arg, lam.body)
            except BaseException:
                del self._results[key]
                raise
        return self._results[key]

    def _within(self, lam: Lam, arg: Def, node: Def) -> Def:
        world, call = self.world, self.world.here
        self._count(lam)
        builtin = lam.span is not None and lam.span.source.builtin
        substitution = (_AtCall if builtin else Substitution)(world, {lam.var: arg})
        self._depth += 1
        try:
            result = substitution.rewrite(node)
            if node is lam.body:
                # Known before inner bodies are copied, so a polymorphic function can call itself at the same type.
                self._results[lam, arg] = result
            substitution.drain()
        except ThorinError as error:
            self._name_call(error, lam, call)
            raise error.with_traceback(None) from None
        finally:
            self._depth -= 1
            world.here = call
        return result

    def _name_call(self, error: ThorinError, lam: Lam, call: Span | None) -> None:
        if isinstance(error, Mismatch):
            error.unfolded = True
        if error.span is None or error.span.source.builtin:
            error.span = call
        elif call and not call.source.builtin and self._depth <= SHOWN_CALLS:
            note = Note(f"while unfolding this call of `{lam.name or 'λ'}`", call)
            error.notes += [note] * (note not in error.notes)

    def _count(self, lam: Lam) -> None:
        world = self.world
        if self._depth == 0:
            self._calls, self._start = 0, world.gid
        self._calls += 1
        if self._calls > FREE_CALLS and world.gid - self._start > world.limits.unfolding:
            message = f"unfolding `{lam.name or 'λ'}` does not end; give it a filter such as `@(%core.pe.known n)`"
            raise LimitError(message, "unfolding", world.limits.unfolding, lam.span)


class _AtCall(Substitution):
    """The body of a built-in function takes the position of its call."""

    def __init__(self, world: World, values: dict[Var, Def]) -> None:
        super().__init__(world, values)
        self.call = world.here

    def visit(self, old: Def) -> Def:
        new = super().visit(old)
        if new.span is old.span:
            new.span = self.call
        return new
