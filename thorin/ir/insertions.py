"""Looks through a run of `.ins` at literal indices, without walking it."""

from __future__ import annotations

from thorin.ir.nodes import Def, Lit
from thorin.ir.varsets import EMPTY, VarSet, VarSets


class Insertions:
    def __init__(self) -> None:
        self._sets = VarSets[Def]()
        self._runs: dict[Def, tuple[Def, VarSet[Def]]] = {}  # by its last insertion: the start of a run, and all in it
        self._at: dict[Def, VarSet[Def]] = {}  # by index

    def note(self, insertion: Def) -> None:
        inner, index, _ = insertion.ops
        if isinstance(index, Lit):
            start, run = self._runs.get(inner, (inner, EMPTY))
            own = self._sets.single(insertion)
            self._runs[insertion] = start, self._sets.union(run, own)
            self._at[index] = self._sets.union(self._at.get(index, EMPTY), own)

    def source(self, last: Def, index: Lit) -> Def:
        """The latest insertion at `index` in the run that ends with `last`, or else what the run starts from."""
        start, run = self._runs[last]
        found = self._sets.intersection(run, self._at.get(index, EMPTY))
        return start if found is EMPTY else found.var
