"""Analyses. Each reads the graph and returns plain data."""
