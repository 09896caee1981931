"""The values that references are counted for, and how they hang together.

A *variable* is a parameter, the result of an effect, or a fixed part of a variable, if it holds a reference:

    xs                          a root
    payload xs 1                its child
    open (payload xs 1)         and so on down
    (open (payload xs 1))#tail

Records are immutable, so a variable is valid as long as one of its ancestors is. Any other value, such as a tuple or a
selection, is only put together from variables.
"""

from __future__ import annotations

from thorin.analysis.calls import operands_of, param_position, pure_operands, result_of
from thorin.analysis.flow import Flow
from thorin.dialects import clos
from thorin.dialects.base import Counting, holds_reference, is_effect, meaning_of_effect
from thorin.ir.nodes import App, Def, Extract, Lit, is_op
from thorin.ir.varsets import VarSet, VarSets


class Variables:
    def __init__(self, flow: Flow) -> None:
        self.world = world = flow.world
        self.sets = VarSets[Def]()
        self.parent: dict[Def, Def] = {}
        self._children: dict[Def, list[Def]] = {}
        self.views: dict[Def, list[App]] = {}  # the effects that look into each record
        self._behind: dict[Def, list[Def]] = {}
        self._below: dict[Def, VarSet[Def]] = {}
        for effect in flow.effects:
            record = operands_of(world, effect)[0] if meaning_of_effect(effect).counting is Counting.VIEWS else None
            if record and self.is_variable(record):
                self.views.setdefault(record, []).append(effect)
                self.link(result_of(world, effect), record)

    def link(self, child: Def, parent: Def) -> None:
        self.parent[child] = parent
        self._children.setdefault(parent, []).append(child)

    def is_variable(self, value: Def) -> bool:
        return self.behind(value) == [value]

    def behind(self, value: Def) -> list[Def]:
        """The variables that must be valid where `value` is used."""
        if value not in self._behind:
            self._behind[value] = self._find(value) if holds_reference(value.type) else []
        return self._behind[value]

    def lineage(self, variable: Def) -> list[Def]:
        """The variable and its ancestors, the root last."""
        line = [variable]
        while line[-1] in self.parent:
            line.append(self.parent[line[-1]])
        return line

    def below(self, variable: Def) -> VarSet[Def]:
        """Its descendants. Ask only once all that can be live are linked."""
        if variable not in self._below:
            children = self._children.get(variable, [])
            self._below[variable] = self.sets.union_of([self.sets.of(children), *[self.below(c) for c in children]])
        return self._below[variable]

    def _find(self, value: Def) -> list[Def]:
        if pack := on_stack(value):
            return self._union(clos.captures(self.world, pack))
        if param_position(value) or maker_of(value):
            return [value]
        whole = _whole_of(value)
        if whole and self.is_variable(whole):
            self.link(value, whole)
            return [value]
        return self._union(list(pure_operands(value)))

    def _union(self, values: list[Def]) -> list[Def]:
        found = [self.behind(value) for value in values]
        return list({variable: None for variables in found for variable in variables})


def maker_of(value: Def) -> App | None:
    """The effect that `value` is the result of."""
    effect = value.ops[0] if isinstance(value, Extract) else None
    return effect if isinstance(effect, App) and is_effect(effect) else None


def on_stack(value: Def) -> App | None:
    """The effect that makes `value`, if that is a record on the stack. It borrows its captures."""
    maker = maker_of(value)
    return maker if maker and is_op(maker, "%clos.pack.stack") else None


def _whole_of(value: Def) -> Def | None:
    """The tuple or sum that `value` is a fixed part of."""
    if isinstance(value, Extract) and isinstance(value.index, Lit):
        return value.tuple
    return value.ops[0].ops[1] if is_op(value, "%data.payload") else None
