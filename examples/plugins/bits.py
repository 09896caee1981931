"""A dialect: `%bits` counts the bits of an integer.

thorin-py run examples/plugins/count_bits.thorin --load examples/plugins/bits.py
"""

from thorin import App, Builder, Def, Dialect, Op, World

bits = Dialect(
    "bits",
    """
    /// How many bits of `x` are set.
    .ax %bits.count: Π .[s: .Nat] [x: .Idx s] → .Idx s;
    /// 1 if that number is odd, and else 0.
    .ax %bits.parity: Π .[s: .Nat] [x: .Idx s] → .Idx s;
    """,
)


@bits.op("count")
class Count(Op):
    def evaluate(self, size: int, x: int) -> int:
        """For the interpreter, and for folding a literal operand."""
        return x.bit_count()

    def emit(self, b: Builder, call: App) -> str:
        type = b.type(call.type)
        return b.call(type, f"llvm.ctpop.{type}", b.typed(call.arg))


@bits.op("parity")
class Parity(Op):
    def evaluate(self, size: int, x: int) -> int:
        return x.bit_count() % 2

    def simplify(self, world: World, call: App) -> Def | None:
        """The parity of a parity is that parity."""
        is_parity = isinstance(call.arg, App) and call.arg.axiom is call.axiom
        return call.arg if is_parity else None

    def lower(self, world: World, call: App) -> Def:
        """It is spelled with other operations, so it needs no `emit`."""
        count = world.call("%bits.count", call.arg)
        return world.call("%core.bit2.and_", world.nat_lit(0), world.tuple([count, world.lit(call.type, 1)]))
