"""From LLVM IR text to machine code, through llvmlite."""

from __future__ import annotations

import re
import weakref
from collections.abc import Collection

from llvmlite import binding as llvm

from thorin.backends.llvm.targets import Target
from thorin.backends.native.stack import on_large_stack


class Code:
    """An optimized LLVM module. `tuned` code is for this processor only. LLVM assumes nothing of `opaque` functions."""

    @on_large_stack
    def __init__(
        self, text: str, target: Target, level: int, tuned: bool = False, opaque: Collection[str] = ()
    ) -> None:
        self._machine = _machine(target, level, tuned)
        text = _without_builtins(text, opaque) if opaque else text
        self._context, self._triple = llvm.create_context(), target.triple
        self._module = self._parse(text)
        close_after(self, self._module, self._context)
        self._module.verify()
        options = llvm.create_pipeline_tuning_options(speed_level=level)
        options.loop_vectorization = options.slp_vectorization = level > 1
        builder = llvm.create_pass_builder(self._machine, options)
        passes = builder.getModulePassManager()
        passes.run(self._module, builder)
        llvm.NewPassManager._dispose(passes)  # `close` finds an empty method of that name first
        passes.detach()

    def add(self, text: str, private: str | None = None) -> None:
        """Add definitions as they are. Only this module sees the function that is `private`."""
        self._module.link_in(self._parse(text))
        if private:
            self._module.get_function(private).linkage = "internal"

    def publish(self, function: str) -> bool:
        """Make an internal function visible, if there is one of this name."""
        found = [candidate for candidate in self._module.functions if candidate.name == function]
        for candidate in found:
            candidate.linkage = "external"
        return bool(found)

    @on_large_stack
    def object(self) -> bytes:
        return bytes(self._machine.emit_object(self._module))

    @on_large_stack
    def assembly(self) -> str:
        return str(self._machine.emit_assembly(self._module))

    def imports(self) -> list[str]:
        """The C functions that are declared. The code generator may add calls of its own."""
        declared = [function.name for function in self._module.functions if function.is_declaration]
        return [name for name in declared if not name.startswith("llvm.")]

    def only_reads(self, function: str, position: int) -> bool:
        """Whether the optimizer has proved that nothing is written through a parameter."""
        parameter = list(self._module.get_function(function).arguments)[position]
        return not {b"readonly", b"readnone"}.isdisjoint(parameter.attributes)

    def _parse(self, text: str) -> llvm.ModuleRef:
        # The data layout must be known while the text is parsed, which is when loads and stores get their alignment.
        module = llvm.parse_assembly(f'target datalayout = "{self._machine.target_data}"\n{text}', self._context)
        module.triple = self._triple
        return module


def close_after(owner: object, *resources: llvm.ffi.ObjectRef) -> None:
    """Close `resources` in this order when `owner` dies. Left to the cycle collector, they would go in any order."""

    def close() -> None:
        for resource in resources:
            resource.close()

    weakref.finalize(owner, close).atexit = False  # C code may have exit handlers that run later still


def _without_builtins(text: str, names: Collection[str]) -> str:
    """This works on the text because llvmlite 0.45 puts a function's attributes on its result."""
    declaration = re.compile(r"^declare [^@]*@([^(]*)\(.*", re.MULTILINE)
    return declaration.sub(lambda line: f"{line[0]} nobuiltin" if line[1] in names else line[0], text)


def _machine(target: Target, level: int, tuned: bool) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    cpu = llvm.get_host_cpu_name() if tuned else ""
    features = llvm.get_host_cpu_features().flatten() if tuned and target.system == "linux" else ""
    return llvm.Target.from_triple(target.triple).create_target_machine(cpu, features, level, "pic", "small")
