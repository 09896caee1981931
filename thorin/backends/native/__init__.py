"""Machine code: llvmlite turns LLVM IR into it and loads it, and the system's C compiler links it."""
