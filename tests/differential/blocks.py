"""The text of a body under construction, with what is in scope there."""

from contextlib import contextmanager

from attrs import define, evolve, field
from differential.shapes import is_inert


@define(eq=False)
class Variable:
    name: str
    type: object
    depth: str | None = None  # for a function inside its own recursion: what it must be given to count down
    used: bool = False
    storable: list = field(factory=list)  # for a mutable cell: the variables that are known not to reach it


@define
class Block:
    """A statement that needs a continuation for the rest opens it, and leaves its own call for later."""

    variables: list = field(factory=list)
    mem: str | None = None  # the latest token; None in pure code
    direct: bool = False
    slots: bool = False  # whether a slot made here outlives all its uses
    looping: bool = False
    start: int = 0  # the variables from here on are its own
    lines: list = field(factory=list)
    endings: list = field(factory=list)

    @property
    def own(self):
        return self.variables[self.start :]

    def inner(self, **changes):
        return evolve(self, variables=self.variables[:], start=len(self.variables), lines=[], endings=[], **changes)

    def bind(self, name, type, depth=None):
        self.variables.append(Variable(name, type, depth))
        return self.variables[-1]

    @contextmanager
    def sealed(self, allowed=()):
        """Meanwhile, only `allowed` and inert variables are in scope, and no slot is made."""
        variables, start, slots = self.variables, self.start, self.slots
        outer, own = ([v for v in part if v in allowed or is_inert(v.type)] for part in (variables[:start], self.own))
        self.variables, self.start, self.slots = outer + own, len(outer), False
        yield
        self.variables, self.start, self.slots = variables, start, slots

    def open(self, head, ending):
        self.lines.append(f"{head} = {{")
        self.endings.append(ending)

    def close(self, *last):
        """The lines, with `last` as the lines that end the innermost continuation."""
        return [*self.lines, *last, *[line for ending in reversed(self.endings) for line in ["};", *ending]]]


def declaration(head, body, end=";"):
    if len(body) == 1:
        return [f"{head} = {{ {body[0]} }}{end}"]
    return [f"{head} = {{", *[f"  {line}" for line in body], "}" + end]
