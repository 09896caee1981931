"""A small program to analyze and to edit."""

import thorin

PROGRAM = """
.let M = %mem.M;
.lam add(a b: .I32): .I32 = %core.wrap.add 0 (a, b);
.con apply(mem: M, step: .Cn [M, .I32, .Cn [M, .I32]], x: .I32, k: .Cn [M, .I32]) = step (mem, x, k);
.con sum(mem: M, n unused: .I32, k: .Cn [M, .I32]) =
    .con more(mem: M) = sum (mem, add (n, -1I32), unused, .cn (mem: M, s: .I32) = k (mem, add (s, n)));
    (more, .cn mem: M = k (mem, 0I32))#(%core.icmp.e (n, 0I32)) mem;
.con .extern f(mem: M, x: .I32, return: .Cn [M, .I32]) =
    .let twice = add (x, x);
    .con shift(mem: M, y: .I32, k: .Cn [M, .I32]) = k (%io.print.int (mem, y), add (y, twice));
    .con loop(mem: M, i total: .I32) =
        .con next(mem: M, y: .I32) = loop (mem, add (i, 1I32), y);
        .con body(mem: M) = apply (mem, shift, add (total, %core.wrap.mul 0 (x, x)), next);
        .con done(mem: M) = sum (mem, total, 7I32, return);
        (done, body)#(%core.icmp.ul (i, 2I32)) mem;
    loop (mem, 0I32, 0I32);
"""


def named(world):
    """The lambdas and other nodes that have names, as attributes."""
    found = {node.name: node for node in reversed(thorin.nodes(world.exports.values())) if node.name}
    return type("Named", (), found)
