"""What an operation may ask of the back ends."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from thorin.ir.nodes import App, Def
from thorin.ir.world import World

Transfer = tuple[Any, Any]  # in the interpreter, a continuation and its argument


class Builder(Protocol):
    """The LLVM basic block that an operation is emitted into. Values and types are LLVM text."""

    world: World
    state: dict[object, Any]  # what dialects remember about the module

    def value(self, node: Def) -> str: ...

    def values(self, node: Def) -> list[str]:
        """The value of each element of a tuple."""

    def type(self, type: Def) -> str: ...

    def typed(self, node: Def) -> str:
        """The type and the value, as in `i32 %x`."""

    def instr(self, text: str) -> str:
        """Append an instruction, and return the name of its result."""

    def do(self, text: str) -> None:
        """Append an instruction that has no result."""

    def call(self, result: str, function: str, *args: str, attributes: str = "") -> str:
        """Call an intrinsic or a C function with typed arguments, and declare it."""

    def declare(self, symbol: str, text: str) -> str:
        """Add a declaration or definition to the module unless `symbol` has one. Returns the symbol with its `@`."""

    def constant(self, typed_value: str) -> str:
        """A pointer to read-only data."""

    def string(self, data: bytes) -> str:
        """A pointer to constant bytes, which end in an added NUL."""

    def alloca(self, type: str) -> str:
        """Room in the stack frame, the same in each iteration of a loop."""

    def place(self, node: Def) -> str | None:
        """The address of a large value that is in memory."""

    def room_for(self, effect: App) -> str:
        """Room in the stack frame, which the effect fills with its large result."""

    def call_closure(self, closure: Def) -> None:
        """Call a closure that takes only `mem`, and go on when it halts."""

    def grow_stack(self, size: str, align: int) -> str:
        """New room in the stack frame, for a typed number of bytes."""

    def outlives_iteration(self, call: App) -> bool:
        """Whether the pointer that `call` yields may still be in use when a loop runs `call` again."""


class Machine(Protocol):
    """The interpreter, as an effect sees it.

    A pointer is opaque, but `pointer + bytes` and `int(pointer)` work, and `pointer.owned_by(record)` makes a buffer.
    """

    state: dict[object, Any]  # what dialects remember during one run

    def write(self, text: bytes) -> None:
        """Append to the standard output."""

    def allocate(self, size: int, on_stack: bool = False, zeroed: bool = False) -> Any:
        """A pointer to new bytes. Those on the stack live until the current function returns."""

    def reserve(self, type: Def, value: Any, is_constant: bool) -> Any:
        """A pointer to a value that lasts as long as the program."""

    def string(self, text: bytes) -> Any:
        """A pointer to constant bytes, which end in an added NUL."""

    def free(self, pointer: Any) -> None: ...

    def is_live(self, pointer: Any) -> bool:
        """Whether what `allocate` gave may still be used."""

    def load(self, type: Def, pointer: Any) -> Any: ...

    def store(self, type: Def, pointer: Any, value: Any) -> None: ...

    def require(self, *values: Any) -> None:
        """Stop the program if one of `values` is undefined."""

    def continuation(self, step: Callable[[Any], Transfer]) -> Any:
        """A continuation that hands its argument to `step`, which says where to go on."""

    def c_function(self, domain: Def, pointer: Any) -> Any:
        """The continuation behind a C function pointer."""
