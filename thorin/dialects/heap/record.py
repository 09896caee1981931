"""The layout of a record: all that a reference points to.

    fixed:  | count: 32, unused: 16, shape: 16 | fields, by falling alignment |
    block:  | count: 32, unused: 16, shape: 16 | length: 64 | elements |

The number of its shape tells how large a record is, and where it has references. `runtime.ll` shares this layout.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from thorin.dialects.base import Layout
from thorin.dialects.base.layout import runtime_layout, struct_layout
from thorin.ir.nodes import Arr, Def

HEADER = Layout(8, 8)
LENGTH, ELEMENTS = 8, 16  # the offsets in a block
SHAPE_SHIFT = 48  # an address fits below it
UNCOUNTED = 0  # the count of a record that is never freed: it is constant, on the stack, or pinned


class RecordLayout(NamedTuple):
    size: int
    offsets: list[int]  # for each field


def record_layout(fields: Sequence[Def]) -> RecordLayout:
    layouts = [runtime_layout(field) for field in fields]
    order = sorted(range(len(fields)), key=lambda i: -layouts[i].align)
    whole, offsets = struct_layout([HEADER, *(layouts[i] for i in order)])
    placed = dict(zip(order, offsets[1:], strict=True))
    return RecordLayout(whole.size, [placed[i] for i in range(len(fields))])


def element_of(type: Def) -> Def:
    """What memory of this type is a row of."""
    while isinstance(type, Arr):
        type = type.body
    return type
