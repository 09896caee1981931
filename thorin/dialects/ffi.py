"""`%ffi`: C function pointers. The back ends know both operations by name, since they are calls."""

from thorin.dialects.base import Dialect, Op, TypeOp

dialect = Dialect("ffi")
dialect.op("Fn")(TypeOp)
dialect.op("address", "call")(Op)
