"""The syntax tree, with most sugar already removed. Positions are offsets into the file."""

from __future__ import annotations

import gc
import sys
from collections import deque
from collections.abc import Container

from attrs import define

from thorin.syntax.lexer import Token


@define(eq=False, repr=False)
class Node:
    start: int
    end: int


# Patterns


@define(eq=False, repr=False)
class Pattern(Node):
    """Binds a whole value to `name`, and its elements to `parts`. One in square brackets is also a sigma type."""

    name: str | None
    type: Node | None = None
    parts: list[Pattern] | None = None
    rebinds: bool = False  # written with a backtick
    depth: int = 0  # how far down its parts have names

    def is_dependent(self) -> bool:
        """False only if the types of the parts plainly mention none of their names, and those all differ."""
        names = [name for name in self.names()[1:] if name]
        return len(set(names)) < len(names) or may_mention(self, names)

    def names(self) -> list[str | None]:
        parts = self.parts if self.parts and self.depth else []
        return [self.name, *[name for part in parts for name in part.names()]]


@define(eq=False, repr=False)
class Domain(Node):
    pattern: Pattern
    filter: Node | None = None
    implicit: bool = False


# Expressions


@define(eq=False, repr=False)
class Name(Node):
    text: str


@define(eq=False, repr=False)
class Literal(Node):
    token: Token
    type: Node | None


@define(eq=False, repr=False)
class Tuple(Node):
    parts: list[Node]


@define(eq=False, repr=False)
class Apply(Node):
    callee: Node
    arg: Node
    explicit: bool


@define(eq=False, repr=False)
class Select(Node):
    tuple: Node
    index: Node


@define(eq=False, repr=False)
class Form(Node):
    """A keyword or bracket with plain operands: `{e}`, `.ins (…)` or `.Type l`."""

    kind: str
    operands: list[Node]


@define(eq=False, repr=False)
class Sequence(Node):
    is_type: bool
    index: Pattern | None
    size: Node
    body: Node


@define(eq=False, repr=False)
class Pi(Node):
    """A function type. Without a codomain it is a continuation; if it `returns`, it takes a return continuation."""

    domains: list[Domain]
    codomain: Node | None
    returns: bool = False
    arrow: bool = False  # written `A → B`


@define(eq=False, repr=False)
class Lambda(Node):
    keyword: str  # `.lam`, `.con` or `.fun`, whichever spelling was used
    domains: list[Domain]
    codomain: Node | None
    body: Node | None  # None for a C function
    name: Token | None = None
    exported: bool = False
    symbol: Token | None = None  # for C, if it is not the name
    variadic: list[Token] | None = None
    hinted: bool = False  # its filters are only hints, as in the 2022 edition


@define(eq=False, repr=False)
class Ret(Node):
    pattern: Pattern
    callee: Node
    arg: Node
    body: Node


@define(eq=False, repr=False)
class Union(Node):
    members: list[Node]


@define(eq=False, repr=False)
class Inject(Node):
    value: Node
    type: Node


@define(eq=False, repr=False)
class Arm(Node):
    pattern: Pattern
    body: Node


@define(eq=False, repr=False)
class Match(Node):
    value: Node
    arms: list[Arm]


@define(eq=False, repr=False)
class Unsupported(Node):
    """An expression or a declaration that only parses."""

    what: str


@define(eq=False, repr=False)
class Block(Node):
    decls: deque[Node]
    result: Node


# Declarations


@define(eq=False, repr=False)
class Let(Node):
    pattern: Pattern
    value: Node


@define(eq=False, repr=False)
class Axiom(Node):
    name: Token
    subtags: list[list[Token]] | None
    type: Node


@define(eq=False, repr=False)
class Rec(Node):
    name: Token
    sort: Node | None
    body: Node


@define(eq=False, repr=False)
class Group(Node):
    """Declarations that see each other."""

    members: list[Rec | Lambda]


@define(eq=False, repr=False)
class Module(Node):
    imports: list[Token]
    decls: list[Node]


_BRANCHES = Node, list, deque


def dismantle(module: Module) -> None:
    """Free a tree level by level. Python 3.13 would recurse on the C stack, deeper than that of a thread may allow."""
    level: dict[int, object] = {0: module.decls} if sys.version_info >= (3, 13) else {}
    module.decls = []
    while level:
        level = {id(part): part for part in gc.get_referents(*level.values()) if isinstance(part, _BRANCHES)}


def may_mention(node: Node | None, names: Container[str | None], levels: int = 16) -> bool:
    """False only if a type is of a simple shape, and has none of `names` in it."""
    if not levels:  # each level of a nested type asks again, so a full search would take quadratic time
        return True
    if isinstance(node, Name):
        return node.text in names
    if isinstance(node, Pattern):
        children: list[Node | None] = [node.type, *(node.parts or ())]
    elif isinstance(node, Literal):
        children = [node.type]
    elif isinstance(node, Apply):
        children = [node.callee, node.arg]
    else:
        return node is not None
    return True in [may_mention(child, names, levels - 1) for child in children]
