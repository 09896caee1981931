"""The Python API. `thorin/__init__.py` exports its public names."""
