"""Random values and functions."""

from differential.blocks import declaration
from differential.shapes import (
    Array,
    Box,
    Cell,
    Cont,
    Function,
    Itself,
    M,
    Number,
    Record,
    Ref,
    Sum,
    Table,
    Tree,
    group,
    has_large,
    holds,
    is_inert,
    is_large,
    with_return,
    with_token,
)

OPERATIONS = ["wrap.add 0", "wrap.sub 0", "wrap.mul 0", "bit2.xor_ 0"]


class Expressions:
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
        for variable in block.own:
            if isinstance(variable.type, Number) and not variable.used:
                variable.used = True
                text = f"%core.wrap.sub 0 ({variable.type.to_int.format(variable.name)}, {text})"
        return text

    def index(self, block, size=2):
        return f"(%core.conv.u {size} ({self.atom(block)}))"

    def value(self, block, type, depth=2):
        """An expression. What it needs is declared in `block`. `depth` bounds its nesting."""
        if isinstance(type, Number):
            return type.from_int.format(self.integer(block))
        known = self.visible(block, type)
        if isinstance(type, Cont | Itself) or (known and depth <= 0):
            return self.use(known).name
        if (
            depth > 1
            and holds(type, Function | Box | Tree)
            and self.chance(2 if "selections" in self.features else 1, 8)
        ):
            return self.selection(block, type)
        if known and not self.rebuilds(block, type):
            return self.use(known).name
        return self.new_value(block, type, depth)

    def rebuilds(self, block, type):
        """Whether to make a new value, though there is one. The unused parts of a tree are put together again."""
        if isinstance(type, Tree):
            unused = [v.type for v in block.own if not v.used and v.type in (type, type.label)]
            return len(unused) > 1 or self.chance(1, 3)
        if isinstance(type, Table) or is_large(type):
            return self.chance(1, 2)
        return self.budget > 0 and self.chance(1, 3)

    def selection(self, block, type):
        fresh = "selections" in self.features and (self.budget > 0 or is_inert(type))
        make = self.new_value if fresh else self.value
        options = [make(block, type, 1) for _ in range(self.pick([2, 2, 3]))]
        self.note("selection among fresh closures", fresh and isinstance(type, Function))
        self.note("selection among fresh boxes", fresh and holds(type, Box | Tree))
        return f"{group(options)}#{self.index(block, len(options))}"

    def new_value(self, block, type, depth):
        match type:
            case Record() | Table() if is_large(type):
                return self.new_large(block, type, depth)
            case Record(parts):
                return group([self.value(block, part, depth - 1) for part in parts])
            case Table():
                return self.new_table(block, type, depth)
            case Box(content):
                return f"%data.box @{self.show(content)} ({self.value(block, content, depth)})"
            case Sum() | Tree():
                return self.new_sum(block, type, depth)
            case Ref() | Array():
                return self.new_mutable(block, type).name
            case Cell():
                return self.new_cell(block, type).name
        return self.new_function(block, type)

    def new_table(self, block, type, depth):
        known, element = self.visible(block, type), self.value(block, type.content, depth - 1)
        self.note("array of over 16 closures", type.size > 16 and holds(type, Function))
        if not known and self.chance(1, 3):
            return f"‹{type.size}; {element}›"
        if not known and type.size < 4:
            return group([element, *[self.value(block, type.content, 0) for _ in range(type.size - 1)]])
        table = self.use(known).name if known else f"‹{type.size}; {self.value(block, type.content, 0)}›"
        self.note("insertion of a closure", holds(type, Function))
        return f".ins ({table}, {self.index(block, type.size)}, {element})"

    def new_sum(self, block, type, depth):
        self.note(encoding_of(type))
        self.note("large value in a sum or a box", has_large(type))
        self.note("closure in data", holds(type, Function))
        if isinstance(type, Sum):
            case = self.below(len(type.cases))
        elif depth > 0 and self.chance(7, 8):
            case = len(type.leaves)
        else:
            case = self.below(len(type.leaves))
        payload = self.value(block, type.cases[case], depth)
        return f"%data.inject {self.show.cases(type)} {case}_{len(type.cases)} ({payload})"

    def effect(self, block, text, result=None):
        block.mem = self.fresh("m")
        block.lines.append(f".let {group([block.mem, result]) if result else block.mem} = {text};")

    # Functions

    def parameters(self, block, type):
        """Bind the parameters of a continuation or function in `block`, and return their patterns."""
        self.note("large parameter", any(map(is_large, type.params)))
        patterns = [self.pattern(block, param) for param in type.params]
        block.mem = self.fresh("m") if type.mem else block.mem
        return with_token(type.mem, (f"{block.mem}: {M}", f"_: {M}"), patterns)

    def pattern(self, block, type):
        if isinstance(type, Record) and type.parts and not is_large(type) and (is_inert(type) or self.chance(1, 2)):
            return group([self.pattern(block, part) for part in type.parts])
        return f"{block.bind(self.fresh('x'), type).name}: {self.show(type)}"

    def arguments(self, block, type, values=None):
        values = values or [self.value(block, param) for param in type.params]
        return with_token(type.mem, (block.mem, block.mem), values)

    def head(self, block, name, type):
        """The start of a function's declaration, the block of its body, and the name of its return."""
        direct = type.style == "direct"
        slots = is_inert(type.result) and not (direct or self.knots)
        inner, exit = block.inner(mem=None, direct=direct, slots=slots, looping=False), self.fresh("ret")
        domain = with_return(type.style, self.parameters(inner, type), f"{exit}: {self.show(type.exit)}")
        if direct:
            return f".lam {name}{domain}@(.ff): {group(self.show.domain(type.exit), '[]')}", inner, None
        if "escapes" in self.features and is_inert(type.result):
            inner.bind(exit, type.exit).used = True
        return f".con {name}{domain}", inner, exit

    def new_function(self, block, type, first=None):
        name = self.fresh("f")
        head, inner, exit = self.head(block, name, type)
        block.lines += declaration(head, self.body(inner, exit, type.exit, first))
        block.bind(name, type).used = True
        return name


def encoding_of(type):
    if isinstance(type, Tree):
        return "list" if type.degree == 1 else "tree"
    if not all(isinstance(case, Box) or case == Record(()) for case in type.cases):
        return "sum with a tag"
    return "sum of an empty case and a box" if len(type.cases) == 2 else "sum of empty cases and boxes"
