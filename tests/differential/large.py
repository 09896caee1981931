"""Arrays and structs that are too large for registers, and functions with very many parameters or captures."""

from differential.shapes import (
    INT,
    OTHER_NUMBERS,
    Box,
    Function,
    Record,
    Table,
    group,
    holds,
    is_large,
    needs_token,
    scalars,
)

MAX_SCALARS = 3000


def watched(size):
    """The positions in a large value that are written and read. Spread over all of them, writes would go unseen."""
    return [0, 1, size // 2, size - 1]


class Large:
    def large_type(self, part, closure):
        element = self.pick([lambda: INT, lambda: self.pick(OTHER_NUMBERS), part, closure, lambda: Box(part())])()
        if self.chance(1, 3):
            kinds = [element if scalars(element) < 50 else INT, INT, self.pick(OTHER_NUMBERS)]
            length = 33 + self.below(16)
            return Record(tuple(kinds[0] if i in watched(length)[1:3] else kinds[i % 3] for i in range(length)))
        limit = MAX_SCALARS // 10 if holds(element, Function | Box) else MAX_SCALARS
        sizes = [size for size in (40, 40, 33, 100, 257, 1000, 3000) if size * scalars(element) <= limit]
        return Table(element, self.pick(sizes or [2]))

    def position(self, block, size):
        """An index into an array, as a literal or at run time."""
        if size <= 32:
            return self.index(block, size)
        places = [f"{position}_{size}" for position in watched(size)]
        return self.pick(places) if self.chance(1, 3) else f"({group(places)}#{self.index(block, 4)})"

    def new_large(self, block, type, depth):
        """An old value with a new element, or one that is made of a few values."""
        self.note("large array" if isinstance(type, Table) else "wide struct")
        self.note("array of 1000 elements or more", isinstance(type, Table) and type.size >= 1000)
        self.note("large value with closures", holds(type, Function))
        self.note("large value with boxes", holds(type, Box))
        known = self.visible(block, type)
        if known:
            return self.inserted(block, type, self.use(known).name, depth)
        if isinstance(type, Record):
            made = {part: self.named(block, part, depth - 1) for part in dict.fromkeys(type.parts)}
            return group([made[part] for part in type.parts])
        element = self.named(block, type.content, depth - 1)
        if type.size <= 40 and self.chance(1, 3):
            other = self.named(block, type.content, 0)
            return group([other if i % 3 else element for i in range(type.size)])
        whole = f"‹{type.size}; {element}›"
        return self.inserted(block, type, whole, 1) if self.chance(1, 2) else whole

    def named(self, block, type, depth):
        text, name = self.value(block, type, depth), self.fresh("x")
        block.lines.append(f".let {name} = {text};")
        return name

    def inserted(self, block, type, whole, depth):
        """`whole` with one new element. That may be an old one with a new element in turn."""
        if isinstance(type, Table):
            index, part = self.position(block, type.size), type.content
        else:
            position = self.pick(watched(len(type.parts)) if len(type.parts) > 32 else range(len(type.parts)))
            index, part = f"{position}_{len(type.parts)}", type.parts[position]
        if isinstance(part, Table | Record) and scalars(part) > 1 and self.chance(1, 2):
            self.note("nested insertion")
            return f".ins ({whole}, {index}, {self.inserted(block, part, f'({whole})#{index}', 0)})"
        return f".ins ({whole}, {index}, {self.value(block, part, depth - 1)})"

    def some_large(self, block):
        known = [v for v in block.variables if is_large(v.type) and (block.mem or not needs_token(v.type))]
        if not known:
            effects = bool(block.mem)
            type = self.large_type(lambda: self.data_type(1, effects, 1), lambda: self.function_type(0))
            self.compounds.append(type)
            known = [block.bind(self.named(block, type, 2), type)]
        return self.use(known)

    def carry(self, block):
        """Hand a large value round a loop or a recursion."""
        self.pick([self.loop, self.recursion])(block, self.some_large(block))

    def update(self, block):
        """Insert into a large value, which is then dead or is looked at again."""
        old, name = self.some_large(block), self.fresh("x")
        block.lines.append(f".let {name} = {self.inserted(block, old.type, old.name, 2)};")
        new = block.bind(name, old.type)
        if self.chance(1, 2):
            self.note("insertion into a value that stays live")
            self.inspect(block, new)
            if block.mem:
                self.print(block)
            self.inspect(block, old)
        else:
            self.note("insertion into a dead value")

    # Crowds

    def crowd(self):
        """The types of more parameters than the registers and a small record hold."""
        kinds = [INT, self.pick(OTHER_NUMBERS)]
        return [kinds[i % 2] for i in range(33 + self.below(24))]

    def gather(self, block):
        """Call a function of very many parameters. It returns a closure that has captured them all."""
        self.note("very many parameters and captures")
        result = self.function_type(0, block)
        params = [*self.crowd(), self.data_type(1, bool(result.mem))]

        def first(outer):
            def use_all(inner):
                inner.start = outer.start
                self.let(inner, INT, self.integer(inner))

            self.new_function(outer, result, use_all)
            outer.variables[-1].used = False

        self.new_function(block, Function(tuple(params), result, result.mem, result.style), first)
        self.call(block, block.variables[-1])
