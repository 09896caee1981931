"""thorin-py: a compiler from Thorin to LLVM. The names in `__all__` are the public API."""

from thorin.api.module import Module, load, parse
from thorin.ir.source import Limits, Span, ThorinError
from thorin.passes.manager import InternalError

__all__ = ["InternalError", "Limits", "Module", "Span", "ThorinError", "load", "parse"]
