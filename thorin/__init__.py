"""thorin-py: a compiler from Thorin to LLVM. The names in `__all__` are the public API."""

from importlib import import_module
from typing import TYPE_CHECKING

from thorin.api.diagnostics import diagnostic
from thorin.api.module import Module, load, parse
from thorin.dialects.base import Builder, Dialect, Effect, Layout, Machine, Number, Op, PointerOp, TypeOp, Undefined
from thorin.ir.nodes import (
    App,
    Arr,
    Axiom,
    Bot,
    Coerce,
    Def,
    Extract,
    Idx,
    Insert,
    Lam,
    Lit,
    Pack,
    Pi,
    Sigma,
    Sort,
    Top,
    Tuple,
    Var,
)
from thorin.ir.rewrite import Rewriter
from thorin.ir.source import Limits, Note, Span, ThorinError
from thorin.ir.walk import nodes
from thorin.ir.world import World
from thorin.passes.manager import Form, InternalError, Observer, Pass

# These bring in the passes or LLVM, which a program that only reads Thorin should not wait for.
_LAZY = {
    **dict.fromkeys(["Analysis", "Call"], "thorin.api.analysis"),
    "Editor": "thorin.passes.editor",
    "Explanation": "thorin.api.explain",
    "Gradient": "thorin.api.gradient",
    "Exports": "thorin.api.jit",
    "Outcome": "thorin.backends.interpreter",
    **dict.fromkeys(["LOWERED", "MEM_FIRST", "CLOSED"], "thorin.passes.pipeline"),
}

if TYPE_CHECKING:
    from thorin.api.analysis import Analysis, Call
    from thorin.api.explain import Explanation
    from thorin.api.gradient import Gradient
    from thorin.api.jit import Exports
    from thorin.backends.interpreter import Outcome
    from thorin.passes.editor import Editor
    from thorin.passes.pipeline import CLOSED, LOWERED, MEM_FIRST
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'thorin' has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)


__all__ = [  # noqa: RUF022 (by topic)
    "Module", "load", "parse", "Limits", "Observer", "Outcome", "Explanation", "Exports", "Gradient",
    "ThorinError", "InternalError", "Note", "Span", "diagnostic",
    "World", "nodes", "Def", "App", "Arr", "Axiom", "Bot", "Coerce", "Extract", "Idx", "Insert", "Lam", "Lit", "Pack",
    "Pi", "Sigma", "Sort", "Top", "Tuple", "Var",
    "Pass", "Rewriter", "Analysis", "Call", "Editor", "Form", "LOWERED", "MEM_FIRST", "CLOSED",
    "Dialect", "Op", "Effect", "TypeOp", "PointerOp", "Layout", "Undefined", "Builder", "Machine", "Number",
]  # fmt: skip
