"""Calling compiled Thorin from Python."""

from thorin.api.jit.functions import Exports, NativeFunction, jit

__all__ = ["Exports", "NativeFunction", "jit"]
