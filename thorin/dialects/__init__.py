"""Dialects: `NAME.thorin` declares the operations, and `NAME.py` gives them meaning."""
