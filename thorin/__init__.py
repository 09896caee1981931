"""thorin-py: a compiler from Thorin to LLVM. The names in `__all__` are the public API."""

from typing import TYPE_CHECKING

from thorin.api.module import Module, load, parse
from thorin.dialects.base import Builder, Dialect, Effect, Machine, Op, Undefined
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
from thorin.passes.manager import InternalError, Pass

if TYPE_CHECKING:
    from thorin.passes.pipeline import CLOSED, LOWERED, MEM_FIRST
else:

    def __getattr__(name: str) -> object:
        """The forms bring in all the passes, which a program that only reads Thorin should not wait for."""
        if name not in ("LOWERED", "MEM_FIRST", "CLOSED"):
            raise AttributeError(f"module 'thorin' has no attribute {name!r}")
        from thorin.passes import pipeline

        return getattr(pipeline, name)


__all__ = [  # noqa: RUF022 (by topic)
    "Module", "load", "parse", "Limits",
    "ThorinError", "InternalError", "Note", "Span",
    "World", "nodes", "Def", "App", "Arr", "Axiom", "Bot", "Coerce", "Extract", "Idx", "Insert", "Lam", "Lit", "Pack",
    "Pi", "Sigma", "Sort", "Top", "Tuple", "Var",
    "Pass", "Rewriter", "LOWERED", "MEM_FIRST", "CLOSED",
    "Dialect", "Op", "Effect", "Undefined", "Builder", "Machine",
]  # fmt: skip
