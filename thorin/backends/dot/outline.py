"""The functions and blocks of a program, at any stage.

The compiler's own analyses need mem-first form. This one guesses from types and uses, so it also takes a broken graph.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from thorin.analysis.calls import choices_of
from thorin.analysis.dominators import Dominators
from thorin.analysis.returns import ReturnsByType
from thorin.dialects.mem import is_token
from thorin.ir.free import EMPTY
from thorin.ir.nodes import (
    App,
    Arr,
    Bot,
    Def,
    Extract,
    Insert,
    Lam,
    Lit,
    Sigma,
    Tuple,
    Var,
    is_cn,
    is_op,
    is_type,
)
from thorin.ir.walk import post_order, reachable
from thorin.ir.world import World
from thorin.syntax.printer.forms import annex_name

MAX_SPLIT = 32  # the parts of a parameter or a result that get names of their own


class Exit(NamedTuple):
    """How a lambda hands on control."""

    target: Def  # a lambda, or a continuation that is known only at run time
    kind: str  # call, arm, or then: the callee gets it as a continuation
    label: str = ""


class Outline:
    """A *step* is a node that is drawn. Its *values* are what it binds: itself, or its parts. The rest is inline."""

    def __init__(self, world: World) -> None:
        self.world = world
        roots: list[Def] = [lam for lam in [*world.exports.values(), *world.reading.declared] if isinstance(lam, Lam)]
        self.origin: dict[Def, Def] = {}  # for each value, its step or its lambda
        self.values: dict[Def, list[Def]] = {}  # the other way round
        self.inputs: dict[Def, list[Def]] = {}  # the values and lambdas that a step uses, or the end of a lambda
        self._returns = ReturnsByType(world)
        graph = post_order(roots, self._operands)
        for node in sorted(graph, key=lambda node: (not isinstance(node, Lam), node.gid)):
            if isinstance(node, Lam):
                self._bind(node, node.var)
            elif _is_step(node) and not self.parts_of(node):
                self._bind(node, node)
        self._literal: set[Def] = set()  # what holds no value and no lambda, however large it is
        for node in graph:
            is_drawn = node in self.values or node in self.origin
            if not (node.marks or is_drawn) and self._literal.issuperset(self._operands(node)):
                self._literal.add(node)
        drawn = reachable(roots, self._uses)
        self.lams = [node for node in drawn if isinstance(node, Lam)]
        self.exits = {lam: self._exits(lam) for lam in self.lams}
        self.steps: dict[Lam, list[Def]] = {lam: [] for lam in self.lams}
        self.constants: dict[Def, None] = {}  # the steps that belong to no lambda, such as globals
        self.home = self._place([node for node in drawn if not isinstance(node, Lam)])
        self.function_of, self.functions = self._group([lam for lam in roots if isinstance(lam, Lam)])

    def used_by(self, lam: Lam) -> list[Def]:
        """The values and lambdas that the steps and the end of `lam` use."""
        return list({used: None for node in [*self.steps[lam], lam] for used in self.inputs[node]})

    def owner(self, value: Def) -> Lam | None:
        """The function that binds a value. A constant has none."""
        home = self.home.get(self.origin.get(value, value))
        is_open = not isinstance(value, Lam) and self.world.free.of(value) is not EMPTY
        return self.function_of[home] if home and is_open else None

    def is_captured(self, value: Def, user: Lam) -> bool:
        """Whether `value` belongs to another function than `user`."""
        return self.owner(value) not in (None, self.function_of[user])

    def is_unbound(self, value: Def) -> bool:
        """Whether `value` is the parameter of a lambda that is not in the program."""
        return not isinstance(value, Lam) and self.origin.get(value) not in self.home

    @cached_property
    def references(self) -> dict[Lam, list[Lam]]:
        """For each function, those that it calls or uses as values."""
        return {f: [n for n in self._used_in(f) if isinstance(n, Lam) and n in self.functions] for f in self.functions}

    @cached_property
    def captures(self) -> dict[Lam, dict[Def, Lam]]:
        """For each function, the values of others that its own blocks use, and whose they are."""
        return {
            f: {n: self.function_of[self.home[self.origin[n]]] for n in self._used_in(f) if self.is_captured(n, f)}
            for f in self.functions
        }

    def with_local(self, functions: Iterable[Lam]) -> list[Lam]:
        """`functions`, and those that they refer to and that have free variables."""
        free = self.world.free
        return list(reachable(functions, lambda f: [other for other in self.references[f] if free.of(other).age >= 0]))

    def _used_in(self, function: Lam) -> dict[Def, None]:
        return {node: None for block in self.functions[function] for node in self.used_by(block)}

    # Steps and values

    def _operands(self, node: Def) -> tuple[Def, ...]:
        if isinstance(node, Lam):
            return () if annex_name(self.world, node) else node.ops[2:]
        return () if isinstance(node, Var) or is_type(node) else node.ops

    def _bind(self, owner: Def, whole: Def) -> None:
        """Operands come first, so the part of an earlier step is known to be no step of its own."""
        if whole not in self.origin:
            self.values[owner] = self._split(whole)
            self.origin |= dict.fromkeys(self.values[owner], owner)

    def _split(self, whole: Def) -> list[Def]:
        values, pending = [], [whole]
        while pending:
            parts = self._split_once(node := pending.pop())
            if parts == [node]:
                values.append(node)
            else:
                pending += reversed(parts)
        return values

    def _split_once(self, whole: Def) -> list[Def]:
        type = whole.type
        count = self.world.count(type) if isinstance(type, Sigma | Arr) and type.complete else None
        if count == 0:
            return []
        if count is None or not 1 < count <= MAX_SPLIT or isinstance(whole, Tuple | Insert):
            return [whole]
        parts = self.world.parts(whole)
        is_list = whole.name is None and (isinstance(whole, Var) or isinstance(type, Sigma))
        if is_list or any(part.name or is_token(part.type) for part in parts):
            return parts
        return [whole]

    def _uses(self, node: Def) -> list[Def]:
        """Fills `inputs`, and gives the steps and lambdas behind them."""
        if node not in self.inputs:
            operands = self._operands(node)
            if isinstance(node, Lam) and operands and ends_in_call(node):
                operands = node.body.ops
            found = reachable(operands, self._inline)
            self.inputs[node] = [used for used in found if self._is_input(used)]
        behind = [used if isinstance(used, Lam) else self.origin.get(used) for used in self.inputs[node]]
        lams = [used for used in self.inputs[node] if isinstance(used, Lam)]
        return [*[step for step in behind if step and not isinstance(step, Lam)], *lams]

    def _is_input(self, node: Def) -> bool:
        if isinstance(node, Lam):
            return not annex_name(self.world, node)
        return node in self.origin or (isinstance(node, Var) and node.lam is not None and node.lam not in self.values)

    def _inline(self, node: Def) -> Iterable[Def]:
        if node in self.origin or isinstance(node, Lam) or node in self._literal:
            return ()
        return self.parts_of(node) or self._operands(node)

    def parts_of(self, node: Def) -> list[Def]:
        """The values of a parameter or a result that was split, and is used whole."""
        root = node
        while isinstance(root, Extract) and isinstance(root.index, Lit) and root not in self.values:
            root = root.tuple
        owner = root.lam if isinstance(root, Var) else root
        return self._split(node) if owner in self.values and root not in self.origin else []

    def _place(self, steps: list[Def]) -> dict[Def, Lam]:
        """A step goes to the lambda that uses it. If several do, it goes to the one that binds its operands."""
        home: dict[Def, Lam] = {lam: lam for lam in self.lams}
        users: dict[Def, dict[Lam, None]] = {step: {} for step in steps}
        operands = {node: [used for used in self._uses(node) if used in users] for node in [*self.lams, *steps]}
        order = post_order(steps, operands.__getitem__)
        for node in [*self.lams, *reversed(order)]:
            if node in users:
                free, (first, *others) = self.world.free.of(node), users[node]
                binder = free.var.lam if others and free is not EMPTY else None
                home[node] = binder if binder and binder in home else first
            for operand in operands[node]:
                users[operand][home[node]] = None
        for step in order:
            if self.world.free.of(step) is EMPTY and all(used in self.constants for used in self._uses(step)):
                self.constants[step] = None
            else:
                self.steps[home[step]].append(step)
        return home

    # Control

    def successors(self, lam: Lam) -> list[Lam]:
        return [exit.target for exit in self.exits[lam] if isinstance(exit.target, Lam)]

    def continuations(self, lam: Lam) -> list[Def]:
        """The parameters that `lam` can go on in."""
        return [param for param in self.values.get(lam, ()) if self._returns.is_candidate(param.type)]

    def _exits(self, lam: Lam) -> list[Exit]:
        if not (self._operands(lam) and ends_in_call(lam)):
            return []
        callee, arg = lam.call.callee, lam.call.arg
        arms = choices_of(callee)
        exits = [Exit(arm, "arm", self._arm_label(callee, i)) for i, arm in enumerate(arms)] or [Exit(callee, "call")]
        if is_op(lam.body, "%affine.For"):
            exits += [Exit(to, "then", label) for to, label in zip(arg.ops[:-3:-1], ("exit", "body"), strict=False)]
        else:
            passed = self.passed(lam)
            names = [param.name or "" if param and len(passed) > 1 else "" for _, param in passed]
            exits += [Exit(to, "then", name) for (to, _), name in zip(passed, names, strict=True)]
        return [exit for exit in exits if exit.target in self.inputs or not isinstance(exit.target, Lam)]

    def passed(self, lam: Lam) -> list[tuple[Def, Def | None]]:
        """The continuations that the call of `lam` is given, each with its parameter if the callee is known."""
        callee, arg = lam.call.callee, lam.call.arg
        param: Def | None = callee.var if isinstance(callee, Lam) and not callee.foreign else None
        pending = [(arg, param)] if self.has_return(callee.type) else []
        found = []
        while pending:
            arg, param = pending.pop()
            if self._returns.is_candidate(arg.type):
                found.append((arg, param))
            elif isinstance(arg, Tuple) or self.parts_of(arg)[1:]:
                parts = arg.ops if isinstance(arg, Tuple) else self.world.parts(arg)
                params = self._split_once(param) if param else []
                pending += [(part, params[i] if len(params) == len(parts) else None) for i, part in enumerate(parts)]
        return found[::-1]

    def _arm_label(self, branch: Def, position: int) -> str:
        arms, selector = branch.ops
        if matched(selector):
            _count, cases = self.world.parts(selector.ops[0].ops[1])
            return f"case {position}: {self.world.show(self.world.part(cases, position))}"
        return ("false", "true")[position] if len(arms.ops) == 2 else str(position)

    def has_return(self, type: Def) -> bool:
        """Whether a continuation is a function: it takes a continuation that is none."""
        params = reachable(type.ops[:1], lambda part: part.ops if isinstance(part, Sigma | Arr) else ())
        return any(self._returns.is_candidate(param) for param in params)

    def _group(self, roots: list[Lam]) -> tuple[dict[Lam, Lam], dict[Lam, list[Lam]]]:
        """A block is only jumped to, and only from one function."""
        entries = dict.fromkeys(roots)
        for lam in self.lams:
            local = {e.target: e for e in self.exits[lam] if e.kind == "then" or not self.has_return(e.target.type)}
            used = [node for node in self.inputs[lam] if node not in local]
            used += [node for step in self.steps[lam] for node in self.inputs[step]]
            used += [to for to in local if isinstance(to, Lam) and (to.foreign or not is_cn(to.type))]
            entries |= {node: None for node in used if isinstance(node, Lam)}
        dominators = Dominators(entries, lambda lam: [to for to in self.successors(lam) if to not in entries])
        function_of = dominators.tops()
        functions: dict[Lam, list[Lam]] = {lam: [] for lam in self.lams if function_of[lam] is lam}
        for lam in dominators.order:
            functions[function_of[lam]].append(lam)
        return function_of, functions


def ends_in_call(lam: Lam) -> bool:
    return isinstance(lam.body, App) and is_cn(lam.type)


def matched(selector: Def) -> Def | None:
    """The sum that `selector` is the case of."""
    return selector.ops[1] if is_op(selector, "%data.case") else None


def is_global(node: Def) -> bool:
    return is_op(node, "%static.var") or is_op(node, "%static.const")


def _is_step(node: Def) -> bool:
    if is_type(node) or isinstance(node.type, Bot):
        return False
    if isinstance(node, App):
        return node.missing <= 0 and not matched(node) and bool(node.marks or node.name or is_global(node))
    if isinstance(node, Extract):
        return bool(node.name) or not (isinstance(node.index, Lit) or is_cn(node.type))
    return isinstance(node, Insert) or (
        isinstance(node, Tuple) and bool(node.marks and node.name) and not any(map(is_type, node.ops))
    )
