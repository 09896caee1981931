"""The LLVM spelling of types."""

from __future__ import annotations

from thorin.dialects.base import TypeOp, meaning_of
from thorin.dialects.base.layout import check_depth, width
from thorin.ir.nodes import Arr, Def, Idx, Lit, Pi, Sigma
from thorin.ir.world import World

MAX_SPELLING = 100  # a longer struct gets a name, so that no use of a type repeats much of it
_NAMED = "%.struct"  # the name of a value never starts with a dot


def is_constant(text: str) -> bool:
    """Whether the text of a value, with or without its type, mentions no local value."""
    return text.count("%") == text.count(_NAMED)


class Types:
    """Equal Thorin types get one spelling. A sigma of one field is that field, and a token is `{}`."""

    def __init__(self, world: World) -> None:
        self.world = world
        self._known: dict[Def, str] = {}
        self._names: dict[str, str] = {}

    def of(self, type: Def) -> str:
        text = self._known.get(type)
        if text is None:
            check_depth(self.world, type)
            text = self._known[type] = self._spell(type)
        return text

    def definitions(self) -> str:
        """Of the names given so far. They must come before their uses."""
        return "".join([f"{name} = type {struct}\n" for struct, name in self._names.items()])

    def _spell(self, type: Def) -> str:
        if isinstance(type, Idx) or type is self.world.nat:
            return f"i{width(type)}"
        if isinstance(type, Pi):
            return "ptr"
        if isinstance(type, Arr) and not type.bound and isinstance(type.size, Lit):
            return f"[{type.size.value} x {self.of(type.body)}]"
        if isinstance(type, Sigma) and not type.bound:
            fields = [self.of(field) for field in type.ops]
            if len(set(fields)) == 1:
                return fields[0] if len(fields) == 1 else f"[{len(fields)} x {fields[0]}]"
            struct = f"{{ {', '.join(fields)} }}" if fields else "{}"
            if len(struct) <= MAX_SPELLING:
                return struct
            return self._names.setdefault(struct, f"{_NAMED}{len(self._names)}")
        meaning = meaning_of(type)
        if isinstance(meaning, TypeOp) and meaning.layout(type):
            return meaning.llvm_type(type)
        fate = "can exist only behind a pointer" if isinstance(type, Arr) else "cannot exist at run time"
        raise self.world.error(f"a value of type `{self.world.show(type)}` {fate}")
