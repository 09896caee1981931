"""Pure calls in direct style whose results several selections or arms use."""

from differential.shapes import INT, Function, Number

PURE = Function((INT,), INT, None, "direct")


class Sharing:
    def share(self, block):
        if self.chance(1, 2):
            self.note("recursive call that selections share")
            return self.recursive_group(block, PURE, use=self.share_call)
        self.new_function(block, PURE)
        return self.share_call(block, block.variables[-1])

    def share_call(self, block, callee):
        """No use of the result is sure to happen."""
        self.call(block, callee)
        result = block.variables.pop()
        assert isinstance(result.type, Number)
        for _ in range(1 + self.below(2)):
            self.note("pure call under selections")
            self.let(block, INT, self.selected(block, result.name, 2))
        if not block.direct and self.chance(1, 2):
            self.note("pure call under branches")
            for _ in range(1 + self.below(2)):
                self.branch(block, lambda arm: self.let(arm, INT, self.selected(arm, result.name, self.below(2))))

    def selected(self, block, name, depth):
        if not depth:
            return f"%core.wrap.mul 0 ({name}, {self.atom(block)})"
        options = [self.selected(block, name, self.below(depth)), self.atom(block)]
        return f"({', '.join(options[:: self.pick([1, -1])])})#{self.index(block)}"
