"""Dialects: `NAME.thorin` declares the operations, and the module or package `NAME` gives them meaning."""
