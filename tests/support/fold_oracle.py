"""The oracle for folds: native code whose operands arrive at run time, so that nothing can have been folded."""

import ctypes
import math

from differential import native

import thorin
from thorin.ir.nodes import Lit, Tuple

WORD = 1 << 64


class Native:
    """Compiles expressions over the Nats `a`, `b` and `n`. Each must give a Nat."""

    def __init__(self, expressions):
        names = {text: f"f{number}" for number, text in enumerate(dict.fromkeys(expressions))}
        lines = [
            f".fun .extern {name}(m: %mem.M, a b n: .Nat): .Nat = return ({text});" for text, name in names.items()
        ]
        module = thorin.parse("\n".join([".plugin core; .plugin math;", *lines]))
        library = native.load(module.world, module.to_llvm(0), 0, list(names.values()))
        prototype = ctypes.CFUNCTYPE(*[ctypes.c_uint64] * 4)
        self._functions = {text: prototype(library.addresses[name]) for text, name in names.items()}
        for function in self._functions.values():
            function.library = library  # keeps the code in memory

    def __getitem__(self, text):
        return self._functions[text]


def new_world():
    return thorin.Module().world


def folded(node):
    """The bits of a literal, or of one that comes after a token. None if the node did not fold."""
    node = node.ops[1] if isinstance(node, Tuple) else node
    return node.value if isinstance(node, Lit) else None


def integers(size):
    """Every value of a small type, and the edges of a large one."""
    count = size or WORD
    if count <= 17:
        return list(range(count))
    bits = (count - 1).bit_length()
    top = 1 << bits - 1
    edges = [0, 1, 2, 3, bits - 1, bits, math.isqrt(count) + 1, top - 1, top, top + 1, count // 3, count - 2, count - 1]
    return sorted({value % count for value in edges})


def subtags(world, tag):
    """The full name of each operation of a family, without aliases."""
    world.annex(f"%{tag[1:].partition('.')[0]}.abs")
    return sorted({node.name for name, node in world.annexes.items() if name.startswith(tag + ".")})
