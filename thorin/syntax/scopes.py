"""Name resolution. A look-up costs the same at any depth of nesting."""

from __future__ import annotations

from typing import NamedTuple

from thorin.ir.nodes import Def
from thorin.ir.source import Span


class Binding(NamedTuple):
    value: Def
    span: Span | None


Frame = dict[str, Binding]


class Scopes:
    def __init__(self) -> None:
        self.visible: Frame = {}
        self.expired: dict[str, Span | None] = {}  # where each name was last bound in a scope that has ended
        self._shadowed: list[dict[str, Binding | None]] = [{}]  # for each open scope, what its names hide

    @property
    def depth(self) -> int:
        return len(self._shadowed) - 1

    def copy(self) -> Scopes:
        scopes = Scopes()
        scopes.assign(self)
        return scopes

    def assign(self, other: Scopes) -> None:
        self.visible, self._shadowed = dict(other.visible), [dict(scope) for scope in other._shadowed]

    def push(self, frame: Frame | None = None) -> None:
        """Open a scope; a new one, or again one that `pop` gave."""
        self._shadowed.append({})
        for name, binding in (frame or {}).items():
            self.bind(name, binding)

    def pop(self) -> Frame:
        frame = {}
        for name, hidden in self._shadowed.pop().items():
            frame[name] = self.visible.pop(name)
            self.expired[name] = frame[name].span
            if hidden:
                self.visible[name] = hidden
        return frame

    def bind(self, name: str, binding: Binding) -> Binding | None:
        """Bind `name` in the innermost scope. Returns the binding that it had in this same scope."""
        shadowed, earlier = self._shadowed[-1], self.visible.get(name)
        self.visible[name] = binding
        if name in shadowed:
            return earlier
        shadowed[name] = earlier
        return None
