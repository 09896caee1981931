"""Statements that take immutable data apart."""

from attrs import evolve
from differential.blocks import declaration
from differential.large import watched
from differential.shapes import (
    EMPTY,
    INT,
    Box,
    Number,
    Record,
    Sum,
    Table,
    Tree,
    group,
    is_large,
    members,
    needs_token,
)

IMMUTABLE = Record | Table | Box | Sum | Tree


class Data:
    def let(self, block, type, text):
        block.lines.append(f".let {self.pattern(block, type)} = {text};")

    def some(self, block, kind, new_type):
        """A variable whose type is of `kind`. It is made if there is none."""
        known = [variable for variable in block.variables if isinstance(variable.type, kind)]
        if known:
            return self.use(known)
        type, name = new_type(lambda: self.data_type(1, bool(block.mem), 1)), self.fresh("x")
        block.lines.append(
            f".let {name} = {self.selection(block, type) if isinstance(type, Sum) else self.value(block, type, 3)};"
        )
        block.bind(name, type).used = True
        self.compounds.append(type)
        return block.variables[-1]

    # Matches

    def match(self, block):
        variable = self.some(block, Sum | Tree, self.tree_type if "trees" in self.features else self.sum_type)
        if block.direct or isinstance(variable.type, Box):
            return self.inspect(block, variable)
        type = self.join_type(block)
        if (block.mem or not needs_token(variable.type)) and self.chance(1, 2):
            type = evolve(type, params=(variable.type,))
        exit, resume = self.join(block, type)
        return resume(self.arms(block, variable, lambda arm: self.arm(arm, exit, type)))

    def arm(self, block, exit, type):
        """It may go on to match a part."""
        parts = [variable for variable in block.own if isinstance(variable.type, Sum | Tree)]
        if not parts or self.budget < 0 or self.chance(1, 2):
            return self.body(block, exit, type)
        self.budget -= 1
        self.note("nested match")
        inner = self.arms(block, self.use(parts), lambda arm: self.body(adopting(arm, block), exit, type))
        return block.close(*inner)

    def arms(self, block, variable, body):
        """The lines that branch on a sum. `body` is given a block in which the payload is bound."""
        self.note("match")
        type, names, arms = variable.type, [], []
        by_payload = block.direct or self.chance(1, 4)
        for position, case in enumerate(type.cases):
            arm, name = block.inner(), self.fresh("x")
            payload = _payload(type, variable.name, position) if by_payload else name
            if isinstance(case, Box):
                self.let(arm, case.content, f"%data.unbox {payload}")
            elif case != EMPTY:
                self.let(arm, case, payload)
            names.append(self.fresh("a"))
            arms.append((f".con {names[-1]}({name}: {self.show(case)})", body(arm)))
        if by_payload:
            return self.select(block, [lines for _, lines in arms], f"(%data.case {variable.name})")
        return [*[line for arm in arms for line in declaration(*arm)], f"%data.match {variable.name} {group(names)}"]

    def traverse(self, block):
        """A function that calls itself on the subtrees. If it returns a tree, it is a map, a filter or a rotation."""
        tree = self.some(block, Tree, self.tree_type)
        if needs_token(tree.type) and not block.mem:
            return self.inspect(block, tree)
        type, name = self.function_type(1, block), self.fresh("r")
        result = tree.type if self.chance(2, 3) else type.result
        mem = type.mem or (self.place() if needs_token(tree.type) else None)
        type = evolve(type, params=(tree.type, *type.params), result=result, mem=mem)
        self.note("recursion that rebuilds data" if result == tree.type else "recursion over data")
        head, inner, exit = self.head(block, name, type)
        subject = inner.own[0]
        subject.used = True

        def body(arm):
            children = [variable for variable in arm.own if variable.type == tree.type]
            calls = [arm.bind(name, type, child.name) for child in children]
            for variable in children + calls:
                variable.used = True
            if calls and exit and self.chance(1, 4):
                return self.tail_call(arm, self.pick(calls), exit)
            for call in calls:
                self.call(arm, call)
            return self.arm(arm, exit, type.exit)

        block.lines += declaration(head, self.arms(inner, subject, body))
        tree.used = False
        return self.call(block, block.bind(name, type))

    # Selections

    def inspect(self, block, variable):
        """Bind a number that depends on all the numbers in a value, and one of its closures or cells."""
        variable.used = True
        if digest := self.digest(variable.type, variable.name):
            self.let(block, INT, digest)
        targets = [type for type in _opaque_parts(variable.type) if block.mem or not needs_token(type)]
        if targets:
            target = self.pick(targets)
            self.let(block, target, self.reach(block, variable.type, variable.name, target))

    def digest(self, type, text):
        match type:
            case Number():
                return type.to_int.format(f"({text})")
            case Record(parts):
                return _mix([self.digest(parts[i], _field(type, text, i)) for i in _positions(type)])
            case Table(content, size):
                return _mix([self.digest(content, f"({text})#{i}_{size}") for i in _positions(type)])
            case Box(content):
                return self.digest(content, f"%data.unbox ({text})")
            case Sum():
                return self.digest_cases(type, text)
            case Tree():
                name = f"digest_{self.show(type)}"
                if name not in self.helpers:
                    self.helpers[name] = None
                    body = self.digest_cases(type, "t")
                    del self.helpers[name]  # it has to follow the helpers that it calls
                    self.helpers[name] = f".lam {name}(t: {self.show(type)})@(.ff): .I32 = {body};"
                return f"{name} ({text})"
        return None

    def digest_cases(self, type, text):
        self.note("payload under a selection")
        cases = [self.digest(case, _payload(type, text, i)) or f"{i}I32" for i, case in enumerate(type.cases)]
        return f"{group(cases)}#(%data.case ({text}))"

    def reach(self, block, type, text, target):
        """An expression for a `target` within a value, or for a spare one if its case has none."""
        if type == target:
            return text
        match type:
            case Record(parts):
                position = self.pick([i for i in _positions(type) if target in _opaque_parts(parts[i])])
                return self.reach(block, parts[position], _field(type, text, position), target)
            case Table(content, size):
                return self.reach(block, content, f"({text})#{self.position(block, size)}", target)
            case Box(content):
                return self.reach(block, content, f"%data.unbox ({text})", target)
        cases = list(type.cases)
        if isinstance(type, Tree):  # only its label, so that the path ends
            cases[-1] = Box(Record((type.label, *[EMPTY] * type.degree)))
        options = [
            self.reach(block, case, _payload(type, text, i), target)
            if target in _opaque_parts(case)
            else self.value(block, target, 0)
            for i, case in enumerate(cases)
        ]
        return f"{group(options)}#(%data.case ({text}))"


def adopting(block, outer):
    """`block`, which now has to use the variables of `outer` too."""
    block.start = outer.start
    block.variables = [evolve(v) if v in outer.own else v for v in block.variables]
    return block


def _positions(type):
    """Those that are looked at in an array or a struct."""
    size = type.size if isinstance(type, Table) else len(type.parts)
    if is_large(type):
        return watched(size)
    return (0, size - 1) if isinstance(type, Table) else range(size)


def _opaque_parts(type):
    """The types of the closures and cells in a value."""
    if isinstance(type, IMMUTABLE):
        return [part for member in dict.fromkeys(members(type)) for part in _opaque_parts(member)]
    return [] if isinstance(type, Number) else [type]


def _payload(type, text, case):
    return f"(%data.payload ({text}) {case}_{len(type.cases)})"


def _field(type, text, position):
    return f"({text})#{position}_{len(type.parts)}"


def _mix(digests):
    """Their order matters."""
    text = None
    for digest in filter(None, digests):
        text = f"%core.wrap.sub 0 ({digest}, %core.wrap.mul 0 (3I32, {text}))" if text else digest
    return text
