"""The features of a program, and random types. In each choice the first option is the simplest."""

from itertools import count

from differential.names import INTERNAL
from differential.shapes import (
    EMPTY,
    INT,
    OTHER_NUMBERS,
    PLACES,
    Array,
    Box,
    Cell,
    Cont,
    Function,
    Itself,
    Record,
    Ref,
    Sum,
    Table,
    Tree,
    TypeNames,
    is_inert,
    needs_token,
    order_of,
)

# Each program has some of these, since features that are always on hide each other's bugs (Groce et al., 2012).
FEATURES = ["sums", "trees", "mutable", "aggregates", "stored", "slots", "escapes", "reentry", "selections"]
FEATURES += ["direct", "pure", "places", "wide", "large", "self", "shared", "names"]
NAMED = "f", "r", "loop", "a", "x"  # the stems that an awkward name may stand in for


class Choices:
    """`below(n)` is the source of all choices."""

    def __init__(self, below, size):
        self.below = below
        self.budget = size
        self.features = {feature for feature in FEATURES if self.chance(2, 5)}
        # With knots, a cell may be given a closure that is younger than itself.
        self.knots = "stored" in self.features and self.chance(1, 4)
        self.notes = set()
        self.show = TypeNames()
        self.helpers = {}
        self.taken = []  # of the awkward names
        self.numbers = count()
        self.functions, self.compounds = [], []  # the types so far; using them again lets values meet
        self.handlers = []
        self.handlers += [Cont((payload,), self.place()) for payload in (INT, self.data_type(1, True))]

    def pick(self, options):
        return options[self.below(len(options))] if len(options) > 1 else options[0]

    def chance(self, hits, out_of):
        return self.below(out_of) >= out_of - hits

    def fresh(self, stem):
        if "names" in self.features and stem in NAMED and self.chance(1, 3) and (name := self.awkward_name(INTERNAL)):
            self.note("function with an awkward name", stem in "fr")
            return name
        numbered = (f"{stem}{number}" for number in self.numbers)
        return next(name for name in numbered if name not in INTERNAL)  # `i32` may be taken

    def note(self, what, present=True):
        """Record something that the program has, for its first line."""
        if present:
            self.notes.add(what)

    @property
    def comes_back(self):
        """Whether code may run after its function has returned."""
        handler_escapes = "escapes" in self.features and not is_inert(self.handlers[-1].params[0])
        return self.knots or "reentry" in self.features or handler_escapes

    def place(self):
        return self.pick(PLACES) if "places" in self.features else "first"

    def data_type(self, order, effects, depth=2):
        """`order` bounds the nesting of functions, and `depth` that of data. Without `effects`, it needs no token."""
        if depth and self.features & {"sums", "trees", "mutable", "aggregates", "large"} and self.chance(depth, 4):
            return self.compound_type(order, effects, depth)
        kind = self.below(8)
        if kind >= 5 and order:
            return self.function_type(order - 1)
        if kind == 4 and depth:
            return Record((self.data_type(order, effects, depth - 1), INT))
        if kind == 2 and effects and depth and "slots" in self.features:
            return Cell(INT)
        return self.pick(OTHER_NUMBERS) if kind == 3 else INT

    def compound_type(self, order, effects, depth):
        known = [
            type for type in self.compounds if order_of(type) < max(order, 1) and (effects or not needs_token(type))
        ]
        if known and depth > 1 and self.chance(2, 3):
            return self.pick(known)

        def part():
            return self.data_type(order, effects, depth - 1)

        def closure():
            return self.function_type(order - 1) if order else part()

        makers = {
            "sums": lambda: self.sum_type(part),
            "trees": lambda: self.tree_type(part),
            "mutable": lambda: self.pick([Ref, Array] if effects else [Box])(self.pick([part, closure])()),
            "aggregates": lambda: self.aggregate_type(closure(), part),
            "large": lambda: self.large_type(part, closure),
        }
        self.compounds.append(self.pick([make for name, make in makers.items() if name in self.features])())
        return self.compounds[-1]

    def sum_type(self, part):
        """A box, or a sum of each encoding: nullable, one word, and tagged."""
        match self.below(5):
            case 0:
                return Box(part())
            case 1:
                return Sum(self.pick([(EMPTY, box := Box(part())), (box, EMPTY)]))
            case 2:
                return Sum(tuple(Box(part()) if self.chance(1, 2) else EMPTY for _ in range(3 + self.below(2))))
        return Sum((part(), part(), *[EMPTY] * self.below(2)))

    def tree_type(self, part):
        leaves = (part(), EMPTY) if self.chance(1, 5) else (EMPTY,) * self.pick([1, 1, 1, 2])
        return Tree(part(), self.pick([1, 2]), leaves)

    def aggregate_type(self, closure, part):
        if self.chance(1, 2):
            return Table(closure, self.pick([2, 3, 17, 20]))
        return Record((closure, self.pick([lambda: closure, part])()))

    def content_type(self):
        """For a cell."""
        if "stored" in self.features and self.chance(1, 2):
            return self.function_type(1)
        return self.data_type(1, True)

    def function_type(self, order, block=None):
        """One that `block` can call, if there is a block."""
        known = [type for type in self.functions if (self.can_call(block, type) if block else order_of(type) <= order)]
        if known and self.chance(1, 2):
            return self.pick(known)
        pure = (block and not block.mem) or ("pure" in self.features and self.chance(1, 2))
        direct = (block and block.direct) or ("direct" in self.features and self.chance(1, 2))
        depth = 2 if block else 0
        params = [self.data_type(order, not pure, depth) for _ in range(self.pick([1, 0, 1, 2]))]
        if "wide" in self.features and self.chance(1, 3):
            params += [self.pick([INT, *OTHER_NUMBERS[1:3]])] * (6 + self.below(4))
        if not pure and self.chance(1, 8):
            params.append(Cell(INT))
        for handler in self.handlers if block and not direct else []:
            if self.visible(block, handler) and self.chance(1, 2):
                params.insert(self.below(len(params) + 1), handler)
        result = self.data_type(order, not pure, depth)
        style = "direct" if direct else self.style()
        self.functions.append(Function(tuple(params), result, None if pure else self.place(), style))
        return self.functions[-1]

    def style(self):
        return self.pick(["last", "fn", "first"] if "places" in self.features else ["last", "fn"])

    def can_call(self, block, type):
        if not isinstance(type, Function) or (type.mem and not block.mem):
            return False
        if any(isinstance(param, Cont | Itself) and not self.visible(block, param) for param in type.params):
            return False
        return not block.direct or type.style == "direct" or (type.style == "fn" and bool(type.mem))

    def visible(self, block, type):
        return [variable for variable in block.variables if variable.type == type and not variable.depth]
