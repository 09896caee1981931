"""`%core`: integers."""

from thorin.dialects.base import built_in
from thorin.dialects.core import arithmetic, bitwise, casts, compare, static

dialect = built_in("core", __file__)

dialect.op("nat")(arithmetic.Nat)
dialect.op("wrap")(arithmetic.Wrap)
dialect.op("div")(arithmetic.Divide)
dialect.op("abs")(arithmetic.Abs)
dialect.op("extrema")(arithmetic.Extrema)
dialect.op("ncmp")(compare.CompareNats)
dialect.op("icmp")(compare.Compare)
dialect.op("shr")(bitwise.ShiftRight)
dialect.op("bit1")(bitwise.Bit1)
dialect.op("bit2")(bitwise.Bit2)
dialect.op("idx")(casts.Index)
dialect.op("conv")(casts.Convert)
dialect.op("bitcast")(casts.Bitcast)
dialect.op("trait")(static.Trait)
dialect.op("pe")(static.Hint)
dialect.op("pe.known", "pe.is_closed")(static.Known)
