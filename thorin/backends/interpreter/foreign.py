"""Calls of C functions, and calls back from them, through ctypes."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from thorin.analysis.c_signature import fields, holds_data, is_aggregate, parameters
from thorin.backends.c.variadic import fixed_parameters
from thorin.backends.interpreter.isolation import Child
from thorin.backends.interpreter.libffi import with_words_apart
from thorin.backends.interpreter.machine import Interpreter
from thorin.backends.interpreter.memory import Pointer
from thorin.backends.interpreter.signature import Signature, build, scalars, strip
from thorin.backends.interpreter.values import Builtin, Function, Poison
from thorin.backends.llvm.targets import find_target
from thorin.backends.native import toolchain
from thorin.dialects.base import Transfer
from thorin.dialects.base.layout import runtime_layout, width
from thorin.dialects.math import is_float
from thorin.ir.nodes import Def, Lam, Pi, idx_size
from thorin.ir.source import ThorinError

_INTEGERS = {1: ctypes.c_uint8, 2: ctypes.c_uint16, 4: ctypes.c_uint32, 8: ctypes.c_uint64}
_FLOATS = {4: ctypes.c_float, 8: ctypes.c_double}
_PROMOTIONS = {ctypes.c_uint8: ctypes.c_uint32, ctypes.c_uint16: ctypes.c_uint32, ctypes.c_float: ctypes.c_double}


class Foreign:
    """It lives in a child process, so whatever C does to the process ends the interpreted program only."""

    def __init__(self, machine: Interpreter, libraries: Sequence[str], child: Child) -> None:
        self.machine = machine
        self.world = machine.world
        self.child = child
        self.system = ctypes.CDLL("libm.so.6" if sys.platform == "linux" else None)  # with libc, and without Python
        try:
            self.libraries = [ctypes.CDLL(library, ctypes.RTLD_GLOBAL) for library in reversed(libraries)][::-1]
        except OSError as error:
            reason = str(error).partition(": ")[2]
            raise self.world.error(f"the interpreter cannot load the linked files: {reason}") from None
        self._addresses: dict[Lam, int] = {}
        self._fixed: dict[tuple[int, Def], int | None] = {}
        self._prototypes: dict[Def, tuple[Signature, Any]] = {}
        self._callbacks: dict[tuple[Function, Def], Any] = {}

    def address(self, lam: Lam) -> int:
        if lam not in self._addresses:
            # A library also answers for those that it depends on.
            system = _find(self.system, lam)
            own = [address for library in self.libraries if (address := _find(library, lam)) not in (0, system)]
            self._addresses[lam] = own[0] if own else system
            params = parameters(self.world, Signature(self.world, lam.type).inputs)
            self._fixed[self._addresses[lam], lam.type] = fixed_parameters(lam, params)
        if not self._addresses[lam]:
            raise self.world.error(f"the C function `{lam.name}` is not defined; name its file with --link")
        return self._addresses[lam]

    def call(self, address: int, type: Def, arg: Any) -> Transfer:
        world, here = self.world, self.world.here
        signature, prototype = self._prototype(type)
        values, returns_to = signature.split(arg)
        if address == ctypes.cast(self.system.free, ctypes.c_void_p).value:
            self.machine.free(next(scalars(tuple(values)), 0))
            return returns_to, build(world, signature.output or world.unit_type, lambda _: 0)
        leaves = scalars([strip(world, t, v, self._to_c) for t, v in zip(signature.inputs, values, strict=True)])
        args = [_assemble(c_type, leaves) for c_type in prototype._argtypes_]
        fixed = self._fixed.get((address, type))
        if fixed is not None:  # ctypes takes the arguments beyond the prototype for those of `...`
            args[fixed:] = map(_promote, prototype._argtypes_[fixed:], args[fixed:])
            prototype = ctypes.CFUNCTYPE(prototype._restype_, *prototype._argtypes_[:fixed])
        elif find_target(None).arch == "x86_64" and any(isinstance(arg, ctypes.Structure) for arg in args):
            params, args = with_words_apart(prototype._restype_, prototype._argtypes_, args)
            prototype = ctypes.CFUNCTYPE(prototype._restype_, *params)
        self.machine.output.flush()
        self.child.mark(here)
        result = prototype(address)(*args)
        self.system.fflush(None)
        world.here = here
        if signature.output is None:
            raise world.error("this C function has no return continuation, but it returned")
        results = iter(_take_apart(result))
        return returns_to, build(world, signature.output, lambda leaf: self._from_c(leaf, next(results)))

    def _prototype(self, type: Def) -> tuple[Signature, Any]:
        if type not in self._prototypes:
            signature = Signature(self.world, type)
            result = self._c_type(signature.output) if signature.output and holds_data(signature.output) else None
            params = [self._c_type(param) for param in parameters(self.world, signature.inputs)]
            self._prototypes[type] = signature, ctypes.CFUNCTYPE(result, *params)
        return self._prototypes[type]

    def _c_type(self, type: Def) -> Any:
        if is_aggregate(type):
            members = [self._c_type(field) for field in fields(self.world, type) if holds_data(field)]
            named = [(f"m{position}", member) for position, member in enumerate(members)]
            return members[0] if len(members) == 1 else _struct(named)
        c_type = (_FLOATS if is_float(type) else _INTEGERS).get(runtime_layout(type).size)
        if c_type is None:
            raise self.world.error(f"the interpreter cannot pass `{self.world.show(type)}` to C")
        return c_type

    def _to_c(self, type: Def, value: Any) -> Any:
        if isinstance(value, Poison):
            raise value.error(self.world.here)
        if isinstance(value, Function):
            return self._callback(value, type if isinstance(type, Pi) else self.world.cn(type.ops[1]))
        return self.machine.memory.lend(value) if isinstance(value, Pointer) else value

    def _from_c(self, type: Def, value: Any) -> Any:
        if isinstance(type, Pi):
            return Builtin(lambda arg: self.call(value, type, arg))
        return value % (1 << width(type)) if idx_size(type) else value

    def _callback(self, function: Function, type: Def) -> int:
        signature, prototype = self._prototype(type)

        def enter(*args: Any) -> Any:
            with self.child.reporting():  # an exception cannot pass through C
                self.system.fflush(None)
                leaves = (leaf for arg in args for leaf in _take_apart(arg))
                result = self.machine.call(function, signature, lambda leaf: self._from_c(leaf, next(leaves)))
                self.machine.output.flush()
                return strip(self.world, signature.output or self.world.unit_type, result, self._to_c)

        if (function, type) not in self._callbacks:
            if prototype._restype_ and issubclass(prototype._restype_, ctypes.Structure):
                raise self.world.error("the interpreter cannot return a struct to C")
            self._callbacks[function, type] = prototype(enter)
        return ctypes.cast(self._callbacks[function, type], ctypes.c_void_p).value or 0


@contextmanager
def libraries(files: Sequence[Path], functions: Iterable[str]) -> Iterator[list[str]]:
    """The shared libraries that hold `files`, in order. C sources and objects make one library together.

    It has those `functions` that a static library defines.
    """
    for file in files:
        if not file.is_file():
            raise ThorinError(f"cannot link {file}: there is no such file")
    files = [file.absolute() for file in files]
    if all(map(toolchain.is_shared, files)):
        yield [str(file) for file in files]
        return
    target = find_target(None)
    flags = toolchain.shared_flags(target, complete=False) + toolchain.need_flags(target, functions)
    with toolchain.linked([], target, files, flags) as built:
        yield list(dict.fromkeys(str(file if toolchain.is_shared(file) else built) for file in files))


def _find(library: ctypes.CDLL, lam: Lam) -> int:
    try:
        return ctypes.cast(library[lam.name or ""], ctypes.c_void_p).value or 0
    except AttributeError:
        return 0


def _struct(members: list[tuple[str, Any]]) -> Any:
    return type("Struct", (ctypes.Structure,), {"_fields_": members})


def _assemble(c_type: Any, leaves: Iterator[Any]) -> Any:
    if issubclass(c_type, ctypes.Structure):
        return c_type(*[_assemble(member[1], leaves) for member in c_type._fields_])
    return next(leaves)


def _promote(c_type: Any, value: Any) -> Any:
    return value if isinstance(value, ctypes.Structure) else _PROMOTIONS.get(c_type, c_type)(value)


def _take_apart(value: Any) -> list[Any]:
    if not isinstance(value, ctypes.Structure):
        return [value]
    return [leaf for member in value._fields_ for leaf in _take_apart(getattr(value, member[0]))]
