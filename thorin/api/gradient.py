"""The gradient of an exported function, as a Python callable on floats and NumPy arrays."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from thorin.analysis.c_signature import is_compiled
from thorin.api.jit import Exports
from thorin.backends.c.exports import signature
from thorin.backends.c.types import Float, Pointer, bare, is_empty
from thorin.ir.source import ThorinError
from thorin.ir.world import World
from thorin.passes.autodiff.gradient_export import GradientExport


class Gradient:
    """Takes the arguments of the function, and returns its result and a tuple with the gradient by each argument."""

    def __init__(self, world: World, name: str, jit: Callable[[], Exports]) -> None:
        """Replaces the exports of `world`, and then has `jit` compile them."""
        function = world.exports.get(name)
        if function is None or not is_compiled(name, function):
            raise ThorinError(f"the module exports no function `{name}`")
        self.__name__, self._type = name, signature(world, function)
        if not self._type.returns:
            raise ThorinError(f"`{name}` has no gradient: it does not return", function.span)
        export = GradientExport(world, function)
        self._floats = export.floats
        rules = {key: lam for key, lam in world.exports.items() if not is_compiled(key, lam)}
        world.set_exports(rules | {name: export.lam})
        self._native = jit()[name]

    def __repr__(self) -> str:
        return f"<gradient of the Thorin function {self.__name__}>"

    def __call__(self, *args: Any, seed: Any = None, shadows: Mapping[str, Any] | None = None) -> tuple[Any, Any]:
        """`seed` is the tangent of the result. `shadows` are buffers to add the gradient to, by parameter name."""
        import numpy as np  # it is optional, and `from thorin import *` must work without it

        from thorin.api.shadows import Buffers, gradient_by

        members, given = self._type.params.present, shadows or {}
        if len(args) != len(members):
            count = len(members)
            raise TypeError(f"{self.__name__}() takes {count} argument{'s' * (count != 1)}, not {len(args)}")
        for name in given:
            if not any(member.name == name and isinstance(member.type, Pointer) for member in members):
                raise TypeError(f"{self.__name__}() has no pointer parameter `{name}`")
        buffers = Buffers()
        primals = [buffers.collect(m.type, arg, m.name not in given) for m, arg in zip(members, args, strict=True)]
        buffers.allocate()
        duals = [given.get(m.name or "", buffers.shadow(arg)) for m, arg in zip(members, primals, strict=True)]
        by_value = np.zeros(self._floats)
        result = self._native(*primals, *duals, *self._seeds(seed), by_value)
        floats = iter(by_value.tolist())
        return result, tuple(gradient_by(m.type, dual, floats) for m, dual in zip(members, duals, strict=True))

    def _seeds(self, seed: Any) -> list[Any]:
        if seed is not None and is_empty(self._type.result):
            raise TypeError(f"{self.__name__}() has no result, so it takes no seed")
        if seed is None and not (is_empty(self._type.result) or isinstance(bare(self._type.result), Float)):
            raise TypeError(f"the result of {self.__name__}() is not one float, so its gradient needs a seed")
        return [] if is_empty(self._type.result) else [1.0 if seed is None else seed]
