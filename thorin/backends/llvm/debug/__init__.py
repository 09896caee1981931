"""Debug information, as the metadata from which LLVM makes DWARF."""
