"""A pass: multiplication by a power of two becomes a shift.

thorin-py opt examples/plugins/scale.thorin --load examples/plugins/strength_reduce.py --passes strength-reduce
"""

from thorin import App, Axiom, Def, Idx, Lit, Pass, Rewriter, Tuple, World

BINARY_SIZES = (1 << 8, 1 << 16, 1 << 32, 0)  # .I8 to .I64; size 0 stands for 2**64


class Shifts(Rewriter):
    def visit(self, old: Def) -> Def:
        new, world = super().visit(old), self.world  # operands first
        match new:
            # A commutative operation has its literal first, so one pattern covers `8 * x` and `x * 8`.
            case App(axiom=Axiom("%core.wrap.mul"), arg=Tuple([Lit(factor), x]), type=Idx(Lit(size))):
                if size in BINARY_SIZES and factor.bit_count() == 1:
                    distance = world.lit(x.type, factor.bit_length() - 1)
                    # Mode 0 wraps around, which is right whatever the product promised about overflow.
                    return world.call("%core.wrap.shl", world.nat_lit(0), world.tuple([x, distance]))
        return new


def strength_reduce(world: World) -> None:
    """Turn multiplication by a power of two into a shift."""
    Shifts(world).run()


STRENGTH_REDUCE = Pass("strength-reduce", strength_reduce)
