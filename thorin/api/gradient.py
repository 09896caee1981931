"""The gradient of an exported function, as a Python callable on floats and NumPy arrays."""

from __future__ import annotations

import operator
import threading
import warnings
import weakref
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property, partial
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any

from thorin.analysis.c_signature import is_compiled
from thorin.api.jit import Exports, NativeFunction
from thorin.api.jit.parameters import InProcess, Parameters
from thorin.backends.c.exports import signature
from thorin.backends.c.types import Float, Pointer, bare, holds, is_empty
from thorin.ir.nodes import Lam
from thorin.ir.source import ThorinError
from thorin.ir.world import World
from thorin.passes.autodiff.gradient_export import GradientExport

if TYPE_CHECKING:
    from thorin.api.shadows import Shadowing

Shadows = Mapping[str, Any] | None
Choice = str | int | Iterable[str | int] | None

_OPTIONS = "seed", "shadows"
_holds_float = holds(lambda type: isinstance(type, Float))
_may_lead_to_float = holds(lambda type: isinstance(type, Float | Pointer))


class Gradient(InProcess):
    """Takes the arguments of the function, and returns its result and the gradient by those in `wrt`."""

    def __init__(
        self,
        world: World,
        name: str,
        wrt: Choice,
        scratch: Callable[[], AbstractContextManager[None]],
        jit: Callable[[], Exports],
    ) -> None:
        """`jit` compiles the exports of `world`, and `scratch` undoes what happens to them inside it."""
        function = world.exports.get(name)
        if function is None or not is_compiled(name, function):
            raise ThorinError(f"the module exports no function `{name}`")
        self.__name__, self._function, self._type = name, function, signature(world, function)
        if not self._type.returns:
            raise ThorinError(f"`{name}` has no gradient: it does not return", function.span)
        self._world, self._scratch, self._jit = world, scratch, jit
        self._rules = {key: lam for key, lam in world.exports.items() if not is_compiled(key, lam)}
        self._members = self._type.params.present
        self._pointers = {i for i, member in enumerate(self._members) if isinstance(member.type, Pointer)}
        self._parameters = Parameters(name, self._members, _OPTIONS)
        result = bare(self._type.result)
        self._has_result, self._is_scalar = not is_empty(result), isinstance(result, Float)
        self._only_writes = not _holds_float(result)
        self._is_single = wrt is not None and (isinstance(wrt, str) or not isinstance(wrt, Iterable))
        self._wrt = self._positions([wrt] if self._is_single else wrt)
        try:
            self._differentiate(self._wrt)
        except ThorinError:  # what is left out is constant, which an array cannot be if it receives results
            left_out = self._pointers.difference(self._wrt)
            if not left_out or left_out.isdisjoint(self._written):
                raise
            self._differentiate(self._written.union(self._wrt))

    def __repr__(self) -> str:
        return f"<gradient of the Thorin function {self.__name__}>"

    @property
    def __signature__(self) -> Signature:
        options = [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in _OPTIONS]
        return Signature([*self._parameters.signature.parameters.values(), *options])

    def __call__(self, /, *args: Any, seed: Any = None, shadows: Shadows = None, **keywords: Any) -> tuple[Any, Any]:
        """`seed` is the tangent of the result. `shadows` are buffers to add the gradient to, by parameter name."""
        if keywords or len(args) != len(self._members):
            args = self._parameters.bind(args, keywords)
        if seed is None and shadows is None and self._is_scalar:
            return self._shortcut(*args)
        return self._run(*self._tangents(seed, shadows), *args)

    def vjp(self, /, *args: Any, **keywords: Any) -> tuple[Any, Pullback]:
        """The result, and a pullback to keep. The first use compiles the function again."""
        primals, duals = self._shadowing.prepare(self._parameters.bind(args, keywords), {})
        pullback = Pullback(self, duals)
        return pullback._record(primals), pullback

    # Compiling

    def _positions(self, wrt: Any) -> list[int]:
        name, count, positions = self.__name__, len(self._members), list[int]()
        if wrt is None:
            return list(range(count))
        for choice in wrt:
            position = self._position(choice) if isinstance(choice, str) else operator.index(choice)
            if position is None or not -count <= position < count:
                raise ThorinError(
                    f"`{name}` has no parameter {choice!r}; it takes ({', '.join(self._parameters.names)})"
                )
            if not _may_lead_to_float(self._members[position].type):
                raise ThorinError(f"`{name}` has no gradient by its parameter {choice!r}, which holds no float")
            if position % count in positions:
                raise ThorinError(f"`wrt` has the parameter {choice!r} twice")
            positions.append(position % count)
        return positions

    def _position(self, name: str) -> int | None:
        """A parameter goes by its name in the source, and by that in Python."""
        for names in [member.name for member in self._members], self._parameters.names:
            if name in names:
                return names.index(name)
        return None

    def _differentiate(self, active: Collection[int]) -> None:
        self._active, self._export = sorted(active), GradientExport(self._world, self._function, active)
        (self._native,) = self._compile(lambda: [self._export.at_once()])

    @cached_property
    def _written(self) -> set[int]:
        """The pointers that the function may write through. To find out, it is compiled once more."""
        (function,) = self._compile(lambda: [self._function])
        return {position for position in self._pointers if not function.only_reads(position)}

    def _compile(self, build: Callable[[], list[Lam]]) -> list[NativeFunction]:
        with self._scratch():
            self._world.here = self._function.span
            lams = {lam.name or self.__name__: lam for lam in build()}
            self._world.set_exports(self._rules | lams)
            exports = self._jit()
        return [exports[name] for name in lams]

    @cached_property
    def _keeper(self) -> _Keeper:
        return _Keeper(*self._compile(self._export.kept))

    # Calling

    @cached_property
    def _shadowing(self) -> Shadowing:
        from thorin.api.shadows import Shadowing  # NumPy is optional, and `from thorin import *` must work without it

        return Shadowing(self._members, self._active, self._export.shadowed, self._export.floats)

    @cached_property
    def _shortcut(self) -> Callable[..., tuple[Any, Any]]:
        this: Any = weakref.proxy(self)  # a cycle would keep the code alive
        general = partial(Gradient._run, this, [1.0], {})
        extension = self._shadowing.extension(self._wrt, self._is_single)
        return self._native.shortcut(general, extension) if extension else general

    def _run(self, seeds: list[Any], given: Mapping[int, Any], *args: Any) -> tuple[Any, Any]:
        primals, shadows = self._shadowing.prepare(args, given)
        floats = self._shadowing.room_for_floats()
        result = self._native(*primals, *shadows.values(), *seeds, *floats)
        return result, self._chosen(self._shadowing.gradients(shadows, floats))

    def _tangents(self, seed: Any, shadows: Shadows) -> tuple[list[Any], dict[int, Any]]:
        """The seed, if the function has a result, and the shadows by position."""
        if seed is None and self._has_result and not self._is_scalar:
            raise TypeError(f"the result of {self.__name__}() is not one float, so its gradient needs a seed")
        if seed is not None and not self._has_result:
            raise TypeError(f"{self.__name__}() has no result, so it takes no seed")
        given = {self._shadowed(name): shadow for name, shadow in shadows.items()} if shadows else {}
        if self._only_writes and self._export.shadowed and not self._seeds_an_output(given):
            message = f"{self.__name__}() returns no float, and no array that it writes has a tangent in `shadows`"
            warnings.warn(f"{message}, so its gradient is zero", RuntimeWarning, stacklevel=3)
        seed = 1.0 if seed is None else seed
        return [seed] if self._has_result else [], given

    def _shadowed(self, name: str) -> int:
        position = self._position(name)
        if position is None or position not in self._pointers:
            raise TypeError(f"{self.__name__}() has no pointer parameter `{name}`")
        if position not in self._active:
            raise TypeError(f"{self.__name__}(): `{name}` has no shadow, since `wrt` leaves it out")
        return position

    def _seeds_an_output(self, given: Mapping[int, Any]) -> bool:
        """It takes a compilation to learn what is written, so any shadow that is not zero passes for a seed."""
        return bool(given) and (self._shadowing.holds_tangent(given) or not self._written.isdisjoint(given))

    def _chosen(self, gradients: Mapping[int, Any]) -> Any:
        return gradients[self._wrt[0]] if self._is_single else tuple([gradients[position] for position in self._wrt])


class Pullback(InProcess):
    """Takes tangents of the results of one call, and returns the gradient. It owns the tape of that call."""

    def __init__(self, gradient: Gradient, shadows: dict[int, Any]) -> None:
        self._gradient, self._keeper, self._shadows = gradient, gradient._keeper, shadows
        self._lock = threading.Lock()  # the tape's counts are not atomic, and all calls work in the same shadows
        self._handle = self._keeper.take()
        weakref.finalize(self, self._keeper.give_back, self._handle).atexit = False

    def __repr__(self) -> str:
        return f"<pullback of the Thorin function {self._gradient.__name__}>"

    def __call__(self, seed: Any = None, *, shadows: Shadows = None) -> Any:
        gradient, shadowing = self._gradient, self._gradient._shadowing
        seeds, given = gradient._tangents(seed, shadows)
        floats = shadowing.room_for_floats()
        with self._lock:
            shadowing.fill(self._shadows, given)
            self._keeper.pull(self._handle, *seeds, *floats)
            return gradient._chosen(shadowing.gradients(shadowing.hand_over(self._shadows, given), floats))

    def _record(self, args: Sequence[Any]) -> Any:
        """Run the function. The tape may point into the memory that is made of lists of shadows."""
        result, self._packed = self._keeper.keep.call_and_keep(*args, *self._shadows.values(), self._handle)
        return result


class _Keeper:
    """The exports of `GradientExport.kept`. A handle cannot be freed, only emptied, so it is used again."""

    def __init__(
        self, new: NativeFunction, keep: NativeFunction, pull: NativeFunction, release: NativeFunction
    ) -> None:
        self._new, self.keep, self.pull, self._release = new, keep, pull, release
        self._idle: list[object] = []
        self.give_back(new())  # a first call runs LLVM, which must not happen inside the garbage collector

    def take(self) -> object:
        try:
            return self._idle.pop()
        except IndexError:
            return self._new()

    def give_back(self, handle: object) -> None:
        self._release(handle)
        self._idle.append(handle)
