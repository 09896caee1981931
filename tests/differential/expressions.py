"""Random types, values and functions. In each choice the first option is the simplest, so that programs shrink."""

from itertools import count

from differential.blocks import Block, declaration
from differential.shapes import (
    DEPTH,
    INT,
    OTHER_NUMBERS,
    PLACES,
    Cell,
    Cont,
    Function,
    M,
    Number,
    Pair,
    TypeNames,
    group,
    is_first_order,
    with_return,
    with_token,
)

# Each program has some of these, since features that are always on hide each other's bugs (Groce et al., 2012).
FEATURES = ["stored", "reentry", "escapes", "direct", "pure", "places", "wide"]
OPERATIONS = ["wrap.add 0", "wrap.sub 0", "wrap.mul 0", "bit2.xor_ 0"]


class Expressions:
    """`below(n)` is the source of all choices. A subclass supplies `body`."""

    def __init__(self, below, size):
        self.below = below
        self.budget = size
        self.features = {feature for feature in FEATURES if self.chance(2, 5)}
        self.show = TypeNames()
        self.numbers = count()
        self.functions = []  # the types so far; using them again lets values meet
        self.handler = Cont((INT,), self.place())

    def pick(self, options):
        return options[self.below(len(options))] if len(options) > 1 else options[0]

    def chance(self, hits, out_of):
        return self.below(out_of) >= out_of - hits

    def fresh(self, stem):
        return f"{stem}{next(self.numbers)}"

    @property
    def comes_back(self):
        """Whether code may run after its function has returned."""
        return bool(self.features & {"stored", "reentry"})

    # Types

    def place(self):
        return self.pick(PLACES) if "places" in self.features else "first"

    def data_type(self, order=1):
        kind = self.below(8)
        if kind >= 5 and order:
            return self.function_type(order - 1)
        if kind == 4:
            return Pair(self.data_type(order), INT)
        return self.pick(OTHER_NUMBERS) if kind == 3 else INT

    def function_type(self, order, block=None):
        """One that `block` can call, if there is a block."""
        known = [type for type in self.functions if (self.can_call(block, type) if block else order_of(type) <= order)]
        if known and self.chance(1, 2):
            return self.pick(known)
        pure = (block and not block.mem) or ("pure" in self.features and self.chance(1, 2))
        direct = (block and block.direct) or ("direct" in self.features and self.chance(1, 2))
        params = [self.data_type(order) for _ in range(self.pick([1, 0, 1, 2]))]
        if "wide" in self.features and self.chance(1, 3):
            params += [self.pick([INT, *OTHER_NUMBERS[1:3]])] * (6 + self.below(4))
        if not pure and self.chance(1, 6):
            params.append(Cell(INT))
        if not direct and block and self.visible(block, self.handler) and self.chance(1, 2):
            params.append(self.handler)
        style = (
            "direct" if direct else self.pick(["last", "fn", "first"] if "places" in self.features else ["last", "fn"])
        )
        self.functions.append(Function(tuple(params), self.data_type(order), None if pure else self.place(), style))
        return self.functions[-1]

    def can_call(self, block, type):
        if not isinstance(type, Function) or (type.mem and not block.mem):
            return False
        if self.handler in type.params and not self.visible(block, self.handler):
            return False
        return not block.direct or type.style == "direct" or (type.style == "fn" and bool(type.mem))

    # Values

    def visible(self, block, type):
        return [variable for variable in block.variables if variable.type == type and not variable.depth]

    def use(self, variables):
        """One of `variables`, by preference a new one."""
        variable = self.pick([v for v in variables[::-1] if not v.used] or variables[::-1])
        variable.used = True
        return variable

    def atom(self, block):
        numbers = [variable for variable in block.variables if isinstance(variable.type, Number)]
        if not numbers or self.chance(1, 8):
            return f"{self.below(10)}I32"
        variable = self.use(numbers)
        return variable.type.to_int.format(variable.name)

    def integer(self, block):
        """It depends on all of the block's numbers that nothing has used yet, so no result goes unseen."""
        text = self.atom(block)
        if self.chance(1, 2):
            text = f"%core.{self.pick(OPERATIONS)} ({text}, {self.atom(block)})"
        for variable in block.variables[block.start :]:
            if isinstance(variable.type, Number) and not variable.used:
                variable.used = True
                text = f"%core.wrap.sub 0 ({variable.type.to_int.format(variable.name)}, {text})"
        return text

    def index(self, block, size=2):
        return f"(%core.conv.u {size} ({self.atom(block)}))"

    def value(self, block, type):
        """An expression. What it needs is declared in `block`."""
        if isinstance(type, Number):
            return type.from_int.format(self.integer(block))
        if isinstance(type, Pair):
            return group([self.value(block, type.first), self.value(block, type.second)])
        known = self.visible(block, type)
        if known and isinstance(type, Function) and self.budget > 0 and self.chance(1, 4):
            return f"({self.use(known).name}, {self.value(block, type)})#{self.index(block)}"
        if known and (isinstance(type, Cont) or self.budget <= 0 or self.chance(2, 3)):
            return self.use(known).name
        return self.new_cell(block, type) if isinstance(type, Cell) else self.new_function(block, type)

    def new_cell(self, block, type):
        first = self.value(block, type.content)
        name, layout = self.fresh("p"), f"([{self.show(type.content)}, .I8], 0)"
        on_stack = block.slots and self.chance(2, 3)
        self.effect(
            block, f"%mem.slot {layout} ({block.mem}, 0)" if on_stack else f"%mem.alloc {layout} {block.mem}", name
        )
        self.effect(block, f"%mem.store ({block.mem}, {name}, ({first}, {1 + self.below(3)}I8))")
        return block.bind(name, type).name

    def effect(self, block, text, result=None):
        block.mem = self.fresh("m")
        block.lines.append(f".let {group([block.mem, result]) if result else block.mem} = {text};")

    # Functions

    def parameters(self, block, type):
        """Bind the parameters of a continuation or function in `block`, and return their patterns."""
        patterns = [self.pattern(block, param) for param in type.params]
        block.mem = self.fresh("m") if type.mem else block.mem
        return with_token(type.mem, (f"{block.mem}: {M}", f"_: {M}"), patterns)

    def pattern(self, block, type):
        if isinstance(type, Pair):
            return group([self.pattern(block, type.first), self.pattern(block, type.second)])
        return f"{block.bind(self.fresh('x'), type).name}: {self.show(type)}"

    def arguments(self, block, type, values=None):
        values = values or [self.value(block, param) for param in type.params]
        return with_token(type.mem, (block.mem, block.mem), values)

    def head(self, block, name, type):
        """The start of a function's declaration, the block of its body, and the name of its return."""
        direct = type.style == "direct"
        slots = is_first_order(type.result) and not (direct or self.comes_back)
        inner, exit = block.inner(mem=None, direct=direct, slots=slots), self.fresh("ret")
        domain = with_return(type.style, self.parameters(inner, type), f"{exit}: {self.show(type.exit)}")
        if direct:
            return f".lam {name}{domain}@(.ff): {group(self.show.domain(type.exit), '[]')}", inner, None
        if "escapes" in self.features and type.result == INT:
            inner.bind(exit, type.exit)
        return f".con {name}{domain}", inner, exit

    def new_function(self, block: Block, type):
        name = self.fresh("f")
        head, inner, exit = self.head(block, name, type)
        block.lines += declaration(head, self.body(inner, exit, type.exit))
        block.bind(name, type).used = True
        return name


def order_of(type):
    match type:
        case Pair(first, _):
            return order_of(first)
        case Function(params, result):
            return max(order_of(part) + isinstance(part, Function | Pair | Cont) for part in (*params, result))
    return 0


def recursive(type):
    return Function((DEPTH, *type.params), type.result, type.mem, type.style)
