"""LLVM IR text for a closed program. It has opaque pointers, and needs only libc and libm.

Every function is internal. One that C may call gets a second definition, which converts from the C ABI.
"""

from __future__ import annotations

import re
from functools import cached_property
from typing import TYPE_CHECKING, Any

from thorin.analysis.call_graph import CallGraph
from thorin.analysis.calls import result_of
from thorin.analysis.escape import Escapes
from thorin.analysis.flow import Flow
from thorin.analysis.returns import raw_sides
from thorin.backends.c.variadic import fixed_parameters
from thorin.backends.llvm.abi import CSignature
from thorin.backends.llvm.conventions import signatures
from thorin.backends.llvm.function import Calls, Function
from thorin.backends.llvm.symbols import c_symbol, guard_exports, without_builtins
from thorin.backends.llvm.targets import Target
from thorin.backends.llvm.text import ModuleText, stem, symbol
from thorin.backends.llvm.types import Types
from thorin.dialects.heap.runtime import HEAP, Runtime, Traits
from thorin.dialects.mem import is_slot
from thorin.dialects.static import statics
from thorin.ir.nodes import App, Def, Lam
from thorin.ir.source import ThorinError
from thorin.ir.world import World

if TYPE_CHECKING:
    from thorin.backends.llvm.debug.unit import Unit

FIRST_SEGMENT = 256  # on x86-64, LLVM aborts on a `memset` or `memcpy` of its own in such an address space


def emit(world: World, target: Target, plain_malloc: bool = False, unit: Unit | None = None) -> str:
    """With a `unit`, the text has debug information."""
    try:
        return Emitter(world, target, plain_malloc, unit).module()
    except ThorinError as error:
        error.span = error.span or world.here  # a type has no position of its own
        raise


class Emitter:
    def __init__(self, world: World, target: Target, plain_malloc: bool, unit: Unit | None) -> None:
        self.world = world
        self.target = target
        self.unit = unit
        self.types = Types(world)
        self.text = ModuleText()
        self.flow = world.analysis(Flow)
        self.calls = CallGraph(self.flow)
        self.signatures = signatures(self.calls, self.types)
        self.has_heap = bool(self.calls.heap_users)
        used = {effect.axiom.name for effect in self.flow.effects if effect.axiom}
        outlives = not used.isdisjoint(["%heap.pin", "%clos.count.pin"]) or bool(statics(world))
        adopts = not used.isdisjoint(["%heap.adopt", "%large.read.foreign", "%large.copy.foreign"])
        traits = Traits(plain_malloc, outlives, adopts=adopts, exports=world.exports.keys())
        self.runtime = Runtime(self.text.declare, traits)
        self.state: dict[object, Any] = {Runtime: self.runtime}
        # The prefix keeps these apart from the symbols of C, and the `$` from those of the run-time library.
        self._names = {lam: f"@thorin.{stem(lam.name, 'lambda')}${i}" for i, lam in enumerate(self.flow.functions)}
        self._c_signatures: dict[Def, CSignature] = {}
        self._c_addresses: dict[Lam, str] = {}

    def module(self) -> str:
        entries = [self._entry(lam, c_symbol(name, lam), "") for name, lam in self.world.exports.items()]
        functions = [self._function(lam).text() for lam in self.flow.functions]
        self.runtime.finish()
        parts = guard_exports(self.world.exports, self.text.items, [*entries, *functions, *self.text.items.values()])
        head = f'target triple = "{self.target.triple}"\n{self.types.definitions()}'
        if any(int(space) >= FIRST_SEGMENT for p in [head, *parts] for space in re.findall(r"addrspace\((\d+)", p)):
            parts = without_builtins(parts)
        if self.unit:
            parts.append(self.unit.text())
        return head + "\n" + "\n\n".join(parts) + "\n"

    def address(self, function: Lam) -> str:
        return self._names[function]

    def c_address(self, function: Lam) -> str:
        if function not in self._c_addresses:
            if function.foreign:
                self._c_addresses[function] = self._import(function)
            else:
                name = self._names[function][1:] + ".c"
                self._c_addresses[function] = self.text.declare(name, self._entry(function, symbol(name), "internal "))
        return self._c_addresses[function]

    def c_signature(self, function: Def) -> CSignature:
        if function.type not in self._c_signatures:
            self._c_signatures[function.type] = CSignature(self.world, self.target, self.types, function.type.ops[0])
        return self._c_signatures[function.type]

    def keeps_frame(self, block: Lam) -> bool:
        return self.flow.function_of[block] in self._with_slots and self._escapes.keeps_frame(block)

    def outlives_iteration(self, block: Lam, slot: App) -> bool:
        return block in self.flow.cyclic and result_of(self.world, slot) in self._escapes.outlive_iteration

    def reuses_stack(self, function: Lam) -> bool:
        return function in self._with_slots and function in self._escapes.with_nested_slots

    @cached_property
    def _escapes(self) -> Escapes:
        return Escapes(self.calls)

    @cached_property
    def _with_slots(self) -> set[Lam]:
        flow = self.flow
        return {flow.function_of[block] for block, body in flow.bodies.items() if any(map(is_slot, body.effects))}

    def _function(self, function: Lam) -> Function:
        if not self.unit:
            return Function(self, function)
        from thorin.backends.llvm.debug.function import DebugFunction

        return DebugFunction(self, function, self.unit)

    def _import(self, function: Lam) -> str:
        """A variadic function gets an adapter with the declared parameters, so that a pointer to it works too."""
        name, declared = function.name or "", self.c_signature(function)
        fixed = fixed_parameters(function, raw_sides(self.world, function.type.dom)[0])
        if fixed is None:
            return self.text.declare(name, declared.declaration(c_symbol(name, function)))
        b, variadic = Calls(self), CSignature(self.world, self.target, self.types, function.type.dom, fixed)
        callee = self.text.declare(name, variadic.declaration(symbol(name)))
        adapter = f"thorin.{name}$fixed.{len(self._c_addresses)}"
        header = declared.entry(b, symbol(adapter), lambda args: variadic.call(b, callee, args))
        return self.text.declare(adapter, _definition(f"internal {header}", b))

    def _entry(self, function: Lam, name: str, linkage: str) -> str:
        self.world.here = function.span
        b, signature = Calls(self), self.signatures[function]

        def call(args: list[str]) -> list[str]:
            if function in self.calls.heap_users:
                with self.runtime.entered(b):
                    return b.invoke(signature, self.address(function), args)
            if self.has_heap:
                b.do(f"{HEAP} = inttoptr i64 0 to ptr")
            return b.invoke(signature, self.address(function), args)

        header = f"{linkage}{self.c_signature(function).entry(b, name, call)} nobuiltin"
        if self.unit:
            attachment, b.lines = self.unit.entry(function.span, b.lines)
            header += attachment
        return _definition(header, b)


def _definition(header: str, b: Calls) -> str:
    return "\n".join([f"define {header} {{", "start:", *b.allocas, *b.lines, "}"])
