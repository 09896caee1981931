"""The frames of one function, its own and the inlined ones, and the variables that they show."""

from __future__ import annotations

from attrs import Factory, define

from thorin.backends.llvm.debug.metadata import string
from thorin.backends.llvm.debug.unit import Unit, column_of, line_of
from thorin.ir.bindings import Variable
from thorin.ir.nodes import Def
from thorin.ir.source import Call, Span, call_of

ANONYMOUS = "lambda"


@define(eq=False)
class Frame:
    subprogram: str
    definition: Span | None
    inlined_at: str | None = None
    parameters: int = 0
    names: set[str] = Factory(set)


class Scopes:
    """As in C, a frame shows all its variables throughout. Only one whose name is taken opens a scope of its own."""

    def __init__(self, unit: Unit, name: str | None, span: Span | None, result: str) -> None:
        while call := call_of(span):  # a block of inlined code has become a function: a part of the outermost caller
            name, span = call.caller, call.site
        self.unit = unit
        self.own = Frame(unit.subprogram(name or ANONYMOUS, span, result), span)
        self.inner: dict[Frame, tuple[str, Span | None]] = {}  # each frame's innermost scope; replaced, never changed
        self._frames: dict[Call | None, Frame] = {None: self.own}

    def frame(self, span: Span | None) -> Frame:
        call = call_of(span)
        if call and call not in self._frames:
            site = self.unit.metadata.distinct("DILocation", **self._place(call.site))
            subprogram = self.unit.subprogram(call.name or ANONYMOUS, call.definition)
            self._frames[call] = Frame(subprogram, call.definition, site)
        return self._frames[call]

    def location(self, span: Span | None) -> str:
        return self.unit.metadata.node("DILocation", **self._place(span))

    def declare(self, variable: Variable, type: Def, span: Span | None) -> str:
        frame, metadata, file = self.frame(span), self.unit.metadata, self.unit.file(span)
        is_parameter = variable.parameter_of is not None and variable.parameter_of == frame.definition
        if variable.name in frame.names and not is_parameter:
            block = metadata.distinct("DILexicalBlock", scope=self._scope(frame)[0], file=file, line=line_of(span))
            self.inner = {**self.inner, frame: (block, span)}
        frame.names.add(variable.name)
        frame.parameters += is_parameter
        return metadata.distinct(
            "DILocalVariable",
            name=string(variable.name),
            arg=frame.parameters if is_parameter else None,
            scope=frame.subprogram if is_parameter else self._scope(frame)[0],
            file=file,
            line=line_of(span),
            type=self.unit.types.of(type),
        )

    def _scope(self, frame: Frame) -> tuple[str, Span | None]:
        return self.inner.get(frame) or (frame.subprogram, frame.definition)

    def _place(self, span: Span | None) -> dict[str, str | int | None]:
        frame, file = self.frame(span), self.unit.file(span)
        scope, start = self._scope(frame)
        if file != self.unit.file(start):  # a location has no file of its own
            scope = self.unit.metadata.node("DILexicalBlockFile", scope=scope, file=file, discriminator=0)
        return {"line": line_of(span), "column": column_of(span), "scope": scope, "inlinedAt": frame.inlined_at}
