"""The code of one function: its blocks, and the calls that end them."""

from __future__ import annotations

from typing import Protocol

from thorin.analysis.call_graph import CallGraph, callee_operand
from thorin.analysis.calls import branch_of, operands_of, result_of
from thorin.analysis.copies import copied_values
from thorin.analysis.flow import Flow
from thorin.analysis.schedule import open_operands, schedule, uses_of
from thorin.backends.llvm.abi import CSignature, memory
from thorin.backends.llvm.builder import Instructions, Program
from thorin.backends.llvm.conventions import Signature, Spot
from thorin.backends.llvm.text import stem
from thorin.dialects.base import is_effect, meaning_of, value_type
from thorin.dialects.base.layout import is_large
from thorin.dialects.clos import code_and_record
from thorin.dialects.heap.runtime import HEAP
from thorin.dialects.mem import address
from thorin.ir.nodes import App, Axiom, Coerce, Def, Extract, Insert, Lam, Pi, is_op

Edge = tuple[str, list[str]]  # the label that a jump comes from, and its arguments


class Callees(Program, Protocol):
    """What a call needs to know about the program."""

    flow: Flow
    calls: CallGraph
    signatures: dict[Def, Signature]
    has_heap: bool

    def c_signature(self, function: Def) -> CSignature: ...

    def keeps_frame(self, block: Lam) -> bool: ...

    def reuses_stack(self, function: Lam) -> bool: ...


class Calls(Instructions):
    """Calls of the program's own functions."""

    def __init__(self, program: Callees) -> None:
        super().__init__(program)
        self.emitter = program
        self._buffers: dict[int, str] = {}

    def invoke(self, signature: Signature, callee: str, args: list[str]) -> list[str]:
        """An ordinary call. Returns its results. Like the arguments, they are operands."""
        size, results = signature.spill_bytes, signature.results or []
        if size and size not in self._buffers:
            self._buffers[size] = self.alloca(f"[{size} x i8]")
        buffer = self._buffers.get(size, "")
        call = self.call_text(signature, callee, args, buffer)
        if signature.result_type == "void":
            self.do(call)
            return [self.unspill(buffer, spot) for spot in signature.spilled_results.values()]
        value = self.instr(call)
        if len(results) == 1:
            return [value]
        return [self.instr(f"extractvalue {signature.result_type} {value}, {i}") for i in range(len(results))]

    def call_text(self, signature: Signature, callee: str, args: list[str], buffer: str) -> str:
        passed = self.hidden(signature, buffer)
        for position, (type, arg) in enumerate(zip(signature.params, args, strict=True)):
            if position in signature.spilled_params:
                self.spill(arg, buffer, signature.spilled_params[position])
            else:
                passed.append(f"{type} {arg}")
        return f"call {signature.convention} {signature.result_type} {callee}({', '.join(passed)})"

    def hidden(self, signature: Signature, buffer: str) -> list[str]:
        """The first arguments. `swiftself` gives the heap a register that is no argument's, and survives calls."""
        heap = [f"ptr noalias swiftself {HEAP}"] if self.emitter.has_heap else []
        return [*heap, f"ptr {buffer}"] if signature.spill_bytes else heap

    def call_closure(self, closure: Def) -> None:
        code, record = code_and_record(self, self.value(closure))
        self.invoke(self.emitter.signatures[self.emitter.calls.types.of(closure.type)], code, [record])

    def spill(self, operand: str, buffer: str, spot: Spot) -> None:
        memory.store(self, spot.type, operand, memory.at(self, buffer, spot.offset))

    def unspill(self, buffer: str, spot: Spot) -> str:
        operand = memory.load(self, spot.type, memory.at(self, buffer, spot.offset))
        if not is_large(spot.type):
            return operand
        room = self.alloca(self.type(spot.type))  # the buffer is used again
        memory.store(self, spot.type, operand, room)
        return room


class Function(Calls):
    attachments = ""  # the metadata after its header

    def __init__(self, program: Callees, function: Lam) -> None:
        super().__init__(program)
        self.flow, self.calls = program.flow, program.calls
        self.function = function
        self.signature = program.signatures[function]
        self.blocks = self.flow.functions[function]
        self.labels = {block: self.fresh(stem(block.name, "block")) for block in self.blocks}
        self.incoming: dict[Lam, list[Edge]] = {}
        self.repeating: dict[Lam, list[Edge]] = {}  # the jumps from within a loop to its header
        self.stack_top: dict[Lam | None, str] = {}  # at the end of each block, if the stack is reused

    def grow_stack(self, size: str, align: int) -> str:
        """First give back what was taken off the way to here, as by an earlier iteration."""
        if not self.emitter.reuses_stack(self.function):
            return super().grow_stack(size, align)
        self.call("void", "llvm.stackrestore.p0", f"ptr {self.stack_top[self.block]}")
        room = super().grow_stack(size, align)
        self.stack_top[self.block] = self.call("ptr", "llvm.stacksave.p0")
        return room

    def text(self) -> str:
        header, prologue = self._prologue()
        placed = self._schedule()
        bodies = {block: self._block(block, placed.get(block, [])) for block in self.blocks}
        lines = [f"define internal {header}{self.attachments} {{", "start:", *self.allocas, *prologue]
        for block, body in bodies.items():
            lines += *self._heading(block), *body
        return "\n".join([*lines, "}"])

    def _prologue(self) -> tuple[str, list[str]]:
        signature, function = self.signature, self.function
        declared, args = self.hidden(signature, "%spill"), []
        for position, (type, param) in enumerate(zip(signature.params, self.flow.data_params(function), strict=True)):
            if position in signature.spilled_params:
                args.append(self.unspill("%spill", signature.spilled_params[position]))
            else:
                args.append(self.fresh(stem(param.name, "arg")))
                declared.append(f"{type} {args[-1]}")
        if self.emitter.reuses_stack(function):
            self.stack_top[None] = self.call("ptr", "llvm.stacksave.p0")
        if any(self.calls.target.get(block) is function for block in self.blocks if block in self.calls.cyclic):
            self._jump("%start", function, args)
        else:
            self._enter(function, args)
        symbol = self.emitter.address(function)
        return f"{signature.convention} {signature.result_type} {symbol}({', '.join(declared)})", self.lines

    def _schedule(self) -> dict[Lam, list[Def]]:
        """The values that each block computes for itself and for those that it dominates."""
        placed: dict[Lam, list[Def]] = {}
        if len(self.blocks) > 1:
            uses = {block: uses_of(self.flow, block) for block in self.blocks}
            for node, block in schedule(self.flow, uses, open_operands).items():
                if _is_instruction(node):
                    placed.setdefault(block, []).append(node)
        return placed

    def _block(self, block: Lam, placed: list[Def]) -> list[str]:
        self.block, self.lines, self.local = block, [], {}
        if self.stack_top:
            self.stack_top[block] = self.stack_top[self.flow.dominators.parent[block]]
        for effect in self.flow.bodies[block].effects:
            self._perform(effect)
        self._share(placed)
        self.world.here = block.body.span
        self._end(block)
        return self.lines

    def _perform(self, effect: App) -> None:
        world = self.world
        meaning, world.here = meaning_of(effect), effect.span
        assert meaning
        if self._is_copied(effect):
            self.places[result_of(world, effect)] = address(self, operands_of(world, effect)[0])
        elif (result := meaning.emit(self, effect)) is not None:
            self.known[result_of(world, effect)] = result

    def _share(self, placed: list[Def]) -> None:
        for node in placed:
            if node not in self.places:
                self.known[node] = self.value(node)

    def _is_copied(self, effect: App) -> bool:
        is_large_load = is_op(effect, "%mem.load") and is_large(value_type(effect))
        return is_large_load and result_of(self.world, effect) in self.world.analysis(copied_values)

    def _phis(self, block: Lam, names: list[str], edges: list[Edge]) -> list[str]:
        return [
            f"  {name} = phi {self.type(param.type)} " + ", ".join([f"[ {args[i]}, {label} ]" for label, args in edges])
            for i, (name, param) in enumerate(zip(names, self.flow.data_params(block), strict=True))
        ]

    def _heading(self, block: Lam) -> list[str]:
        """The label and the phis. All ways back to a loop meet in one latch first, or LLVM would see nested loops."""
        label, lines, edges = self.labels[block], list[str](), self.incoming.get(block, [])
        if back := self.repeating.get(block):
            merged = [self.fresh("again") for _ in self.flow.data_params(block)]
            lines += f"{label[1:]}.latch:", *self._phis(block, merged, back), f"  br label {label}"
            edges = [*edges, (f"{label}.latch", merged)]
        lines.append(f"{label[1:]}:")
        return (
            lines + self._phis(block, [self.known[param] for param in self.flow.data_params(block)], edges)
            if edges
            else lines
        )

    # The end of a block

    def _end(self, block: Lam) -> None:
        flow, callee = self.flow, self.flow.bodies[block].callee
        if branch := branch_of(callee):
            return self._branch(branch.selector, [self.labels[arm] for arm in branch.arms if isinstance(arm, Lam)])
        args = [self.operand(arg) for arg in self.calls.arguments(block)]
        if callee is flow.own_return(block):
            return self._return(args)
        if isinstance(callee, Lam) and flow.is_block(callee):
            return self._jump(self.labels[block], callee, args)
        if isinstance(callee, Axiom) and callee.name == "%clos.halt":
            self.do(f"store i1 true, ptr {args[0]}")
            return self.do("ret void")
        if block in self.calls.target:
            return self._call(block, self.calls.target[block], args)
        if isinstance(callee, Lam):
            code = self.emitter.c_address(callee)
        elif pointer := callee_operand(callee, "%ffi.call"):
            code = self.value(pointer)
        else:
            raise self.world.error(f"`{self.world.show(callee)}` cannot be compiled to code")
        return self._go_on(block, self.emitter.c_signature(callee).call(self, code, args))

    def _call(self, block: Lam, target: Def, args: list[str]) -> None:
        signature = self.emitter.signatures[target]
        in_place = block in self.calls.cyclic and not self.emitter.keeps_frame(block)
        if in_place and target is self.function:
            return self._jump(self.labels[block], self.function, args)
        if isinstance(target, Lam):
            callee = self.emitter.address(target)
        else:
            callee, args[0] = code_and_record(self, args[0])
        if not in_place:
            return self._go_on(block, self.invoke(signature, callee, args))
        call = "musttail " + self.call_text(signature, callee, args, "%spill")
        if signature.result_type != "void":
            return self.do(f"ret {signature.result_type} {self.instr(call)}")
        self.do(call)
        return self.do("ret void")

    def _go_on(self, block: Lam, results: list[str]) -> None:
        """What follows an ordinary call."""
        after = self.flow.return_of[block]
        if isinstance(after, Lam):
            self._enter(after, results)
        elif after:
            self._return(results)
        else:  # in CPS, a call comes back only when the program halts
            self.do("ret void" if self.signature.results is None else "unreachable")

    def _return(self, results: list[str]) -> None:
        signature = self.signature
        for position, spot in signature.spilled_results.items():
            self.spill(results[position], "%spill", spot)
        if signature.result_type == "void":
            self.do("ret void")
        else:
            typed = [f"{type} {value}" for type, value in zip(signature.results or (), results, strict=True)]
            value = results[0] if len(results) == 1 else self.aggregate(signature.result_type, typed)
            self.do(f"ret {signature.result_type} {value}")

    def _branch(self, index: Def, labels: list[str]) -> None:
        if len(labels) == 2:
            return self.do(f"br {self.typed(index)}, label {labels[1]}, label {labels[0]}")
        cases = " ".join(f"{self.type(index.type)} {i}, label {label}" for i, label in enumerate(labels) if i)
        return self.do(f"switch {self.typed(index)}, label {labels[0]} [ {cases} ]")

    def _enter(self, block: Lam, args: list[str]) -> None:
        """Go to a block that has no other predecessor."""
        for param, arg in zip(self.flow.data_params(block), args, strict=True):
            (self.places if is_large(param.type) else self.known)[param] = arg
        self.do(f"br label {self.labels[block]}")

    def _jump(self, origin: str, block: Lam, args: list[str]) -> None:
        pairs = zip(self.flow.data_params(block), args, strict=True)
        args = [self.whole(param.type, arg) if is_large(param.type) else arg for param, arg in pairs]
        if block not in self.incoming:
            self.known.update({param: self.fresh(stem(param.name, "phi")) for param in self.flow.data_params(block)})
        repeats = block in self.incoming and self.flow.dominators.dominates(block, self.block)
        (self.repeating if repeats else self.incoming).setdefault(block, []).append((origin, args))
        self.do(f"br label {self.labels[block]}{'.latch' * repeats}")


def _is_instruction(node: Def) -> bool:
    """Tuples are put together only where an instruction needs them whole."""
    if isinstance(node, App):
        return node.axiom is not None and not is_effect(node)
    return isinstance(node, Extract | Insert | Coerce) and not isinstance(node.type, Pi)
