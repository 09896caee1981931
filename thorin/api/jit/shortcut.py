"""A quick way into functions whose parameters are numbers and arrays, and whose result is at most one number.

Interpreting the types takes twenty times as long as the call itself, so the checks of a signature are written out as
one Python function. It accepts or it passes on: all that is unusual, and so every error, is left to the general way.
That also judges each combination of sizes, shapes and dtypes, the first time that it comes.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping, Sequence, Sized
from typing import Any, NamedTuple

from thorin.api.jit.values import holds_pointer
from thorin.backends.c.types import Float, Function, Int, Pointer, Type, bare, dimensions, is_empty, is_sized, layout
from thorin.ir.nodes import Def
from thorin.ir.walk import nodes

_REMEMBERED = 256  # combinations
_UNSIGNED = {1: ctypes.c_uint8, 2: ctypes.c_uint16, 4: ctypes.c_uint32, 8: ctypes.c_uint64}
_SIGNED = {4: ctypes.c_int32, 8: ctypes.c_int64}
_FLOATS = {4: ctypes.c_float, 8: ctypes.c_double}

_TEMPLATE = """
def shortcut({params}):
    try:
        is_plain = {conditions}
        is_known = is_plain and {is_known}
    except (AttributeError, BufferError, TypeError, ValueError):  # not a writable, contiguous NumPy array
        is_plain = is_known = False
    if is_known:
        return {answer}
    result = general({params})
    if is_plain:
        remember(({key}))
    return result
"""


class Extension(NamedTuple):
    """Python source to weave in. It can mention the arguments `x0`, `x1`, ..., an array's `x1_address`, and `scope`."""

    conditions: Sequence[str] = ()
    arguments: Sequence[str] = ()  # the last ones, which the caller then does not give
    answer: str = "{result}"
    scope: Mapping[str, Any] = {}


def shortcut(
    function: Function, address: int, general: Callable[..., Any], obstacles: Sized, extension: Extension
) -> Callable[..., Any]:
    """Does what `general` does. While there are `obstacles`, it leaves every call to that."""
    members = [member._replace(type=bare(member.type)) for member in function.params.present]
    result = bare(function.result)
    types = [ctypes.c_void_p if _is_array(member.type) else _number(member.type) for member in members]
    if None in types or not (is_empty(result) or _number(result)):
        return general
    sizes = set(nodes([count for member in members for count in _counts(member.type)]))
    params, conditions, arguments, key = [], ["not obstacles"], [], list[str]()
    for position, (_, type, var) in enumerate(members[: len(members) - len(extension.arguments)]):
        params.append(x := f"x{position}")
        arguments.append(f"{x}_address" if isinstance(type, Pointer) else x)
        conditions.append(_condition(type, x))
        if isinstance(type, Pointer):
            key += f"{x}.dtype", f"{x}.shape"
        elif var in sizes or _counts(type):
            key.append(x)
    known: set[object] = set()

    def remember(combination: object) -> None:
        if len(known) >= _REMEMBERED:
            known.clear()
        known.add(combination)

    source = _TEMPLATE.format(
        params=", ".join(params),
        conditions=" and ".join([*conditions, *extension.conditions]),
        is_known=f"({', '.join(key)}) in known" if key else "True",
        answer=extension.answer.format(result=f"direct({', '.join([*arguments, *extension.arguments])})"),
        key=", ".join(key),
    )
    scope: dict[str, Any] = {
        "direct": ctypes.CFUNCTYPE(_number(result), *types)(address),
        "general": general,
        "obstacles": obstacles,
        "known": known,
        "remember": remember,
        "addressof": ctypes.addressof,
        "start_of": ctypes.c_char.from_buffer,
        **extension.scope,
    }
    exec(compile(source, "<thorin shortcut>", "exec"), scope)
    written: Callable[..., Any] = scope.pop("shortcut")  # or a cycle would keep the code alive
    return written


def _condition(type: Type, x: str) -> str:
    match type:
        case Pointer(target) if target is not None:
            return f"({x}_address := addressof(start_of({x}))) % {layout(dimensions(target)[1]).align} == 0"
        case Int(size, bound):
            patterns = 1 << 8 * size
            low = -patterns // 2 if bound is None else 0
            return f"isinstance({x}, int) and {low} <= {x} < {bound if isinstance(bound, int) else patterns}"
    return f"(isinstance({x}, float) or isinstance({x}, int) and abs({x}) < {1 << 64})"


def _number(type: Type) -> Any:
    """The class in ctypes, if it has one."""
    match type:
        case Int(size, bound, signed):
            return ctypes.c_bool if bound == 2 else (_SIGNED if signed else _UNSIGNED)[size]
        case Float(size):
            return _FLOATS.get(size)
    return None


def _is_array(type: Type) -> bool:
    if not isinstance(type, Pointer) or type.target is None:
        return False
    element = dimensions(type.target)[1]
    return is_sized(element) and not is_empty(element) and not holds_pointer(element)


def _counts(type: Type) -> list[Def]:
    """The bounds and lengths that depend on other arguments."""
    if isinstance(type, Pointer) and type.target is not None:
        return [length for length in dimensions(type.target)[0] if isinstance(length, Def)]
    return [type.bound] if isinstance(type, Int) and isinstance(type.bound, Def) else []
