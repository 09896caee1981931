"""Diagnostics for a program that is built on thorin-py."""

from __future__ import annotations

from thorin.ir.source import Note, ThorinError
from thorin.syntax.diagnostics import render


def diagnostic(problem: ThorinError | Note) -> str:
    """An error or a warning as the command line shows it, with its source line and its notes."""
    if isinstance(problem, Note):
        return render("warning", *problem)
    return render("error", problem.message, problem.span, problem.notes)
