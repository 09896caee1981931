"""Compiled functions as Python callables, and Python callables as C function pointers."""

from __future__ import annotations

import ctypes
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from inspect import Signature
from pathlib import Path
from typing import Any

from thorin.api.jit.buffers import address_of
from thorin.api.jit.parameters import InProcess, Parameters
from thorin.api.jit.shortcut import Extension, shortcut
from thorin.api.jit.values import Converter, holds_pointer, room
from thorin.backends.c.exports import signatures
from thorin.backends.c.types import Function, Pointer, Type, is_empty, layout
from thorin.backends.llvm.targets import find_target
from thorin.backends.native.build import Build
from thorin.backends.native.codegen import Code
from thorin.backends.native.loader import load_object
from thorin.backends.native.thunks import JUMP_BUFFER, Thunks
from thorin.ir.nodes import Axiom, Lam
from thorin.ir.process import roomy
from thorin.ir.walk import nodes
from thorin.ir.world import World

_POINTER = ctypes.c_void_p
_CALLER = ctypes.CFUNCTYPE(None, _POINTER, _POINTER, _POINTER, _POINTER)
_HANDLER = ctypes.CFUNCTYPE(_POINTER, _POINTER, _POINTER)
_JumpBuffer = ctypes.c_char * JUMP_BUFFER
_libc = ctypes.CDLL(None)
# The operations that neither print nor lead to a function that an earlier call has left behind.
_SELF_CONTAINED = tuple(f"%{name}." for name in "affine autodiff core data direct math mem".split())
_building = threading.RLock()  # thunks are built on first use, in a world that is not thread-safe


def jit(world: World, text: str, level: int, link: Iterable[Path]) -> Exports:
    """`text` is the LLVM IR of `world`."""
    with roomy():
        types = signatures(world)
    runtime = _Runtime(world, text, level, link, list(types))
    addresses = runtime.library.addresses
    return Exports({name: NativeFunction(runtime, type, addresses[name], name) for name, type in types.items()})


class Exports:
    """The exported functions of a module, as attributes and by name. Iterating gives the names."""

    def __init__(self, functions: dict[str, NativeFunction]) -> None:
        vars(self).update(functions)

    def __getattr__(self, name: str) -> NativeFunction:
        raise AttributeError(f"the module exports no `{name}`")

    def __getitem__(self, name: str) -> NativeFunction:
        function: NativeFunction = vars(self)[name]
        return function

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))


class NativeFunction(InProcess):
    """A compiled function. It keeps its code alive, and releases the GIL while it runs."""

    def __init__(self, runtime: _Runtime, type: Function, address: int, name: str) -> None:
        self.__name__ = name
        self._runtime, self._type, self._address = runtime, type, address
        self._count = len(type.params.present)

    def __repr__(self) -> str:
        return f"<Thorin function {self.__name__}({', '.join(m.name or '_' for m in self._type.params.present)})>"

    @property
    def __signature__(self) -> Signature:
        return self._parameters.signature

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        if keywords or len(args) != self._count:
            args = self._parameters.bind(args, keywords)
        return self._call(*args)

    def call_and_keep(self, *args: Any) -> tuple[Any, object]:
        """The result, and the owner of the memory that was made of the lists in `args`."""
        call = _Call(self._runtime, self._type, self.__name__)
        packed = call.converter.packed
        return call.run(self._address, args), packed

    def only_reads(self, position: int) -> bool:
        """Whether LLVM can prove that nothing is written through a pointer parameter."""
        offsets = [offset for offset, member in self._type.params.placed if not is_empty(member.type)]
        type = self._type.params.present[position].type
        is_flat = isinstance(type, Pointer) and type.target is not None and not holds_pointer(type.target)
        return is_flat and self._runtime.only_reads(self.__name__, self._type, offsets[position])

    def shortcut(self, general: Callable[..., Any], extension: Extension) -> Callable[..., Any]:
        """`general`, made quicker where that is safe: a shortcut flushes no output, and no exception can leave it."""
        runtime = self._runtime
        if self.__name__ not in runtime.exports:  # a function pointer, which is seldom called twice
            return general
        if runtime.is_self_contained(self.__name__):
            return shortcut(self._type, self._address, general, (), extension)
        return general if runtime.prints else shortcut(self._type, self._address, general, runtime.idle, extension)

    @cached_property
    def _parameters(self) -> Parameters:
        return Parameters(self.__name__, self._type.params.present)

    @cached_property
    def _call(self) -> Callable[..., Any]:
        return self.shortcut(partial(_run, self._runtime, self._type, self.__name__, self._address), Extension())


def _run(runtime: _Runtime, type: Function, name: str, address: int, *args: Any) -> Any:
    return _Call(runtime, type, name).run(address, args)


class _Runtime:
    """The code of one module, and the thunks that lead into it and out of it."""

    def __init__(self, world: World, text: str, level: int, link: Iterable[Path], exports: list[str]) -> None:
        self._world, self._text, self._target = world, text, find_target(None)
        build = Build(world, text, self._target, level, link, tuned=True)
        self.prints = build.uses_compiler or not {"printf", "puts", "putchar"}.isdisjoint(build.imports)
        self.library = build.load(exports)
        self.exports = {name: world.exports[name] for name in exports}
        self.idle: dict[Function, list[_Callback]] = {}  # empty until the first callback is made
        self._callers: dict[Function, Callable[..., None]] = {}
        self._only_reads: dict[tuple[str, int], bool] = {}
        self._thunks: list[object] = []

    def is_self_contained(self, name: str) -> bool:
        return not any(
            (isinstance(node, Lam) and node.foreign)
            or (isinstance(node, Axiom) and not node.name.startswith(_SELF_CONTAINED))
            for node in nodes([self.exports[name]])
        )

    def caller(self, type: Function) -> Callable[..., None]:
        if type not in self._callers:
            self._callers[type] = _CALLER(self.thunk(type, Thunks.caller))
        return self._callers[type]

    def thunk(self, type: Function, write: Callable[[Thunks], str]) -> int:
        with _building:
            code = Code(write(Thunks(self._world, self._target, type)), self._target, 0)
            library = load_object(code.object(), code.imports(), ["thunk"])
        self._thunks.append(library)
        return library.addresses["thunk"]

    def only_reads(self, name: str, type: Function, offset: int) -> bool:
        if name not in self.exports:  # a function pointer
            return False
        if (name, offset) not in self._only_reads:
            with _building:
                position = Thunks(self._world, self._target, type).position(offset)
                self._only_reads[name, offset] = position is not None and self._analysed.only_reads(name, position)
        return self._only_reads[name, offset]

    @cached_property
    def _analysed(self) -> Code:
        """The code with all that LLVM can infer about it, whatever the level of the code that runs."""
        text = re.sub(r"(?m)^(define .*) nobuiltin\b", r"\1", self._text)  # LLVM infers nothing for such a function
        return Code(text, self._target, 2)


class _Running(threading.local):
    """The calls that this thread is inside, innermost last."""

    def __init__(self) -> None:
        self.calls: list[_Call] = []


_running = _Running()


class _Call:
    """One call of a compiled function."""

    def __init__(self, runtime: _Runtime, type: Function, name: str) -> None:
        self._runtime, self._type, self._name = runtime, type, name
        self._params = room(type.params)
        self._callbacks: list[_Callback] = []
        self.converter = Converter(self)
        self.escape = _JumpBuffer()
        self.error: BaseException | None = None

    def run(self, address: int, args: tuple[Any, ...]) -> Any:
        runtime, type, result = self._runtime, self._type, room(self._type.result)
        _running.calls.append(self)
        try:
            self.converter.write_arguments(type.params, args, self._params, self._name)
            self.flush()
            runtime.caller(type)(address, address_of(self._params), address_of(result), self.escape)
            self.flush()
            if self.error:
                raise self.error
            return self.converter.read(type.result, result)
        finally:
            _running.calls.pop()
            for callback in self._callbacks:
                callback.user = None
                runtime.idle[callback.type].append(callback)
            del self.converter  # which lets go of the buffers now, and not when the collector finds this cycle

    def flush(self) -> None:
        """C and Python buffer their output apart, so each must be written before the other goes on."""
        if self._runtime.prints:
            _libc.fflush(None)
            if sys.stdout:
                sys.stdout.flush()

    def callback(self, type: Function, function: Callable[..., Any], where: str) -> int:
        try:
            callback = self._runtime.idle.setdefault(type, []).pop()
        except IndexError:
            callback = _Callback(self._runtime, type)
        callback.user = self, function, where
        self._callbacks.append(callback)
        return callback.address

    def native(self, type: Function, address: int) -> NativeFunction:
        return NativeFunction(self._runtime, type, address, "<function pointer>")

    def only_reads(self, place: memoryview, offset: int) -> bool:
        return place is self._params and self._runtime.only_reads(self._name, self._type, offset)


class _Callback:
    """A C function pointer, which is lent to one Python function at a time."""

    def __init__(self, runtime: _Runtime, type: Function) -> None:
        self.type = type
        self.user: tuple[_Call, Callable[..., Any], str] | None = None
        self._handler = _HANDLER(self._handle)
        handler = ctypes.cast(self._handler, _POINTER).value or 0
        self.address = runtime.thunk(type, lambda thunks: thunks.callback(handler))

    def _handle(self, params: int, result: int) -> int | None:
        """After an exception, the compiled code must not go on with a made-up result: return where to jump instead."""
        try:
            self._call(_memory(params, self.type.params), _memory(result, self.type.result))
        except BaseException as error:
            if _running.calls:
                _running.calls[-1].error = error
                return ctypes.addressof(_running.calls[-1].escape)
            ctypes.memset(result, 0, layout(self.type.result).size)  # on a thread of C's own there is no way out
            if self.user:
                self.user[0].error = self.user[0].error or error
        return None

    def _call(self, params: memoryview, result: memoryview) -> None:
        if self.user is None:
            raise RuntimeError("a callback was called after the call that it was passed to had returned")
        call, function, where = self.user
        call.flush()
        value = function(*call.converter.read_members(self.type.params, params))
        call.flush()
        if not self.type.returns:
            raise RuntimeError(f"{where} is a continuation, so it must end by raising an exception")
        if not is_empty(self.type.result):
            call.converter.write(self.type.result, value, result, 0, f"{where}: its result")


def _memory(address: int, type: Type) -> memoryview:
    return memoryview((ctypes.c_char * layout(type).size).from_address(address)).cast("B")
