"""Branches and loops."""

from attrs import evolve
from differential.blocks import declaration
from differential.shapes import INT, Cell, Cont, M, group, has_closure_aggregate, has_large, is_inert


class Control:
    def join(self, block, type):
        """A name for the rest of `block`, and a function that opens it, given the lines that get there."""
        name = self.fresh("k")
        return name, lambda ending: block.open(f".con {name}{group(self.parameters(block, type))}", ending)

    def join_type(self, block, inert=False):
        type = self.data_type(1, bool(block.mem))
        return Cont((INT if inert and not is_inert(type) else type,), self.place() if block.mem else None)

    def select(self, block, arms, index):
        """The lines that run one of the bodies `arms`."""
        if block.direct and not block.mem and self.chance(1, 2):
            return ["({", *[line for arm in arms for line in [*arm, "}, {"]][:-1], f"}})#{index}"]
        names = [self.fresh("a") for _ in arms]
        heads = [f".lam {name}()@(.ff)" if block.direct else f".con {name}()" for name in names]
        declared = [line for head, arm in zip(heads, arms, strict=True) for line in declaration(head, arm)]
        return [*declared, f"{group(names)}#{index} ()"]

    def branch(self, block, first=None):
        """The first arm starts with `first`."""
        type, count = self.join_type(block), self.pick([2, 2, 3])
        exit, resume = self.join(block, type)
        index, starts = self.index(block, count), [first, *[None] * (count - 1)]
        if not block.mem or self.chance(1, 3):
            resume(self.select(block, [self.body(block.inner(), exit, type, start) for start in starts], index))
            return
        names, lines = [self.fresh("a") for _ in range(count)], []
        for name, start in zip(names, starts, strict=True):
            arm = block.inner(mem=self.fresh("m"))
            lines += declaration(f".con {name}({arm.mem}: {M})", self.body(arm, exit, type, start))
        resume([*lines, f"{group(names)}#{index} {block.mem}"])

    def loop(self, block, given=None):
        """One or two headers. Two jump to each other, and either may be entered first. It may carry a `given` value."""
        type = self.join_type(block)
        type = evolve(type, params=(*type.params, given.type)) if given else type
        self.note("aggregate of closures in a loop", has_closure_aggregate(type))
        self.note("large loop variable", any(map(has_large, type.params)))
        exit, resume = self.join(block, type)
        names, lines = [self.fresh("loop") for _ in range(self.pick([1, 1, 2]))], []
        for position, name in enumerate(names):
            header, i = block.inner(looping=True), self.fresh("i")
            head = f".con {name}({i}: .I32, {group(self.parameters(header, type))})"
            header.bind(i, INT)
            done = header.inner()
            leave = done.close(f"{exit} {group(self.arguments(done, type))}")
            step, next, following = header.inner(), self.fresh("next"), names[(position + 1) % len(names)]
            domain = group(self.show.domain(type), "[]")
            step.lines.append(f".con {next}(acc: {domain}) = {following} (%core.wrap.sub 0 ({i}, 1I32), acc);")
            body = self.select(
                header, [self.body(step, next, type, self.iteration), leave], f"(%core.icmp.e ({i}, 0I32))"
            )
            lines += declaration((".and " if position else "") + head, body, ";" if name == names[-1] else "")
        entry = f"{group(names)}#{self.index(block)}" if len(names) > 1 else names[0]
        resume([*lines, f"{entry} ({1 + self.below(3)}I32, {group(self.arguments(block, type))})"])

    def counted_loop(self, block):
        type = self.join_type(block)
        self.note("aggregate of closures in a loop", has_closure_aggregate(type))
        exit, resume = self.join(block, type)
        inner = block.inner(slots=block.slots and is_inert(type.params[0]), looping=True)  # it is a function
        name, i, next = self.fresh("body"), self.fresh("i"), self.fresh("next")
        head = f".con {name}({i}: .I32, {group(self.parameters(inner, type))}, {next}: {self.show(type)})"
        inner.bind(i, INT)
        lines, carried = declaration(head, self.body(inner, next, type, self.iteration)), self.show.domain(type)
        operands = f"0I32, {1 + self.below(3)}I32, 1I32, {group(self.arguments(block, type))}, {name}, {exit}"
        resume([*lines, f"%affine.For (.i32, {len(carried)}, {group(carried)}) ({operands})"])

    def iteration(self, block):
        """How the body of a loop starts."""
        if block.slots and block.mem and "slots" in self.features:
            cell = self.new_cell(block, Cell(self.content_type()), "slot")
            if self.budget > 0 and self.chance(1, 2):
                self.budget -= 1
                self.note("slot that an inner loop uses")
                return self.pick([self.recursion, self.loop])(block, cell)
        return self.call(block)
