"""An automaton as a function of Thorin, so that no pass or back end has to know about it.

Code with a block for each state is quickest, as long as the processor predicts the next state. An automaton where it
cannot, or that would be slow to compile, becomes a table that one loop walks.
"""

from __future__ import annotations

from hashlib import sha256

from thorin.dialects.regex import byte_sets
from thorin.dialects.regex.byte_sets import ByteSet
from thorin.dialects.regex.dfa import Dfa, State
from thorin.ir.nodes import Def, Lam, Lit
from thorin.ir.world import World

MAX_CODED_EDGES = 100
MAX_PACKED_STATES = 10  # of six bits each, in 64


def compile_matcher(world: World, dfa: Dfa) -> Lam:
    """A `.Fn [%mem.M, Str ⊤, .I64] → [%mem.M, .Bool, .I64]`."""
    if sum(len(state.edges) for state in dfa) <= MAX_CODED_EDGES and not _is_erratic(dfa):
        return _Code(world).build(dfa)
    return _Packed(world).build(dfa) if len(dfa) <= MAX_PACKED_STATES else _Table(world).build(dfa)


def _is_erratic(dfa: Dfa) -> bool:
    """Whether most states have no edge that takes most of their bytes, as in `[ab]*abb`."""
    sizes = [[members.bit_count() for members in state.edges.values()] for state in dfa]
    return sum(2 * max(edges) <= sum(edges) for edges in sizes if edges) > len(dfa) / 2


def call_matcher(world: World, function: Lam, size: Def, arg: Def) -> Def:
    """The `Res size` that a matcher gives for a text of that size."""
    operands, done = world.parts(function.var)
    types = world.tuple([operands.type, done.type.ops[0]])
    mem, text, start = world.parts(arg)
    if isinstance(size, Lit) and size.value < 2:  # no array has these sizes, so `⊤` does not match them
        text = world.call("%core.bitcast", world.part(operands, 1).type, text)
    arg = world.tuple([mem, text, world.call("%core.conv.u", world.nat_lit(0), start)])
    mem, matched, end = world.parts(world.call("%direct.cps2ds", types, function, arg))
    return world.tuple([mem, matched, world.call("%core.conv.u", size, end)])


class _Function:
    """What all kinds of matcher are made of."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.token, self.top = world.annex("%mem.M"), world.top(world.nat)
        self.i8, self.i32, self.i64 = [world.idx(world.nat_lit(size)) for size in (2**8, 2**32, 0)]
        operands = world.sigma([self.token, world.call("%mem.Ptr0", world.arr(self.top, self.i8)), self.i64])
        result = world.sigma([self.token, world.bool_type, self.i64])
        self.function = world.lam(world.cn(world.sigma([operands, world.cn(result)])), "regex")
        arg, self.done = world.parts(self.function.var)
        self.mem, self.text, self.start = world.parts(arg)

    def block(self, name: str, *params: Def) -> Lam:
        return self.world.lam(self.world.cn(self.world.sigma(params)), name)

    def jump(self, target: Def, *args: Def) -> Def:
        return self.world.app(target, self.world.tuple(args))

    def branch(self, condition: Def, yes: Def, no: Def) -> Def:
        arms = [self.world.define(self.block("no"), no), self.world.define(self.block("yes"), yes)]
        return self.jump(self.world.extract(self.world.tuple(arms), condition))

    def load(self, mem: Def, array: Def, element: Def, index: Def) -> list[Def]:
        """The token and the element."""
        world = self.world
        shape = world.tuple([self.top, world.pack(self.top, element), world.nat_lit(0)])
        pointer = world.call("%mem.lea", shape, world.tuple([array, index]))
        return world.parts(world.call("%mem.load", world.tuple([mem, pointer])))

    def look_up(self, mem: Def, table: list[int], element: Def, index: Def) -> list[Def]:
        """Load from a constant. It is named after its content, so equal ones are shared."""
        world = self.world
        name = "regex." + sha256(f"{world.show(element)} {table}".encode()).hexdigest()[:16]
        cells = world.tuple([world.lit(element, cell) for cell in table])
        return self.load(mem, world.call("%static.const", world.string(name.encode()), cells), element, index)

    def add(self, x: Def, y: Def | int) -> Def:
        return self.world.call("%core.wrap.add", self.world.nat_lit(0), self._pair(x, y))

    def test(self, relation: str, x: Def, y: int) -> Def:
        return self.world.call(f"%core.icmp.{relation}", self._pair(x, y))

    def _pair(self, x: Def, y: Def | int) -> Def:
        return self.world.tuple([x, self.world.lit(x.type, y) if isinstance(y, int) else y])


class _Code(_Function):
    def build(self, dfa: Dfa) -> Lam:
        blocks = [self.block("state", self.token, self.i64) for _ in dfa]
        for number, state in enumerate(dfa):
            self.world.define(blocks[number], self._step(number, state, blocks))
        return self.world.define(self.function, self.jump(blocks[0], self.mem, self.start))

    def _step(self, number: int, state: State, blocks: list[Lam]) -> Def:
        """Try the likeliest edge first: a loop, or else the one with the most bytes."""
        world, edges = self.world, state.edges
        mem, position = world.parts(blocks[number].var)
        if edges:
            mem, byte = self.load(mem, self.text, self.i8, position)
        tests = []
        for target in sorted(edges, key=lambda target: (target != number, -edges[target].bit_count())):
            mem, is_taken = self._is_in(mem, byte, edges[target])
            tests.append((is_taken, self.jump(blocks[target], mem, self.add(position, 1))))
        body = self.jump(self.done, mem, world.true if state.accepts else world.false, position)
        for is_taken, advance in reversed(tests):
            body = self.branch(is_taken, advance, body)
        return body

    def _is_in(self, mem: Def, byte: Def, members: ByteSet) -> tuple[Def, Def]:
        """One comparison, whatever the set: a branch for each range would be mispredicted on most texts."""
        low, high = byte_sets.bounds(members)
        if low == high:
            return mem, self.test("e", byte, low)
        if members == byte_sets.between(low, high):
            return mem, self.test("ule", self.add(byte, 256 - low), high - low)
        digits = f"{members:0256b}"[::-1].encode()  # which a dump shows as a string
        mem, digit = self.look_up(mem, list(digits), self.i8, byte)
        return mem, self.test("e", digit, ord("1"))


class _Packed(_Function):
    """A table with one word for each byte, so that the next state is only a shift away, and not a load.

    Each state has a field in the word, which says where the field of the next state starts. Where the match stops, it
    says 62 for a failure and 63 for a success.
    """

    def build(self, dfa: Dfa) -> Lam:
        world, words = self.world, [_pack(dfa, byte) for byte in range(256)]
        loop = self.block("step", self.token, self.i64, self.i64)
        mem, position, shifted = world.parts(loop.var)
        mem, byte = self.load(mem, self.text, self.i8, position)
        mem, word = self.look_up(mem, words, self.i64, byte)
        shifted = world.call("%core.shr.l", world.tuple([word, self._field(shifted)]))
        advance = self.jump(loop, mem, self.add(position, 1), shifted)
        stop = self.jump(self.done, mem, self.test("e", self._field(shifted), 63), position)
        world.define(loop, self.branch(self.test("ul", self._field(shifted), 62), advance, stop))
        return world.define(self.function, self.jump(loop, self.mem, self.start, world.lit(self.i64, 0)))

    def _field(self, word: Def) -> Def:
        """Masked at each use, since a processor's shift does that for free."""
        return self.world.call("%core.bit2.and_", self.world.nat_lit(0), self._pair(word, 63))


def _pack(dfa: Dfa, byte: int) -> int:
    word = 0
    for number, state in enumerate(dfa):
        starts = (6 * target for target, members in state.edges.items() if members >> byte & 1)
        word |= next(starts, 62 + state.accepts) << 6 * number
    return word


class _Table(_Function):
    """A row for each state, and a column for each class of bytes. A cell says where the next row starts.

    Where the match stops, the cell points past the table: right to its end for a failure, and further for a success.
    """

    def build(self, dfa: Dfa) -> Lam:
        world, (columns, cells) = self.world, _tabulate(dfa)
        loop = self.block("step", self.token, self.i64, self.i32)
        mem, position, row = world.parts(loop.var)
        mem, byte = self.load(mem, self.text, self.i8, position)
        mem, column = self.look_up(mem, columns, self.i32, byte)
        mem, cell = self.look_up(mem, cells, self.i32, self.add(row, column))
        advance = self.jump(loop, mem, self.add(position, 1), cell)
        stop = self.jump(self.done, mem, self.test("ne", cell, len(cells)), position)
        world.define(loop, self.branch(self.test("ul", cell, len(cells)), advance, stop))
        return world.define(self.function, self.jump(loop, self.mem, self.start, world.lit(self.i32, 0)))


def _tabulate(dfa: Dfa) -> tuple[list[int], list[int]]:
    """The column of each byte, and the cells. The first column is NUL's."""
    sets = {members for state in dfa for members in state.edges.values()}
    classes = [1, *sorted(byte_sets.classes(sets))]
    covered = {members: [column for column, alike in enumerate(classes) if alike & members] for members in sets}
    width, cells = len(classes), []
    for state in dfa:
        row = [len(dfa) * width + state.accepts] * width
        for target, members in state.edges.items():
            for column in covered[members]:
                row[column] = target * width
        cells += row
    return [next(column for column, alike in enumerate(classes) if alike >> byte & 1) for byte in range(256)], cells
