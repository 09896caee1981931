"""The LLVM IR text emitter."""
