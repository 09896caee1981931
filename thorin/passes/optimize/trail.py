"""Where merged code came from, for a debugger's inlined frames.

The inliner and contification list what they copy into each new lambda. Afterwards, each node of a function that has
become part of another gets an `Inlined` position, and the bindings follow their values. No decision depends on this.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Protocol

from attrs import evolve

from thorin.analysis.calls import effects_of, param_position, params_of
from thorin.analysis.census import Census
from thorin.ir.bindings import Binding, find_values, mark
from thorin.ir.nodes import Def, Lam
from thorin.ir.source import Call, Span, call_of, inlined


class Copy(Protocol):
    """The new nodes for old ones. What it lacks, the copy around it may have."""

    @property
    def done(self) -> Mapping[Def, Def]: ...

    @property
    def parent(self) -> Copy | None: ...


class Step(NamedTuple):
    """The body of `old` went into `new`, as the nodes after number `gid`."""

    new: Lam
    old: Lam
    copy: Copy
    gid: int = 0


class _Site(NamedTuple):
    span: Span | None = None
    function: Lam | None = None


def follow(census: Census, steps: list[Step]) -> None:
    """Those for one new lambda are together and in order, and come after those for its first caller."""
    trail = _Trail(census)
    by_lam: dict[Lam, list[Step]] = {}
    for step in steps:
        by_lam.setdefault(step.new, []).append(step)
    for new, own in by_lam.items():
        trail.place_lambda(new, own)
    for copy in dict.fromkeys([step.copy for step in steps]):
        trail.place_values(copy)


class _Trail:
    def __init__(self, census: Census) -> None:
        self.census = census
        params = [param for lam in census.bodies for param in params_of(census.world, lam)]
        self.values = find_values(census.graph | dict.fromkeys(params))
        self.calls: dict[tuple[Copy, Lam | None], Call | None] = {}  # for each copy of an old function
        self.sites: dict[Def, _Site] = {}  # the first call of each new lambda
        self._functions: dict[Lam, Lam | None] = {}
        self._nested: dict[tuple[Call, Call], Call] = {}

    def place_lambda(self, new: Lam, steps: list[Step]) -> None:
        site, bindings = self.sites.get(new, _Site()), list[Binding]()
        effects = effects_of(self.census.world, new)[0]
        for step in steps:
            _, old, copy, _ = step
            if self._is_function(old):
                self.calls[copy, old] = None if step is steps[0] and self._returns(step) else self._enter(old, site)
            call = self._call(copy, old)
            if step is steps[0]:
                new.span = self._within(old.span, call)
            bindings += [self._moved(binding, step, call) for binding in old.bindings]
            site = _Site(self._within(old.body.span, call), self._function_of(old))
        for step in reversed(steps):
            while effects and effects[-1].gid > step.gid:
                effect = effects.pop()
                effect.span = self._within(effect.span, self._call(step.copy, step.old))
        new.bindings, new.body.span = tuple(bindings), site.span
        self.sites.setdefault(new.call.callee, site)

    def place_values(self, copy: Copy) -> None:
        """A node that an earlier one has folded to, or that was built before, keeps its position."""
        for old, new in copy.done.items():
            if new.span is old.span and new is not old and not isinstance(new, Lam):
                new.span = self._within(old.span, self._call(copy, self.census.parent(old)))

    def _enter(self, function: Lam, site: _Site) -> Call | None:
        """An adapter has the position of the function that it calls, and the two make one frame."""
        if not site.span or not function.span or function.span.source.builtin or function.span == site.span:
            return call_of(site.span)
        return Call(function.name, function.span, site.span, site.function.name if site.function else None)

    def _moved(self, binding: Binding, step: Step, call: Call | None) -> Binding:
        moved, function = Binding(binding.variable, self._within(binding.span, call)), self._function_of(step.old)
        for piece, literal in binding.literals.items():
            mark(literal, piece._replace(binding=moved))
        for piece, nodes in self.values.get(binding, {}).items():
            old = max(nodes, key=lambda node: self._function_of(self.census.parent(node)) is function)
            if new := self._copy_of(old, step.copy):
                mark(new, piece._replace(binding=moved))
        return moved

    def _copy_of(self, old: Def, innermost: Copy) -> Def | None:
        for copy in _outwards(innermost):
            if old in copy.done:
                return copy.done[old]
            if param_position(old) and old.ops[0] in copy.done:  # it is unused
                return self.census.world.extract(copy.done[old.ops[0]], old.ops[1])
        return None

    def _call(self, copy: Copy, block: Lam | None) -> Call | None:
        """The call that the function around an old block was merged at."""
        keys: Iterable[tuple[Copy, Lam | None]] = ((outer, self._function_of(block)) for outer in _outwards(copy))
        return next((self.calls[key] for key in keys if key in self.calls), None)

    def _within(self, span: Span | None, call: Call | None) -> Span | None:
        """A position of a function, once that has been merged at `call`. It may be inlined there already."""
        if span is None or call is None:
            return span
        inner = call_of(span)
        if inner and (inner, call) not in self._nested:
            self._nested[inner, call] = evolve(inner, site=self._within(inner.site, call))
        return inlined(span, self._nested[inner, call] if inner else call)

    def _is_function(self, lam: Lam) -> bool:
        """One that has been merged may have a handler left, which looks like a return."""
        return self.census.returns.position(lam.type) is not None and not call_of(lam.span)

    def _returns(self, step: Step) -> bool:
        """Whether the new lambda still takes the return of the old function."""
        params = params_of(self.census.world, step.old)
        old_return = params[self.census.returns.position(step.old.type) or 0]
        return self._copy_of(old_return, step.copy) in params_of(self.census.world, step.new)

    def _function_of(self, block: Lam | None) -> Lam | None:
        if block is None or self._is_function(block):
            return block
        if block not in self._functions:
            self._functions[block] = self._function_of(self.census.parent(block))
        return self._functions[block]


def _outwards(copy: Copy | None) -> Iterator[Copy]:
    while copy:
        yield copy
        copy = copy.parent
