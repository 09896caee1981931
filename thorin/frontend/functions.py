"""The program's own functions, and those of C."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

from thorin.analysis.c_signature import parameters
from thorin.frontend.recorder import Origin, Recorder, latest
from thorin.frontend.statements import Jump, Procedure
from thorin.frontend.types import Signature
from thorin.frontend.values import Convertible, Operand, Value, convert
from thorin.ir.nodes import Def
from thorin.ir.source import Note


class Function(Convertible):
    """It can be used once it is declared, and gets its body from `with`. A parameter is also an attribute."""

    def __init__(
        self, recorder: Recorder, name: str, params: list[str], signature: Signature, export: str | None
    ) -> None:
        recorder.require_recording()
        self.params: dict[str, Value] = {}
        self._recorder, self._names, self._export = recorder, params, export
        node = recorder.world.var(signature.type(recorder.world), name)
        self._procedure = recorder.procedures[node] = Procedure(
            node,
            [recorder.unknown(type, param) for param, type in zip(params, signature.params, strict=True)],
            recorder.label("handler", signature.raises) if signature.raises else None,
            recorder.label("return", signature.result),
        )
        self._declared = recorder.time
        # Until its body is known, it may capture anything that is in scope.
        self._origin = Origin(recorder.scope, recorder.time, node.span) if recorder.scopes else None
        self._is_used = False
        self._inside: Origin | None = None
        self._exits = ExitStack()
        if export is not None:
            self._claim(export)

    def __enter__(self) -> Function:
        recorder, procedure = self._recorder, self._procedure
        recorder.require_recording()
        if procedure.body is not None:
            raise recorder.error(f"`{procedure.node.name}` has a body already")
        self._frame = self._exits.enter_context(recorder.function(procedure, self._declared))
        self._inside = recorder.origin()
        if not self._is_used:  # so that calling itself is no capture
            self._origin = self._inside
        nodes = zip(self._names, procedure.params, strict=True)
        self.params = {name: Value(recorder, node, self._inside) for name, node in nodes}
        return self

    def __exit__(self, *error: Any) -> None:
        self._exits.__exit__(*error)
        self._origin = latest(self._frame.captured)
        if self._origin and self._export is not None and error[0] is None:
            message = f"`{self._export}` is exported, so it cannot use the values of another function"
            raise self._recorder.error(message, Note("it uses what is made here", self._origin.span))

    def __getattr__(self, name: str) -> Value:
        if name not in self.__dict__.get("params", ()):
            raise AttributeError(f"this function has no parameter `{name}`, or its body has not begun")
        return self.params[name]

    def __call__(self, *args: Operand) -> Value:
        return self._as_value()(*args)

    def _as_value(self) -> Value:
        self._is_used = True
        return Value(self._recorder, self._procedure.node, self._origin)

    def return_(self, value: Operand = ()) -> None:
        """Return from this function, even from within another that is inside it."""
        recorder, label = self._recorder, self._procedure.returns
        if not (self._inside and self._inside.scope.is_open):
            raise recorder.error(f"this is not inside `{self._procedure.node.name}`, so it cannot return from there")
        recorder.use(self._inside, "this return")
        recorder.add(Jump(recorder.span, label, convert(recorder, value, label.payload.type).node))

    def _claim(self, symbol: str) -> None:
        recorder = self._recorder
        if first := recorder.exports.get(symbol) or recorder.world.exports.get(symbol):
            raise recorder.error(f"`{symbol}` is exported twice", Note("first exported here", first.span))
        if self._procedure.raises:
            raise recorder.error(f"`{symbol}` is exported, so it must catch what it raises")
        recorder.exports[symbol] = self._procedure.node


class Variadic:
    """A C function with `...`. It gets a declaration for each list of types that it is called with."""

    def __init__(self, recorder: Recorder, symbol: str, signature: Signature) -> None:
        self._recorder, self._symbol, self._signature = recorder, symbol, signature
        self._declarations: dict[Def, Value] = {}

    def __call__(self, *args: Operand) -> Value:
        recorder, world, fixed = self._recorder, self._recorder.world, self._signature.params
        others = [convert(recorder, arg) for arg in args[len(fixed) :]]
        type = self._signature._replace(params=[*fixed, *[other.type for other in others]]).type(world)
        if type not in self._declarations:
            lam = world.lam(type, self._symbol, foreign=True, fixed=len(parameters(world, fixed)))
            self._declarations[type] = Value(recorder, lam, None)
        return self._declarations[type](*args[: len(fixed)], *others)
