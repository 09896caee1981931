"""Graph to text: a whole program in the native syntax, a flat listing of a broken one, or one node for a diagnostic."""

from thorin.syntax.printer.flat import print_flat, show
from thorin.syntax.printer.program import print_program

__all__ = ["print_flat", "print_program", "show"]
