"""`%ffi`: C function pointers. The emitter knows both operations by name, since they follow the C ABI."""

from typing import Any

from thorin.dialects.base import Machine, Op, Transfer, TypeOp, built_in
from thorin.ir.nodes import Def

dialect = built_in("ffi", __file__)
dialect.op("Fn")(TypeOp)


@dialect.op("address")
class Address(Op):
    def evaluate(self, domain: Def, function: Any) -> Any:
        return function


@dialect.op("call")
class Call(Op):
    def transfer(self, machine: Machine, then: None, domain: Def, pointer: Any, arg: Any) -> Transfer:
        return machine.c_function(domain, pointer), arg
