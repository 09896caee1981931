"""Well-typed higher-order programs that end, print what they compute, and have no undefined behaviour.

Why they end: recursion, by name or by self-application, counts down or goes into a subtree, and all else is simply
typed. Where a function or a continuation in a cell may lead back to that cell, taking it out uses up the cell's fuel.

Why nothing dangles, and references form no cycle: what is stored or thrown is *sealed*, so it reaches nothing younger
than its destination. Only a result can then leave a scope, and a scope with a slot or a `free` has an *inert* one.
A program that does store something younger says so in its first line, which lists what it has.

Why their effects have one order: each takes the token of the one before.
"""

from functools import cache

from differential.blocks import Block, declaration
from differential.calls import Calls
from differential.choices import Choices
from differential.continuations import Continuations
from differential.control import Control
from differential.data import IMMUTABLE, Data
from differential.expressions import Expressions
from differential.large import Large
from differential.memory import MUTABLE, Memory
from differential.names import Names
from differential.shapes import INT, M, group
from differential.sharing import Sharing
from hypothesis import strategies as st

IMPORTS = ".plugin core; .plugin math; .plugin io; .plugin affine; .plugin direct; .plugin data;"
NOTES = "// Has: "


@st.composite
def programs(draw, size=10):
    """`size` is about the number of statements."""
    return Generator(lambda n: draw(_below(n)), size).program()


def notes_of(text):
    """What the generator says that a program has."""
    first = text.partition("\n")[0]
    return set(first.removeprefix(NOTES).split(", ")) - {""} if first.startswith(NOTES) else set()


@cache
def _below(n):
    return st.integers(0, n - 1)


class Generator(Choices, Expressions, Calls, Control, Continuations, Data, Memory, Large, Sharing, Names):
    def program(self):
        main = Block(mem="mem", slots=True)
        main.bind("argc", INT)
        self.statement(main)
        while self.budget > 0 and self.chance(15, 16):
            self.statement(main)
        self.use_leftovers(main)
        self.print(main)
        head = f".fun .extern main(mem: {M}, argc: .I32): [{M}, .I32]"
        body = main.close(f"return ({main.mem}, {self.integer(main)})")
        notes = NOTES + ", ".join(sorted(self.notes))
        return "\n".join([notes, IMPORTS, *self.show.lines, *self.helpers.values(), *declaration(head, body), ""])

    def body(self, block, exit, type, first=None):
        """Statements, and then a jump to `exit`. In direct style there is none, and the body ends in its value."""
        if first:
            first(block)
        while self.budget > 0 and self.chance(1, 3):
            self.statement(block)
        self.use_leftovers(block, keep=type.params)
        tails = [v for v in block.variables if self.can_call(block, v.type) and v.type.exit == type]
        tails = [v for v in tails if v.type.style != "direct"]
        if exit and tails and self.chance(1, 2):
            return self.tail_call(block, self.use(tails), exit)
        result = group(self.arguments(block, type))
        return block.close(f"{exit} {result}" if exit else result)

    def statement(self, block):
        self.budget -= 1
        options = [self.call, self.lend, self.recursion]
        wanted = {"sums": [self.match] * 2, "trees": [self.match, self.traverse, self.traverse]}
        wanted |= {"large": [self.update] * 2, "wide": [self.gather], "self": [self.self_application]}
        wanted |= {"shared": [self.share] * 2, "names": [self.export]}
        if block.mem:
            options = [self.pick([self.print, self.divide]), *options, self.memory]
            wanted |= {"mutable": [self.memory] * 2, "stored": [self.memory]}
        if not block.direct:
            loop = self.pick([self.loop, self.counted_loop])
            options += [self.branch, loop]
            wanted |= {"escapes": [self.catch, self.catch, self.throw], "aggregates": [loop, self.recursion]}
            wanted["large"] += [self.carry] * 2 * bool(block.mem)
        if block.mem and not block.direct:
            wanted |= {"reentry": [self.reentry] * 2, "slots": [loop] * 2}
            options += [self.borrow] * (not self.knots) * (2 if "stored" in self.features else 1)
        options += [option for feature, more in wanted.items() if feature in self.features for option in more]
        self.pick(options)(block)

    def use_leftovers(self, block, keep=()):
        """Use what nothing has used yet, but for the types to `keep`. Some data is just dropped."""
        position = block.start
        while position < len(block.variables):
            variable, position = block.variables[position], position + 1
            if variable.used or variable.type in keep:
                continue
            if self.can_call(block, variable.type):
                self.call(block, variable)
            elif isinstance(variable.type, MUTABLE) and block.mem:
                self.take(block, variable)
            elif isinstance(variable.type, IMMUTABLE) and self.chance(5, 6):
                self.inspect(block, variable)
            elif variable in self.targets(block) and not block.direct:
                self.throw(block, variable)
