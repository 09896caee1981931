"""A large type becomes a `%large.Value` wherever it is that of a value. In memory, and for C, it stays as it is."""

from __future__ import annotations

from thorin.dialects.base.layout import is_large, runtime_layout
from thorin.dialects.mem import is_token
from thorin.ir.nodes import App, Arr, Def, Sigma, uncurry
from thorin.ir.rewrite import Rewriter
from thorin.ir.source import ThorinError
from thorin.ir.world import World

MAX_BYTES = (1 << 61) - 1  # LLVM counts the bits of a type in a word
_GENERIC = "%data.", "%clos.", "%heap.pin", "%heap.count."


def is_generic(operation: Def) -> bool:
    """Whether an operation only holds and hands on values of its types. Any other knows how they are laid out."""
    return (uncurry(operation)[0].name or "").startswith(_GENERIC)


class ValueTypes(Rewriter):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.flat = FlatTypes(self)

    def visit(self, old: Def) -> Def:
        if is_large(old):
            if runtime_layout(old).size > MAX_BYTES:
                raise ThorinError(f"no machine has room for a value of type `{self.world.show(old)}`")
            return self.world.call("%large.Value", self.flat.rewrite(old))
        is_tuple = isinstance(old, Arr | Sigma) and not (old.ops and is_token(old.ops[0]))
        if is_tuple or (isinstance(old, App) and not is_generic(old)):
            return self.flat.rewrite(old)
        return super().visit(old)


class FlatTypes(Rewriter):
    def __init__(self, values: ValueTypes) -> None:
        super().__init__(values.world)
        self.values = values

    def visit(self, old: Def) -> Def:
        return self.values.rewrite(old) if isinstance(old, App) and is_generic(old) else super().visit(old)
