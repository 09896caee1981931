"""Effects: printing, division, slots, allocations, `Ref` and `Array`."""

from differential.shapes import COUNTED_DATA, INT, Array, Cell, Cont, Function, Ref, group, has_large, holds

CYCLES = "possible cycle"
MUTABLE = Cell | Ref | Array


class Memory:
    def print(self, block):
        self.effect(block, f"%io.newline (%io.print.int ({block.mem}, {self.integer(block)}))")

    def divide(self, block):
        name, divisor = self.fresh("x"), f"%core.bit2.or_ 0 (1I32, {self.atom(block)})"
        operation = self.pick(["udiv", "urem"])
        self.effect(block, f"%core.div.{operation} ({block.mem}, ({self.integer(block)}, {divisor}))", name)
        block.bind(name, INT)

    # Making cells

    def bind_cell(self, block, name, type):
        cell = block.bind(name, type)
        cell.storable = block.variables[:-1]
        return cell

    def new_mutable(self, block, type):
        first, name, content = self.value(block, type.content, 1), self.fresh("p"), self.show(type.content)
        self.note_content(type.__class__.__name__, type)
        if isinstance(type, Ref):
            self.effect(block, f"%data.ref @{content} ({block.mem}, {first})", name)
        else:
            length = f"%core.wrap.add 0 (2I64, %core.conv.u .i64 {self.index(block, 4)})"
            self.effect(block, f"%data.array @{content} ({block.mem}, {length}, {first})", name)
        return self.bind_cell(block, name, type)

    def new_cell(self, block, type, how=None):
        """`how` is "slot" or "alloc"."""
        how = how or ("slot" if block.slots and self.chance(2, 3) else "alloc")
        return self.allocate(block, type, how)[0]

    def allocate(self, block, type, how):
        """A cell with a value, and the name of its memory. It may be one of a number that is known at run time."""
        first, element = self.value(block, type.content, 1), f"[{self.show(type.content)}, .I8]"
        self.note_content("slot" if how == "slot" else "allocation", type)
        self.note("slot in a loop", how == "slot" and block.looping)
        if self.chance(1, 4):
            self.note(f"{'slot' if how == 'slot' else 'allocation'} of run-time size")
            self.note("slot of run-time size in a loop", how == "slot" and block.looping)
            size, name = self.fresh("n"), self.fresh("p")
            block.lines.append(f".let {size} = %core.nat.add (1, %core.bitcast .Nat {self.index(block, 4)});")
            memory = self.reserve(block, f"«{size}; {element}»", how)
            address = f"%mem.lea ({size}, ‹{size}; {element}›, 0) ({memory}, {self.index(block, size)})"
            block.lines.append(f".let {name} = {address};")
        else:
            name = memory = self.reserve(block, element, how)
        self.effect(block, f"%mem.store ({block.mem}, {name}, ({first}, {1 + self.below(3)}I8))")
        return self.bind_cell(block, name, type), memory

    def reserve(self, block, layout, how):
        name, argument = self.fresh("p"), f"({block.mem}, 0)" if how == "slot" else block.mem
        self.effect(block, f"%mem.{how} ({layout}, 0) {argument}", name)
        return name

    def note_content(self, kind, type):
        self.note(kind)
        self.note("large value in memory", has_large(type))
        self.note(f"{kind} with a closure", holds(type, Function))
        self.note(f"{kind} with data", holds(type.content, COUNTED_DATA))

    def borrow(self, block):
        """An allocation that is freed. Only an inert value leaves its scope, so nothing can still refer to it."""
        cell, memory = self.allocate(block, Cell(self.content_type()), "alloc")
        self.note("freed allocation with references", holds(cell.type.content, COUNTED_DATA | Function))
        inner, type = block.inner(), self.join_type(block, inert=True)
        inner.start -= 1
        block.variables.remove(cell)
        exit, resume = self.join(block, type)
        resume(self.body(inner, exit, type, lambda inner: self.access(inner, cell)))
        self.effect(block, f"%mem.free ({block.mem}, {memory})")

    # Using them

    def memory(self, block):
        cells = [variable for variable in block.variables if isinstance(variable.type, MUTABLE)]
        if cells and self.chance(3, 4):
            return self.access(block, self.pick(cells[::-1]))
        if "mutable" in self.features and self.chance(2, 3):
            return self.access(block, self.new_mutable(block, self.pick([Ref, Array])(self.content_type())))
        return self.access(block, self.new_cell(block, Cell(self.content_type())))

    def access(self, block, cell):
        if isinstance(cell.type.content, Cont) or self.chance(1, 3):
            self.take(block, cell)
        if not isinstance(cell.type.content, Cont) and self.chance(3, 4):
            self.overwrite(block, cell)

    def overwrite(self, block, cell):
        """The new value cannot reach the cell or anything younger, unless the program has knots."""
        content = cell.type.content
        self.note("overwritten reference", holds(content, COUNTED_DATA | Function))
        if self.has_fuel(cell.type) and isinstance(content, Function):
            self.note(CYCLES)
            value = self.value(block, content)
        else:
            with block.sealed(cell.storable):
                value = self.value(block, content)
        cell.used = False
        if isinstance(cell.type, Cell):
            self.effect(block, f"%mem.store ({block.mem}, {self.field(cell, 0)}, {value})")
            return
        place = self.place_in(block, cell)
        replace, swap = ("set", "swap") if isinstance(cell.type, Ref) else ("write", "exchange")
        if self.chance(1, 3):
            self.read(block, cell, f"%data.{swap} ({block.mem}, {place}, {value})")
        else:
            self.effect(block, f"%data.{replace} ({block.mem}, {place}, {value})")

    def take(self, block, cell):
        cell.used = True
        if self.has_fuel(cell.type):
            self.take_with_fuel(block, cell)
        elif isinstance(cell.type, Cell):
            self.read(block, cell, f"%mem.load ({block.mem}, {self.field(cell, 0)})")
        else:
            place = self.place_in(block, cell)
            self.read(block, cell, f"%data.{'get' if isinstance(cell.type, Ref) else 'read'} ({block.mem}, {place})")

    def read(self, block, cell, text):
        name = self.fresh("x")
        self.effect(block, text, name)
        cell.storable.append(block.bind(name, cell.type.content))

    def field(self, cell, position):
        return f"%mem.lea (2, ({self.show(cell.type.content)}, .I8), 0) ({cell.name}, {position}_2)"

    def place_in(self, block, cell):
        if isinstance(cell.type, Ref):
            return cell.name
        if self.chance(3, 4):
            return f"{cell.name}, %core.conv.u .i64 {self.index(block)}"
        length = self.fresh("n")
        self.effect(block, f"%data.length ({block.mem}, {cell.name})", length)
        return f"{cell.name}, %core.wrap.sub 0 ({length}, 1I64)"

    def has_fuel(self, type):
        """Whether what is in a cell may lead back to it."""
        return isinstance(type, Cell) and isinstance(type.content, Cont | Function if self.knots else Cont)

    def take_with_fuel(self, block, cell):
        type, name, fuel = cell.type.content, self.fresh("x"), self.fresh("fuel")
        if isinstance(type, Cont) and block.direct:
            return
        spare = self.value(block, type) if isinstance(type, Function) else None
        self.effect(block, f"%mem.load ({block.mem}, {cell.name})", group([name, fuel]))
        left = f"(%core.icmp.ne ({fuel}, 0I8))"
        spent = f"%core.wrap.sub 0 ({fuel}, %core.conv.u .i8 {left})"
        self.effect(block, f"%mem.store ({block.mem}, {self.field(cell, 1)}, {spent})")
        if isinstance(type, Cont):
            self.maybe_jump(block, name, type, left)
        else:
            block.lines.append(f".let {block.bind(self.fresh('g'), type).name} = ({spare}, {name})#{left};")
