"""Statements that call functions."""

from attrs import evolve
from differential.blocks import declaration
from differential.shapes import DEPTH, INT, Cont, Function, Itself, group, has_closure_aggregate, with_return


class Calls:
    def call_text(self, block, callee, exit):
        type, name, callee.used = callee.type, callee.name, True
        others = [v for v in block.variables if (v.type, v.depth) == (type, callee.depth) and v is not callee]
        if others and self.chance(1, 4):
            name = f"({name}, {self.use(others).name})#{self.index(block)}"
        values = [callee.depth] * bool(callee.depth)
        values += [self.value(block, param) for param in type.params[len(values) :]]
        args = self.arguments(block, type, values)
        self.note("handler that is passed down", any(isinstance(param, Cont) for param in type.params))
        if exit is None and type.style == "fn":
            sides = [group(self.show.domain(side), "[]") for side in (type, type.exit)]
            return f"%direct.cps2ds {group(sides)} ({name}) {group(args)}"
        return f"{name} {with_return(type.style, args, exit)}"

    def tail_call(self, block, callee, exit):
        self.note("aggregate of closures in a tail call", has_closure_aggregate(callee.type))
        return block.close(self.call_text(block, callee, exit))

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
            self.helpers["same"] = ".fun same(T: *)(x: T): T = return x;"
            block.lines.append(f".ret {name} = same {self.show(type)} $ {callee.name};")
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

    def recursion(self, block, given=None):
        """A group of functions that call each other. They may hand on a `given` value."""
        type = self.function_type(1, block)
        if given:
            type = evolve(type, params=(*type.params, given.type), mem=type.mem or self.place())
        self.recursive_group(block, type, self.call)

    def self_application(self, block):
        self.note("self-application")
        self.recursive_group(block, self.function_type(1, block), self.call, by_argument=True)

    def recursive_group(self, block, type, use, by_argument=False):
        """`use` makes a call. With `by_argument`, the functions name none of them, but call one that they are given."""
        type = evolve(type, params=(DEPTH, *type.params))
        itself = Itself(type)
        type = itself.unfolded if by_argument else type
        names, lines = [self.fresh("r") for _ in range(self.pick([1, 1, 2, 3]))], []
        for position, name in enumerate(names):
            head, inner, exit = self.head(block, name, type)
            depth = inner.variables[inner.start].name
            base = self.body(inner.inner(), exit, type.exit)
            step = inner.inner()
            callees = [v.name for v in inner.own if v.type == itself] if by_argument else names
            members = [step.bind(callee, type, f"%core.wrap.sub 0 ({depth}, 1I32)") for callee in callees]
            for member in members:
                member.used = True
            following, test = members[(position + 1) % len(members)], f"(%core.icmp.e ({depth}, 0I32))"
            if exit and self.chance(1, 2):
                again = self.tail_call(step, following, exit)
            else:
                again = self.body(step, exit, type.exit, lambda step, callee=following: use(step, callee))
            body = self.select(inner, [again, base], test)
            lines += declaration((".and " if position else "") + head, body, ";" if name == names[-1] else "")
        block.lines += lines
        for name in names if by_argument else ():
            block.bind(name, itself)
        use(block, [block.bind(name, type) for name in names][-1])
