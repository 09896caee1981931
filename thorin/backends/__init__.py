"""What becomes of a graph: LLVM IR, native code, an interpreted run, or a picture."""
