"""The `thorin-py` command: argument parsing and printing, and no compiler logic."""
