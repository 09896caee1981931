"""The user's words for the nodes of a compiled program, and for the reasons of closure conversion."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from thorin.analysis.calls import param_position
from thorin.analysis.returns import ReturnsByType
from thorin.analysis.variables import maker_of
from thorin.ir.nodes import Def, Extract, Lam, Var, is_cn, is_op, is_type
from thorin.ir.source import Span
from thorin.ir.walk import nodes
from thorin.ir.world import World
from thorin.passes.closure_convert.reasons import Reason
from thorin.syntax.printer.forms import own_name

ANONYMOUS = "λ"


class Written(NamedTuple):
    """A function of the source."""

    span: Span
    name: str | None


class Wording:
    def __init__(self, world: World) -> None:
        self.world = world
        lams = [lam for lam in world.reading.written if not _is_return_point(lam)]
        self._originals = {(lam.span, lam.name or ANONYMOUS): Written(lam.span, lam.name) for lam in lams if lam.span}
        self.functions = sorted(self._originals.values(), key=lambda f: (f.span.file, f.span.start))
        self._function_at: dict[Span | None, Written] = {function.span: function for function in self.functions}
        self._parameters: dict[str | None, str] = {}  # for each name that we give one, how a sentence calls it

    @contextmanager
    def traceable_names(self) -> Iterator[None]:
        """Passes hand names on. So for a while, `return` says whose it is, and no function of the user's is nameless.

        Then what replaces a return still has its owner, and a lambda that a pass adds at the same place is told apart.
        """
        names = {node: node.name for node in nodes(self.world.exports.values())}
        anonymous = {function.span for function in self.functions if function.name is None}
        returns = ReturnsByType(self.world)
        try:
            for node, name in names.items():
                if isinstance(node, Lam) and name is None and node.span in anonymous:
                    node.name = ANONYMOUS
            for node, name in names.items():
                owner = _binder(node) if name and is_cn(node.type) else None
                if owner and self.original(owner) and (name == "return" or returns.is_candidate(node.type)):
                    node.name = f"{name} of {self.capture(owner, None)}"
                    own = "the return" if name == "return" else f"`{name}`"
                    self._parameters[node.name] = f"{own} of {self.subject(owner, None)}"
            yield
        finally:
            for node, name in names.items():
                node.name = name

    def original(self, node: Def) -> Written | None:
        """The function that `node` is a copy of."""
        return self._originals.get((node.span, node.name or "")) if isinstance(node, Lam) and node.span else None

    # In what follows, `row` is the place of the function that is explained. Lines are in its file unless they say so.

    def sentence(self, reason: Reason, row: Span) -> str:
        """What happens, and the cause at the root of why that needs CPS."""
        chain = [reason]
        while chain[-1].because:
            chain.append(chain[-1].because)
        return ", and ".join(dict.fromkeys([self.clause(link, row, ",") for link in [reason, *chain[1:][-2:]]]))

    def clause(self, reason: Reason, row: Span, pause: str = "") -> str:
        place = at(reason.span, row)
        subjects = [self.subject(node, row, acts=i == 0) for i, node in enumerate(reason.subjects)]
        return reason.message.format(*subjects) + (place and pause + place)

    def subject(self, node: Def, row: Span | None, acts: bool = False) -> str:
        """A node, in a sentence. A lambda that has replaced a return is jumped to as that return, but acts as code."""
        if node.name in self._parameters and not (acts and isinstance(node, Lam)):
            return self._parameters[node.name]
        if is_type(node):
            return f"a closure of type `{self.world.show(node)}`"
        name = self._name(node)
        return f"`{name}`" if name else f"the {self._description(node, row)}"

    def capture(self, node: Def, row: Span | None) -> str:
        """A node, in a list."""
        name = node.name if node.name in self._parameters else self._name(node)
        return name or self._description(node, row)

    def _name(self, node: Def) -> str | None:
        """A lambda that a pass has made at the place of a function, such as its entry, goes by that name."""
        if is_op(node.type, "%clos.Exit") and (maker := maker_of(node)):  # it stands for a lambda, and is at its place
            function = self._originals.get((maker.span, node.name or "")) if maker.span else None
            return function.name if function else None
        if isinstance(node, Lam):
            function = self.original(node) or self._function_at.get(node.span)
            return function.name if function else None
        name = own_name(self.world, node)
        return None if name == ANONYMOUS else name

    def _description(self, node: Def, row: Span | None) -> str:
        if isinstance(node, Lam) and _is_return_point(node):
            return f"code after the call{at(node.span, row)}"
        if node.name == ANONYMOUS or isinstance(node, Lam):
            return f"{ANONYMOUS if node.name == ANONYMOUS else 'code'}{at((maker_of(node) or node).span, row)}"
        if node.type is self.world.annexes.get("%heap.Owner"):
            return "cell of a slot"
        param = param_position(node)
        maker = param[0] if param else maker_of(node) or node
        is_continuation = is_cn(node.type) or is_op(node.type, "%clos.Exit")
        return f"{'continuation' if is_continuation else 'value'}{at(maker.span, row)}"


def at(span: Span | None, row: Span | None) -> str:
    """Nothing for a place that is not the user's."""
    if span is None or span.source.builtin:
        return ""
    return f" at line {span.line}" if row is None or span.file == row.file else f" at {span.file}:{span.line}"


def _is_return_point(lam: Lam) -> bool:
    """A `.ret` makes a lambda, but the user wrote none."""
    return bool(lam.span and re.compile(r"\.ret\b").match(lam.span.source.text, lam.span.start))


def _binder(node: Def) -> Lam | None:
    """The lambda that `node` is a parameter of, at any depth of tuples."""
    while isinstance(node, Extract):
        node = node.tuple
    return node.lam if isinstance(node, Var) else None
