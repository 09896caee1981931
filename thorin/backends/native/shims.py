"""LLVM IR for what the system's linker would do, and the loader does not."""

from __future__ import annotations

from collections.abc import Callable, Mapping

# glibc keeps these in a static library, around a function that also takes the handle of the caller's library.
# Each has that function, the number of its own parameters, and the number of null pointers that follow them.
STATIC_IN_LIBC = {
    "atexit": ("__cxa_atexit", 1, 2),
    "at_quick_exit": ("__cxa_at_quick_exit", 1, 1),
    "pthread_atfork": ("__register_atfork", 3, 1),
}

_STATIC = """
define i32 @{name}({params}) {{
  %status = call i32 inttoptr (i64 {inner} to ptr)({args})
  ret i32 %status
}}
"""

_FORWARDER = """
@{slot} = protected global i64 {address}

define weak hidden void @{name}(...) "thunk" {{
  %target = load ptr, ptr @{slot}
  musttail call void (...) %target(...)
  ret void
}}
"""


def static_function(name: str, find: Callable[[str], int]) -> str:
    """It calls by address, since the JIT has a `__cxa_atexit` of its own, which never runs the handlers."""
    inner, count, nulls = STATIC_IN_LIBC[name]
    params = [f"ptr %handler{i}" for i in range(count)]
    args = params + ["ptr null"] * nulls
    return _STATIC.format(name=name, inner=find(inner), params=", ".join(params), args=", ".join(args))


def forwarders(addresses: Mapping[str, int]) -> str:
    """Functions that jump, with any arguments, to the address in their `slot`."""
    return "".join(_FORWARDER.format(name=name, slot=slot(name), address=at) for name, at in addresses.items())


def slot(name: str) -> str:
    return f"thorin.slot.{name}"
