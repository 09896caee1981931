"""`%direct`: calls of continuations from direct style."""

from thorin.dialects.base import Dialect, Op

dialect = Dialect("direct")


@dialect.op("cps2ds", "cps2ds_dep")
class Call(Op):
    """Control flow, so the `lower` pass and the interpreter know it by its class."""
