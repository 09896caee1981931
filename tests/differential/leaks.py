"""Counts the blocks that a run leaves on the heap, in the interpreter and in native code."""

import re
from contextlib import contextmanager
from unittest.mock import patch

from thorin.backends.interpreter.machine import Interpreter

COUNTER = "live.blocks"  # a function that tells how many there are

_COUNTING = f"""
@blocks = internal global i32 0

define i32 @{COUNTER}() {{
  %count = load i32, ptr @blocks
  ret i32 %count
}}

define internal void @blocks.add(i32 %change) {{
  %count = load i32, ptr @blocks
  %new = add i32 %count, %change
  store i32 %new, ptr @blocks
  ret void
}}
"""


def counting(code):
    """LLVM IR that also counts its calls of `malloc` and `calloc` against those of `free`."""
    for functions, change in ("malloc|calloc", 1), ("free", -1):
        call = rf"^.*\bcall\b.*@({functions})\("
        code = re.sub(call, rf"  call void @blocks.add(i32 {change})\n\g<0>", code, flags=re.MULTILINE)
    return code + _COUNTING


@contextmanager
def interpreted_blocks():
    """Yields a function that tells how many of the heap blocks that the interpreter made meanwhile are live."""
    blocks, allocate = [], Interpreter.allocate

    def recording(*args, **options):
        pointer = allocate(*args, **options)
        blocks.append(pointer.block)
        return pointer

    with patch.object(Interpreter, "allocate", recording):
        yield lambda: sum(not (block.on_stack or block.lifetime.over) for block in blocks)
