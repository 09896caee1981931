"""LLVM IR text for a closed program. It has opaque pointers, and needs only libc and libm.

Every function is internal. One that C may call gets a second definition, which converts from the C ABI.
"""

from __future__ import annotations

from functools import cached_property

from thorin.analysis.call_graph import CallGraph
from thorin.analysis.calls import result_of
from thorin.analysis.escape import Escapes
from thorin.analysis.flow import Flow
from thorin.backends.llvm.abi import CSignature
from thorin.backends.llvm.conventions import signatures
from thorin.backends.llvm.function import Calls, Function
from thorin.backends.llvm.targets import Target
from thorin.backends.llvm.text import ModuleText, stem, symbol
from thorin.backends.llvm.types import Types
from thorin.dialects.mem import is_slot
from thorin.ir.nodes import App, Def, Lam
from thorin.ir.source import ThorinError
from thorin.ir.world import World


def emit(world: World, target: Target) -> str:
    return Emitter(world, target).module()


class Emitter:
    def __init__(self, world: World, target: Target) -> None:
        self.world = world
        self.target = target
        self.types = Types(world)
        self.text = ModuleText(list(world.exports))
        self.flow = world.analysis(Flow)
        self.calls = CallGraph(self.flow)
        self.signatures = signatures(self.calls, self.types)
        # No Thorin name has a `$`, so these never meet a C symbol.
        self._names = {lam: f"@{stem(lam.name, 'lambda')}${i}" for i, lam in enumerate(self.flow.functions)}
        self._c_signatures: dict[Def, CSignature] = {}

    def module(self) -> str:
        entries = [self._entry(lam, self._c_symbol(name, lam), "") for name, lam in self.world.exports.items()]
        functions = [Function(self, lam).text() for lam in self.flow.functions]
        rest = [text for text in self.text.items.values() if text]
        return "\n\n".join([f'target triple = "{self.target.triple}"', *entries, *functions, *rest]) + "\n"

    def address(self, function: Lam) -> str:
        return self._names[function]

    def c_address(self, function: Lam) -> str:
        name = function.name or "" if function.foreign else self._names[function][1:] + ".c"
        if name not in self.text.items:
            if function.foreign:
                self.text.declare(name, self.c_signature(function).declaration(self._c_symbol(name, function)))
            else:
                self.text.declare(name, self._entry(function, symbol(name), "internal "))
        return symbol(name)

    def c_signature(self, function: Def) -> CSignature:
        if function.type not in self._c_signatures:
            self._c_signatures[function.type] = CSignature(self.world, self.target, self.types, function.type.ops[0])
        return self._c_signatures[function.type]

    def keeps_frame(self, block: Lam) -> bool:
        return self.flow.function_of[block] in self._with_slots and self._escapes.keeps_frame(block)

    def outlives_iteration(self, block: Lam, slot: App) -> bool:
        return block in self.flow.cyclic and result_of(self.world, slot) in self._escapes.outlive_iteration

    @cached_property
    def _escapes(self) -> Escapes:
        return Escapes(self.calls)

    @cached_property
    def _with_slots(self) -> set[Lam]:
        flow = self.flow
        return {flow.function_of[block] for block, body in flow.bodies.items() if any(map(is_slot, body.effects))}

    def _c_symbol(self, name: str, function: Lam) -> str:
        if name.startswith(("llvm.", "thorin.")):
            raise ThorinError(f"the symbol `{name}` is reserved", function.span)
        return symbol(name)

    def _entry(self, function: Lam, name: str, linkage: str) -> str:
        self.world.here = function.span
        b, signature = Calls(self), self.signatures[function]
        header = self.c_signature(function).entry(
            b, name, lambda args: b.invoke(signature, self.address(function), args)
        )
        return "\n".join([f"define {linkage}{header} {{", "start:", *b.allocas, *b.lines, "}"])
