"""Which raw memory can count the references that are stored into it.

That is sound only if the compiler sees every access, which it decides for the whole program, by type. Memory is
*foreign* if a pointer to it is cast, comes from C or goes to C. So is all that holds a reference of the same type.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from operator import attrgetter

from thorin.analysis.call_graph import callee_operand
from thorin.analysis.calls import branch_of, is_cast, operands_of, pure_operands
from thorin.analysis.flow import Flow
from thorin.analysis.type_classes import TypeClasses
from thorin.dialects import mem
from thorin.dialects.base import Counting, holds_reference, is_address, meaning_of, meaning_of_effect
from thorin.dialects.base.layout import layout
from thorin.dialects.heap.record import element_of
from thorin.ir.nodes import App, Coerce, Def, Lam, Lit, is_lit, is_op
from thorin.ir.source import Note
from thorin.ir.types import leaves
from thorin.ir.walk import explained, nodes, reachable

_IN_SIGHT = mem.Load, mem.Store, mem.Slot, mem.Malloc, mem.Free


class Foreign:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.world = world = flow.world
        self._classes = TypeClasses(world)
        pointers = [node for node in nodes(world.exports.values()) if is_address(node)]
        self._contents = {type: held for type in pointers if (held := self._references_in(mem.pointee(world, type)))}
        self._reasons = self._find_reasons() if self._contents else {}

    def why(self, content: Def) -> Note | None:
        """Why memory that holds a `content` is foreign, if it is."""
        return next((self._reasons[leaf] for leaf in self._references_in(content) if leaf in self._reasons), None)

    def counts(self, content: Def) -> bool:
        return holds_reference(content) and not self.why(content)

    def _references_in(self, type: Def) -> list[Def]:
        return [self._classes.of(leaf) for leaf in leaves(type) if holds_reference(leaf)]

    def _find_reasons(self) -> dict[Def, Note]:
        """For each type of reference, and each pointer to one, that is foreign."""
        values = self._values()
        exposed = explained(dict(self._exposed(values)), attrgetter("ops"))
        roots = {type: exposed[type] for type in self._contents if type in exposed}
        roots |= dict(self._irregular()) | dict(self._aliased(values, exposed))
        linked = {type: list(held) for type, held in self._contents.items()}  # a buffer may be among what it holds
        for type, held in self._contents.items():
            for leaf in held:
                linked.setdefault(leaf, []).append(type)
        return explained(roots, lambda type: linked.get(type, ()))

    def _values(self) -> dict[Def, None]:
        """All values, but for a pointer that is only compared, and an element's address that is only accessed."""
        flow, world, roots = self.flow, self.world, list[Def]()
        for body in flow.bodies.values():
            branch = branch_of(body.callee)
            roots += branch.selector if branch else body.callee, *body.args
        for effect in flow.effects:
            operands = operands_of(world, effect)
            is_access = isinstance(meaning_of(effect), mem.Load | mem.Store)
            roots += [*self._address_parts(operands[0]), *operands[1:]] if is_access else operands
        return reachable(roots, self._operands)

    def _operands(self, node: Def) -> Sequence[Def]:
        if is_op(node, "%mem.lea"):
            return self._address_parts(node)
        if isinstance(node, App) and node.axiom and node.axiom.name.startswith(("%core.icmp.", "%core.ncmp.")):
            return [x.ops[1] if is_op(x, "%core.bitcast") else x for x in self.world.parts(node.arg)]
        return pure_operands(node)

    def _address_parts(self, pointer: Def) -> list[Def]:
        """The indices of an address, and then the pointer that they start from."""
        parts = []
        while is_op(pointer, "%mem.lea"):
            pointer, index = self.world.parts(pointer.ops[1])
            parts.append(index)
        return [*parts, pointer]

    def _exposed(self, values: dict[Def, None]) -> Iterator[tuple[Def, Note]]:
        """The types of the values that leave our sight, or come from outside."""
        flow, world = self.flow, self.world
        for name, lam in world.exports.items():
            yield lam.type, Note(f"`{name}` is exported", lam.span)
        for block, (_, callee, _) in flow.bodies.items():
            if (isinstance(callee, Lam) and callee.foreign) or callee_operand(callee, "%ffi.call"):
                yield callee.type, Note("a pointer goes to C, or comes from there", block.body.span)
        for effect in flow.effects:
            meaning = meaning_of_effect(effect)
            if meaning.counting is Counting.UNKNOWN and not isinstance(meaning, _IN_SIGHT):
                yield effect.callee.type, Note("an operation may do anything with a pointer", effect.span)
        for node in values:
            if (is_cast(node) and not is_lit(node.ops[1], 0)) or (
                isinstance(node, Coerce) and self._reinterprets(node)
            ):
                for type in node.type, node.ops[1].type:
                    yield type, Note("a pointer is cast", node.span)

    def _reinterprets(self, coercion: Coerce) -> bool:
        """`⊤` may change the length of an array at no risk, but also the width of an integer."""
        types = coercion.type, coercion.value.type
        if not all(map(mem.is_pointer, types)):
            return True
        before, after = [element_of(mem.pointee(self.world, type)) for type in types]
        return not self.world.equal(before, after)

    def _irregular(self) -> Iterator[tuple[Def, Note]]:
        world = self.world
        for type in filter(mem.is_pointer, self._contents):
            if not is_lit(mem.address_space(world, type), 0) or not layout(element_of(mem.pointee(world, type))):
                yield type, Note("it is in another address space, or its elements have no fixed size", type.span)

    def _aliased(self, values: dict[Def, None], exposed: dict[Def, Note]) -> Iterator[tuple[Def, Note]]:
        """The address of a first field is that of the whole. Memory that counts could not be freed through it."""
        frees = [effect for effect in self.flow.effects if is_op(effect, "%mem.free")]
        freed = {self._classes.of(operands_of(self.world, effect)[0].type) for effect in frees}
        for node in values:
            if is_op(node, "%mem.lea") and node.type not in self._contents:
                *indices, base = self._address_parts(node)
                may_lead = not any(isinstance(index, Lit) and index.value for index in indices)
                if may_lead and (node.type in exposed or self._classes.of(node.type) in freed):
                    yield base.type, Note("the address of its first field may be freed", node.span)
