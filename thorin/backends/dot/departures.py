"""The jumps that leave a function other than by its return, and where they may land."""

from __future__ import annotations

from thorin.backends.dot.outline import Exit, Outline
from thorin.ir.nodes import App, Axiom, Def, Lam, is_op
from thorin.ir.walk import reachable

Place = Def | tuple[Def, int]  # a continuation, or the nth one that the closures of a type are called with


class Departures:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self._sources: dict[Place, list[Place]] = {}
        values: dict[Def, None] = {}
        for lam in outline.lams:
            callee = lam.call.callee if outline.exits[lam] else None
            values |= {used: None for used in outline.used_by(lam) if used is not callee}
            for position, (arg, param) in enumerate(outline.passed(lam) if callee else ()):
                if callee and (param or not isinstance(callee, Lam)):
                    self._sources.setdefault(param or (callee.type, position), []).append(arg)
        for function in outline.functions:
            for position, param in enumerate(outline.continuations(function) if function in values else ()):
                self._sources.setdefault(param, []).append((function.type, position))

    def of(self, block: Lam) -> list[Exit]:
        """An early exit, a jump to a handler, or a call that returns to one of those."""
        return [exit for exit in self.outline.exits[block] if self._departs(block, exit)]

    def _departs(self, block: Lam, exit: Exit) -> bool:
        outline, target, function = self.outline, exit.target, self.outline.function_of[block]
        if exit.kind != "then" and outline.has_return(target.type):  # a call, which comes back
            return False
        if isinstance(target, Lam):
            return not target.foreign and outline.function_of[target] is not function
        if isinstance(target, Axiom | App) and target not in outline.origin:  # an operation
            return is_op(target, "%clos.call")
        if outline.is_captured(target, block):
            return True
        binder = outline.origin.get(target)
        is_next_round = isinstance(binder, Lam) and binder is not function  # as the body of `%affine.For` is given
        return exit.kind != "then" and not is_next_round and target is not self._own_return(function)

    def _own_return(self, function: Lam) -> Def | None:
        """Of several continuations, only a name makes one the plain way out."""
        params = self.outline.continuations(function)
        return params[0] if len(params) == 1 else next((param for param in params if param.name == "return"), None)

    def landings(self, target: Def) -> list[Lam]:
        """The lambdas that calls pass for a continuation. A call of a closure counts for all of its type."""
        found = reachable(list[Place]([target]), lambda place: self._sources.get(place, ()))
        return [node for node in found if isinstance(node, Lam) and node in self.outline.function_of]
