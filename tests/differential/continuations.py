"""Handlers, early exits, and returns that are stored to be entered later."""

from attrs import evolve
from differential.blocks import Variable, declaration
from differential.memory import CYCLES
from differential.shapes import COUNTED_DATA, INT, Cell, Cont, Function, M, group, holds


class Continuations:
    def catch(self, block):
        """The handler is the rest of the block, or has a body of its own, which may throw again."""
        handler = self.pick(self.handlers) if block.mem else Cont((INT,), None)
        self.note("nested handlers", any(isinstance(v.type, Cont) and v.name[0] in "hk" for v in block.variables))
        has_body = self.chance(1, 2)
        type = self.join_type(block, inert=True) if has_body else handler
        exit, resume = self.join(block, type)
        name, lines = exit, []
        if has_body:
            name, handling = self.fresh("h"), block.inner()
            head = f".con {name}{group(self.parameters(handling, handler))}"
            lines = declaration(head, self.body(handling, exit, type, self.throw_again))
        inner = block.inner()
        caught = inner.bind(name, handler)
        resume([*lines, *self.body(inner, exit, type, lambda inner: self.attempt(inner, caught))])

    def attempt(self, block, handler):
        """Call a function that is given the handler, or one that is given a closure that has captured it."""
        if self.chance(1, 3):
            self.note("handler in a closure that is passed down")
            given = Function((INT,), INT, handler.type.mem, self.style())
            self.new_function(block, given, lambda inner: self.throw(inner, handler))
            block.variables[-1].used = False
        else:
            given = handler.type
        type = self.function_type(1, block)
        params = list(type.params)
        params.insert(self.below(len(params) + 1), given)
        type = evolve(type, params=tuple(params), mem=type.mem or handler.type.mem, style=self.style())
        self.functions.append(type)
        self.new_function(block, type, self.call if self.budget > 0 and self.chance(1, 2) else None)
        self.call(block, block.variables[-1])

    def targets(self, block):
        return [v for v in block.variables if isinstance(v.type, Cont) and (block.mem or not v.type.mem)]

    def throw_again(self, block):
        if self.targets(block):
            self.note("handler that throws again")
            self.throw(block)

    def throw(self, block, target=None):
        if not self.targets(block):
            return self.catch(block)
        target = self.use([target] if target else self.targets(block))
        self.note("early exit through a return", target.name.startswith("ret"))
        self.note("throw with a counted payload", holds(target.type.params[0], COUNTED_DATA | Function))
        return self.maybe_jump(block, target.name, target.type, self.index(block))

    def maybe_jump(self, block, target, type, condition):
        """The payload is sealed, since it leaves the frames and scopes in between."""
        rest, leave = self.fresh("k"), self.fresh("a")
        leaving = block.inner(mem=block.mem and self.fresh("m"))
        head = f".con {leave}({leaving.mem}: {M})" if block.mem else f".con {leave}()"
        with leaving.sealed():
            last = f"{target} {group(self.arguments(leaving, type))}"
        token, block.mem = block.mem or "()", block.mem and self.fresh("m")
        ending = [*declaration(head, leaving.close(last)), f"({rest}, {leave})#{condition} {token}"]
        block.open(f".con {rest}({block.mem}: {M})" if block.mem else f".con {rest}()", ending)

    # Stored returns

    def reentry(self, block):
        """It may happen in a new function, whose slot has to last."""
        suspend = self.pick([self.checkpoint, self.coroutine])
        if self.knots or self.chance(1, 2):
            return suspend(block)

        def first(inner):
            self.new_slot_in_cps(inner)
            suspend(inner)

        self.new_function(block, Function((), INT, self.place(), self.style()), first)
        return self.call(block, block.variables[-1])

    def new_slot_in_cps(self, block):
        self.note("slot of a function that is suspended")
        self.access(block, self.new_cell(block, Cell(self.content_type()), "slot"))

    def return_cell(self, block):
        """What is stored there will refer to it. That is a cycle, unless the cell is an allocation."""
        type, how = self.handlers[0], "slot" if block.slots and self.chance(1, 4) else "alloc"
        self.note(CYCLES, how == "slot")
        return self.reserve(block, f"[{self.show(type)}, .I8]", how), type

    def checkpoint(self, block):
        """A function stores its return, to be entered again later."""
        self.note("return that is entered again")
        (cell, type), name, exit = self.return_cell(block), self.fresh("f"), self.fresh("ret")
        inner = block.inner(mem=self.fresh("m"), slots=not self.knots, looping=False)
        head = f".con {name}({inner.mem}: {M}, {exit}: {self.show(type)})"
        self.effect(inner, f"%mem.store ({inner.mem}, {cell}, ({exit}, {1 + self.below(2)}I8))")
        inner.bind(cell, Cell(type)).used = self.chance(3, 4)
        block.lines += declaration(head, self.body(inner, exit, type))
        self.resumable(block, Cell(type), cell, lambda after: [f"{name} ({block.mem}, {after})"])

    def coroutine(self, block):
        """A generator: it is given a function that stores its return and jumps to the rest of the block."""
        self.note("generator")
        cell, type = self.return_cell(block)
        emit = Function((INT,), INT, type.mem, "last")
        producer = Function((emit,), INT, type.mem, "last")

        def first(inner):
            given = inner.own[0]
            if inner.slots and self.chance(2, 3):
                self.new_slot_in_cps(inner)
            for _ in range(1 + self.below(2)):
                self.call(inner, given)

        name = self.new_function(block, producer, first)
        block.variables.pop()  # it runs only once

        def start(after):
            yields, ends = block.inner(), block.inner()
            pause, done, exit = self.fresh("f"), self.fresh("k"), self.fresh("ret")
            pause_head = f".con {pause}{group([*self.parameters(yields, type), f'{exit}: {self.show(type)}'])}"
            self.effect(yields, f"%mem.store ({yields.mem}, {cell}, ({exit}, 1I8))")
            done_head = f".con {done}{group(self.parameters(ends, type))}"
            self.effect(ends, f"%mem.store ({ends.mem}, {self.field(Variable(cell, Cell(type)), 1)}, 0I8)")
            return [
                *declaration(pause_head, yields.close(f"{after} {group(self.arguments(yields, type))}")),
                *declaration(done_head, ends.close(f"{after} {group(self.arguments(ends, type))}")),
                f"{name} {group([*self.arguments(block, producer, [pause]), done])}",
            ]

        self.resumable(block, Cell(type), cell, start)

    def resumable(self, block, type, cell, start):
        """Open the rest of the block, which may take a continuation out of `cell`."""
        after, resume = self.join(block, type.content)
        resume(start(after))
        block.bind(cell, type)
        self.print(block)
