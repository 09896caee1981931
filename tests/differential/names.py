"""Names that mean something to LLVM, to C, to the run-time library or to the printer."""

from differential.shapes import INT, Function

INTERNAL = """const define declare entry start ptr i32 undef null lambda arm k_1 v1 v.1 cell.1 c.0 _0 heap main
malloc free printf putchar abort memcpy memmove pow llvm.trap llvm.umin.i64 thorin.dup
thorin.free thorin.main""".split()
EXPORTED = "abs ffs toupper isdigit strlen sqrt define internal const.1 v.2".split()


class Names:
    def awkward_name(self, names):
        """One that the program does not have yet, if there is one."""
        left = [name for name in names if name not in self.taken]
        if not left:
            return None
        self.taken.append(self.pick(left))
        return self.taken[-1]

    def export(self, block):
        """Call an export that has the name of a built-in function, and another meaning."""
        if name := self.awkward_name(EXPORTED):
            self.note("export with an awkward name")
            body = f"%core.wrap.sub 0 ({self.below(10)}I32, x)"
            self.helpers[name] = f".lam .extern {name}(x: .I32)@(.ff): .I32 = {body};"
            self.call(block, block.bind(name, Function((INT,), INT, None, "direct")))
