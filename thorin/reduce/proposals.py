"""The edits that are worth a try. Each kind looks at one node, and `KINDS` has the coarse ones first.

They need no form: a call is a call in source with direct style, and after any pass. An effect goes as a whole, and its
token is handed on, so the effects that stay keep their order.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from thorin.dialects.mem import holds_token, is_token
from thorin.ir.free import EMPTY
from thorin.ir.nodes import App, Bot, Def, Extract, Idx, Insert, Lam, Pi, Tuple, Var, is_cn, is_type
from thorin.ir.walk import nodes
from thorin.reduce.edits import DropParameter, DropRoot, Edit, EraseType, ExportOnly, Inline, Replace, Unname
from thorin.reduce.program import Program, paths
from thorin.reduce.values import Values
from thorin.syntax.printer.forms import own_name

MAX_CHOICES = 3  # of one kind, for one node
MAX_SEARCHED = 60  # nodes below a value, for one that could stand in for it


class Proposals:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.world = world = program.world
        self.uses = Counter([*program.roots, *[op for node in program.graph for op in node.ops]])
        self.calls: dict[Def, list[App]] = {}
        for node in program.graph:
            if isinstance(node, App):
                self.calls.setdefault(node.callee, []).append(node)
        self.main = world.exports.get("main")
        known_to_c = [n for n in program.graph if n is self.main or (isinstance(n, Lam) and n.foreign)]
        self.fixed_types = nodes([lam.type for lam in known_to_c])

    def find(self, kind: Kind) -> list[Edit]:
        """From the outside in, since an edit there may take all that is within."""
        found: list[Edit] = []
        for node in self.program.graph:
            with suppress(Exception):  # whatever keeps a replacement from being built
                found.extend(kind(self, node))
        return found

    # Functions and control

    def roots(self, node: Def) -> Iterator[Edit]:
        if node in self.program.roots:
            yield DropRoot(node)

    def exports(self, node: Def) -> Iterator[Edit]:
        """A closed function may not need its callers to fail."""
        if _has_body(node) and isinstance(node, Lam) and self.world.free.of(node) is EMPTY:
            yield ExportOnly(node)

    def arms(self, node: Def) -> Iterator[Edit]:
        """`(a, b)#i` becomes `a`, or `b`."""
        if isinstance(node, Extract) and isinstance(node.tuple, Tuple):
            yield from [Replace(node, arm) for arm in dict.fromkeys(node.tuple.ops)]

    def skips(self, node: Def) -> Iterator[Edit]:
        """`f (x, k)` becomes `k x`."""
        if isinstance(node, Lam) and (call := _jump_of(node)):
            values = Values(self.world, [call.arg, node.var])
            targets = [part for part in paths(self.world, call.arg).values() if is_cn(part.type)]
            yield from [Replace(call, values.jump(target)) for target in targets[::-1][:MAX_CHOICES]]

    def exits(self, node: Def) -> Iterator[Edit]:
        """A body goes straight to a continuation that it, or a lambda around it, was given."""
        if isinstance(node, Lam) and (call := _jump_of(node)):
            scope = [node.var, *self.world.free.of(node).to_list()]
            values, targets = Values(self.world, [call.arg, *scope]), Values(self.world, scope).continuations()
            yield from [Replace(call, values.jump(k)) for k in targets[:MAX_CHOICES] if k is not call.callee]

    def inlinings(self, node: Def) -> Iterator[Edit]:
        if isinstance(node, App) and _has_body(node.callee) and self.uses[node.callee] == 1:
            yield Inline(node)

    # Values

    def effects(self, node: Def) -> Iterator[Edit]:
        """`load (mem, p)` becomes `(mem, 0)`, and so does a call in direct style."""
        if isinstance(node, App) and holds_token(node.type):
            yield Replace(node, Values(self.world, [node.arg]).of(node.type))

    def constants(self, node: Def, number: int) -> Iterator[Edit]:
        if self._is_data(node) and isinstance(node, App | Extract | Insert):
            yield from [Replace(node, constant) for constant in self._constant(node.type, number)]

    def operands(self, node: Def) -> Iterator[Edit]:
        """`x + y` becomes `x`: the nearest values of the same type that a node is made of."""
        if self._is_data(node) and not isinstance(node, Var) and node not in self.program.roots:
            free = self.world.free
            alike = (part for part in _below(node) if part.type is node.type)
            in_scope = (part for part in alike if all(free.contains(node, var) for var in free.of(part).to_list()))
            yield from [Replace(node, part) for part in islice(in_scope, MAX_CHOICES)]

    def single_uses(self, node: Def) -> Iterator[Edit]:
        """One use of a value takes a constant. That is how a closure loses a capture which others still need."""
        if isinstance(node, Tuple | App):
            for position, op in enumerate(node.ops):
                if op.marks and self._is_data(op) and (self.uses[op] > 1 or isinstance(op, Var)):
                    for constant in self._constant(op.type, 0):
                        ops = [*node.ops[:position], constant, *node.ops[position + 1 :]]
                        yield Replace(node, self.world.tuple(ops) if isinstance(node, Tuple) else self.world.app(*ops))

    def _constant(self, type: Def, number: int) -> list[Def]:
        """None for a continuation that has nowhere to go: a jump to `⊥` reads worse than one to `return`."""
        constant = Values(self.world, number=number).of(type)
        return [] if isinstance(constant, Bot) and is_cn(type) else [constant]

    def _is_data(self, node: Def) -> bool:
        is_partial = isinstance(node, App) and node.missing > 0
        is_value = node.type.type is self.world.star and node.type is not self.world.never
        return is_value and not (is_partial or holds_token(node.type))

    # Signatures and types

    def parameters(self, node: Def) -> Iterator[Edit]:
        """Of a function that is only called. One that always gets the same argument keeps it as its value."""
        if not (isinstance(node, Lam) and _has_body(node)) or node is self.main:
            return
        calls = self.calls.get(node, [])
        if self.uses[node] == len(calls) + (node in self.program.roots):
            arguments = [paths(self.world, call.arg) for call in calls]
            for path, param in paths(self.world, node.var).items():
                if not (holds_token(param.type) and self.uses[param]):
                    given = {each.get(path) for each in arguments} - {param}
                    if len(given) == 1 and self.uses[param]:
                        yield DropParameter(node, path, given.pop())
                    yield DropParameter(node, path)

    def signatures(self, node: Def) -> Iterator[Edit]:
        """All functions of one type lose a parameter, so it does not matter where they travel."""
        if isinstance(node, Pi) and not (node.bound or node.nominal or node in self.fixed_types):
            parts = paths(self.world, self.world.var(node.dom))
            tokens = [path for path, part in parts.items() if is_token(part.type)]
            spare = [path for path, part in parts.items() if not holds_token(part.type)] + tokens[1:]
            yield from [DropParameter(node, path) for path in spare]

    def types(self, node: Def) -> Iterator[Edit]:
        is_simple = isinstance(node, Idx) or not node.ops or node is self.world.never
        is_needed = node in self.fixed_types or any(root.type is node for root in self.program.roots)
        if is_type(node) and not (is_simple or is_needed or holds_token(node)):
            yield EraseType(node)

    def names(self, node: Def) -> Iterator[Edit]:
        is_parameter = isinstance(node, Var) or (isinstance(node, Extract) and not isinstance(node.tuple, Tuple))
        if node.ops and own_name(self.world, node) and not (is_parameter or isinstance(node, Lam)):
            yield Unname(node)


Kind = Callable[[Proposals, Def], Iterator[Edit]]

KINDS: dict[str, Kind] = {
    "dropping exports": Proposals.roots,
    "skipping calls": Proposals.skips,
    "choosing arms": Proposals.arms,
    "inlining": Proposals.inlinings,
    "leaving early": Proposals.exits,
    "dropping effects": Proposals.effects,
    "replacing values by 0": partial(Proposals.constants, number=0),
    "replacing values by operands": Proposals.operands,
    "dropping parameters": Proposals.parameters,
    "shortening signatures": Proposals.signatures,
    "erasing types": Proposals.types,
    "exporting a callee": Proposals.exports,
    "dropping uses": Proposals.single_uses,
    "replacing values by 1": partial(Proposals.constants, number=1),  # 0 may fold away what fails
    "dropping names": Proposals.names,
}


def _has_body(node: Def) -> bool:
    return isinstance(node, Lam) and not node.foreign


def _jump_of(lam: Lam) -> App | None:
    return lam.body if is_cn(lam.type) and isinstance(lam.body, App) else None


def _below(node: Def) -> list[Def]:
    """The nearest values that `node` is made of."""
    found = [node]
    for whole in found:
        if len(found) > MAX_SEARCHED:
            break
        found += [op for op in dict.fromkeys(whole.ops) if not is_type(op) and op not in found]
    return found[1:]
