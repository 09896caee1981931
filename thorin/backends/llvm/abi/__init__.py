"""The C calling conventions. LLVM places scalars by itself, but leaves structs to the front end."""

from thorin.backends.llvm.abi.signature import CSignature

__all__ = ["CSignature"]
