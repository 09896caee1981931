"""Well-typed higher-order programs that end, print what they compute, and have no undefined behaviour.

Why they end: the calculus is simply typed, recursion counts down, a continuation that leaves its function takes only a
number, and taking a function or a continuation out of a cell uses up the cell's fuel. Why their effects have one order:
each takes the token of the one before.
"""

from functools import cache

from differential.blocks import Block, declaration
from differential.expressions import Expressions, recursive
from differential.shapes import INT, Cell, Cont, Function, M, group, with_return
from hypothesis import strategies as st

HELPERS = {
    "same": ".fun same(T: *)(x: T): T = return x;",
    "at": ".lam at(n: .Nat)(p: %mem.Ptr0 «n; .I32», i: .I32): %mem.Ptr0 .I32 =\n"
    "  %mem.lea (n, ‹n; .I32›, 0) (p, %core.conv.u n i);",
}


@st.composite
def programs(draw, size=10):
    """`size` is about the number of statements."""
    return Generator(lambda n: draw(_below(n)), size).program()


@cache
def _below(n):
    return st.integers(0, n - 1)


class Generator(Expressions):
    def program(self):
        self.helpers = {}
        main = Block(mem="mem", slots=True)
        main.bind("argc", INT)
        while self.budget > 0 and self.chance(15, 16):
            self.statement(main)
        self.call_leftovers(main)
        self.print(main)
        head = f".fun .extern main(mem: {M}, argc: .I32): [{M}, .I32]"
        body = main.close(f"return ({main.mem}, {self.integer(main)})")
        imports = ".plugin core; .plugin math; .plugin io; .plugin affine; .plugin direct;"
        return "\n".join([imports, *self.show.lines, *self.helpers.values(), *declaration(head, body), ""])

    def body(self, block, exit, type, first=None):
        """Statements, and then a jump to `exit`. In direct style there is none, and the body ends in its value."""
        if first:
            first(block)
        while self.budget > 0 and self.chance(1, 2):
            self.statement(block)
        self.call_leftovers(block, keep=type)
        tails = [v for v in block.variables if self.can_call(block, v.type) and v.type.exit == type]
        tails = [v for v in tails if v.type.style != "direct"]
        if exit and tails and self.chance(1, 2):
            return block.close(self.call_text(block, self.use(tails), exit))
        result = group(self.arguments(block, type))
        return block.close(f"{exit} {result}" if exit else result)

    def statement(self, block):
        self.budget -= 1
        options = [self.call, self.call, self.lend, self.recursion]
        if block.mem:
            options = [self.print, *options, self.memory, self.pick([self.divide, self.array])]
            options += [self.memory] * 2 * ("stored" in self.features)
        if not block.direct:
            options += [self.branch, self.pick([self.loop, self.counted_loop])]
            options += [self.catch, self.throw] * ("escapes" in self.features)
            options += [self.checkpoint] * 2 * ("reentry" in self.features and bool(block.mem))
        self.pick(options)(block)

    def call_leftovers(self, block, keep=None):
        """Use the functions and cells that nothing has used yet."""
        position = block.start
        while position < len(block.variables):
            variable, position = block.variables[position], position + 1
            if variable.used or (keep and variable.type in keep.params):
                continue
            if self.can_call(block, variable.type):
                self.call(block, variable)
            elif isinstance(variable.type, Cell) and block.mem:
                self.take(block, variable)

    def helper(self, name):
        self.helpers[name] = HELPERS[name]
        return name

    # Calls

    def join(self, block, type):
        """A name for the rest of `block`, and a function that opens it, given the lines that get there."""
        name = self.fresh("k")
        return name, lambda ending: block.open(f".con {name}{group(self.parameters(block, type))}", ending)

    def join_type(self, block, type=None):
        return Cont((type or self.data_type(),), self.place() if block.mem else None)

    def call_text(self, block, callee, exit):
        type, name, callee.used = callee.type, callee.name, True
        others = [v for v in block.variables if (v.type, v.depth) == (type, callee.depth) and v is not callee]
        if others and self.chance(1, 4):
            name = f"({name}, {self.use(others).name})#{self.index(block)}"
        values = [callee.depth] * bool(callee.depth)
        values += [self.value(block, param) for param in type.params[len(values) :]]
        args = self.arguments(block, type, values)
        if exit is None and type.style == "fn":
            sides = [group(self.show.domain(side), "[]") for side in (type, type.exit)]
            return f"%direct.cps2ds {group(sides)} ({name}) {group(args)}"
        return f"{name} {with_return(type.style, args, exit)}"

    def call(self, block, callee=None):
        known = [variable for variable in block.variables if self.can_call(block, variable.type)]
        if callee is None and known and self.chance(1, 2):
            callee = self.use(known)
        elif callee is None:
            self.new_function(block, self.function_type(2, block))
            callee = block.variables[-1]
        type = callee.type
        if not block.direct and self.chance(1, 8):  # by way of a polymorphic function, so that it becomes a value
            callee.used, name = True, self.fresh("g")
            block.lines.append(f".ret {name} = {self.helper('same')} {self.show(type)} $ {callee.name};")
            callee = block.bind(name, type, callee.depth)
        as_expression = type.style == "fn" and type.mem and "direct" in self.features and self.chance(1, 3)
        if block.direct or type.style == "direct" or as_expression:
            text = self.call_text(block, callee, None)
            block.lines.append(f".let {group(self.parameters(block, type.exit))} = {text};")
            return
        exit, resume = self.join(block, type.exit)
        text, token = self.call_text(block, callee, exit), block.mem
        resume([text])
        if not self.comes_back and self.chance(1, 8):
            block.mem = token  # a stale one

    def lend(self, block):
        """Pass a new function to one that returns a number, so that it has a chance to stay on the stack."""
        given = self.function_type(0, block)
        self.new_function(block, given)
        block.variables[-1].used = False
        self.new_function(block, Function((given,), INT, given.mem, given.style))
        self.call(block, block.variables[-1])

    def recursion(self, block):
        """A group of functions that call each other."""
        type = recursive(self.function_type(1, block))
        names, lines = [self.fresh("r") for _ in range(self.pick([1, 1, 2, 3]))], []
        for position, name in enumerate(names):
            head, inner, exit = self.head(block, name, type)
            depth = inner.variables[inner.start].name
            base = self.body(inner.inner(), exit, type.exit)
            step = inner.inner()
            members = [step.bind(member, type, f"%core.wrap.sub 0 ({depth}, 1I32)") for member in names]
            for member in members:
                member.used = True
            following, test = members[(position + 1) % len(names)], f"(%core.icmp.e ({depth}, 0I32))"
            if exit and self.chance(1, 2):
                again = step.close(self.call_text(step, following, exit))
            else:
                again = self.body(step, exit, type.exit, lambda step, callee=following: self.call(step, callee))
            body = self.select(inner, [again, base], test)
            lines += declaration((".and " if position else "") + head, body, ";" if name == names[-1] else "")
        block.lines += lines
        self.call(block, [block.bind(name, type) for name in names][-1])

    # Control flow

    def select(self, block, arms, index):
        """The lines that run one of the bodies `arms`."""
        if block.direct and not block.mem and self.chance(1, 2):
            return ["({", *[line for arm in arms for line in [*arm, "}, {"]][:-1], f"}})#{index}"]
        names = [self.fresh("a") for _ in arms]
        heads = [f".lam {name}()@(.ff)" if block.direct else f".con {name}()" for name in names]
        declared = [line for head, arm in zip(heads, arms, strict=True) for line in declaration(head, arm)]
        return [*declared, f"{group(names)}#{index} ()"]

    def branch(self, block):
        type, count = self.join_type(block), self.pick([2, 2, 3])
        exit, resume = self.join(block, type)
        index = self.index(block, count)
        if not block.mem or self.chance(1, 3):
            resume(self.select(block, [self.body(block.inner(), exit, type) for _ in range(count)], index))
            return
        names, lines = [self.fresh("a") for _ in range(count)], []
        for name in names:
            arm = block.inner(mem=self.fresh("m"))
            lines += declaration(f".con {name}({arm.mem}: {M})", self.body(arm, exit, type))
        resume([*lines, f"{group(names)}#{index} {block.mem}"])

    def loop(self, block):
        """One or two headers. Two jump to each other, and either may be entered first."""
        type = self.join_type(block)
        exit, resume = self.join(block, type)
        names, lines = [self.fresh("loop") for _ in range(self.pick([1, 1, 2]))], []
        for position, name in enumerate(names):
            header, i = block.inner(), self.fresh("i")
            head = f".con {name}({i}: .I32, {group(self.parameters(header, type))})"
            header.bind(i, INT)
            done = header.inner()
            leave = done.close(f"{exit} {group(self.arguments(done, type))}")
            step, next, following = header.inner(), self.fresh("next"), names[(position + 1) % len(names)]
            domain = group(self.show.domain(type), "[]")
            step.lines.append(f".con {next}(acc: {domain}) = {following} (%core.wrap.sub 0 ({i}, 1I32), acc);")
            body = self.select(header, [self.body(step, next, type, self.call), leave], f"(%core.icmp.e ({i}, 0I32))")
            lines += declaration((".and " if position else "") + head, body, ";" if name == names[-1] else "")
        entry = f"{group(names)}#{self.index(block)}" if len(names) > 1 else names[0]
        resume([*lines, f"{entry} ({1 + self.below(3)}I32, {group(self.arguments(block, type))})"])

    def counted_loop(self, block):
        type = self.join_type(block)
        exit, resume = self.join(block, type)
        inner, name, i, next = block.inner(slots=False), self.fresh("body"), self.fresh("i"), self.fresh("next")
        head = f".con {name}({i}: .I32, {group(self.parameters(inner, type))}, {next}: {self.show(type)})"
        inner.bind(i, INT)
        lines, carried = declaration(head, self.body(inner, next, type, self.call)), self.show.domain(type)
        operands = f"0I32, {1 + self.below(3)}I32, 1I32, {group(self.arguments(block, type))}, {name}, {exit}"
        resume([*lines, f"%affine.For (.i32, {len(carried)}, {group(carried)}) ({operands})"])

    def catch(self, block):
        type = self.handler if block.mem else Cont((INT,), None)
        exit, resume = self.join(block, type)
        inner = block.inner()
        inner.bind(exit, type)
        resume(self.body(inner, exit, type, self.call))

    def throw(self, block):
        targets = [v for v in block.variables if isinstance(v.type, Cont) and (block.mem or not v.type.mem)]
        if not targets:
            return self.catch(block)
        target = self.use(targets)
        return self.maybe_jump(block, target.name, target.type, self.index(block))

    def maybe_jump(self, block, target, type, condition):
        rest, leave = self.fresh("k"), self.fresh("a")
        jump = f".con {leave}() = {target} {group(self.arguments(block, type))};"
        token, block.mem = block.mem or "()", block.mem and self.fresh("m")
        if block.mem:
            jump = jump.replace("()", f"(_: {M})", 1)
        head = f".con {rest}({block.mem}: {M})" if block.mem else f".con {rest}()"
        block.open(head, [jump, f"({rest}, {leave})#{condition} {token}"])

    def checkpoint(self, block):
        """A function stores its return, to be entered again later."""
        type, stored = self.handler, Cell(self.handler)
        cell, name, exit = self.fresh("p"), self.fresh("f"), self.fresh("ret")
        self.effect(block, f"%mem.alloc ([{self.show(type)}, .I8], 0) {block.mem}", cell)
        inner = block.inner(mem=self.fresh("m"), slots=False)
        head = f".con {name}({inner.mem}: {M}, {exit}: {self.show(type)})"
        self.effect(inner, f"%mem.store ({inner.mem}, {cell}, ({exit}, {1 + self.below(2)}I8))")
        inner.bind(cell, stored)
        block.lines += declaration(head, self.body(inner, exit, type))
        after, resume = self.join(block, type)
        resume([f"{name} ({block.mem}, {after})"])
        block.bind(cell, stored)
        self.print(block)

    # Effects

    def print(self, block):
        self.effect(block, f"%io.newline (%io.print.int ({block.mem}, {self.integer(block)}))")

    def divide(self, block):
        name, divisor = self.fresh("x"), f"%core.bit2.or_ 0 (1I32, {self.atom(block)})"
        self.effect(
            block, f"%core.div.{self.pick(['udiv', 'urem'])} ({block.mem}, ({self.integer(block)}, {divisor}))", name
        )
        block.bind(name, INT)

    def array(self, block):
        """A short-lived one, whose size is known only at run time."""
        size, array, name, index = self.fresh("n"), self.fresh("p"), self.fresh("x"), self.atom(block)
        block.lines.append(f".let {size} = %core.nat.add (1, %core.bitcast .Nat {self.index(block, 4)});")
        self.effect(block, f"%mem.alloc («{size}; .I32», 0) {block.mem}", array)
        element = f"{self.helper('at')} {size} ({array}, {index})"
        self.effect(block, f"%mem.load (%mem.store ({block.mem}, {element}, {self.integer(block)}), {element})", name)
        self.effect(block, f"%mem.free ({block.mem}, {array})")
        block.bind(name, INT)

    def memory(self, block):
        cells = [variable for variable in block.variables if isinstance(variable.type, Cell)]
        if not cells or self.chance(1, 4):
            stored = "stored" in self.features and self.chance(3, 4)
            self.new_cell(block, Cell(self.function_type(1) if stored else INT))
            return
        cell = self.pick(cells[::-1])
        if isinstance(cell.type.content, Cont) or self.chance(1, 2):
            self.take(block, cell)
        else:
            value = self.value(block, cell.type.content)
            self.effect(block, f"%mem.store ({block.mem}, {self.field(cell, 0)}, {value})")

    def field(self, cell, position):
        return f"%mem.lea (2, ({self.show(cell.type.content)}, .I8), 0) ({cell.name}, {position}_2)"

    def take(self, block, cell):
        type, name, fuel = cell.type.content, self.fresh("x"), self.fresh("fuel")
        if isinstance(type, Cont) and block.direct:
            return
        spare = self.value(block, type) if isinstance(type, Function) else None
        self.effect(block, f"%mem.load ({block.mem}, {cell.name})", group([name, fuel]))
        if type == INT:
            block.bind(name, INT)
            return
        left = f"(%core.icmp.ne ({fuel}, 0I8))"
        spent = f"%core.wrap.sub 0 ({fuel}, %core.conv.u .i8 {left})"
        self.effect(block, f"%mem.store ({block.mem}, {self.field(cell, 1)}, {spent})")
        if isinstance(type, Cont):
            self.maybe_jump(block, name, type, left)
        else:
            block.lines.append(f".let {block.bind(self.fresh('g'), type).name} = ({spare}, {name})#{left};")
