"""Finds dialects by name. Built-in ones and plugins come through the same door."""

from __future__ import annotations

from importlib import import_module

from thorin.dialects.base.dialect import Dialect
from thorin.ir.source import Source, ThorinError

RESERVED = "affine autodiff clos compile core demo direct ffi io math mem refly".split()  # no plugin may hide these
INTERNAL = ["heap", "large"]  # the passes make their operations
BUILT_IN = sorted([*RESERVED, *INTERNAL, *"buffer data matrix option regex static tuple union vec".split()])


class _Unsupported(Dialect):
    """May be imported, but not used."""

    def source(self) -> Source:
        raise ThorinError(f"the `{self.name}` dialect is not supported")


class Registry:
    implicit = "compile"

    def __init__(self) -> None:
        self._dialects: dict[str, Dialect] = {name: _Unsupported(name) for name in ("gpu", "ord", "tensor")}
        self._dialects["opt"] = Dialect("opt", "// It only picks a pipeline, which has no meaning here.")

    def exists(self, name: str) -> bool:
        return name in self._dialects or name in BUILT_IN

    def get(self, name: str) -> Dialect:
        if name not in self._dialects:
            self._dialects[name] = import_module(f"thorin.dialects.{name}").dialect
        return self._dialects[name]

    def layers(self, name: str) -> list[Dialect]:
        return [self.get(name)]

    def is_supported(self, name: str) -> bool:
        return self.exists(name) and not isinstance(self._dialects.get(name), _Unsupported)

    def names(self) -> list[str]:
        return sorted({*BUILT_IN, *self._dialects})
