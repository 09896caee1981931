"""The structured builder: from a front end's syntax tree to Thorin. `docs/frontend.md` describes it.

`ProgramBuilder` checks each step at once, and writes it down as `statements`. When the program is complete, it is
known which variables closures share, and `translate` makes the continuations.
"""

from thorin.frontend.builder import ProgramBuilder
from thorin.frontend.control import Loop, Match
from thorin.frontend.functions import Function
from thorin.frontend.values import Value
from thorin.frontend.variables import Variable
from thorin.frontend.variants import Case, Variant

__all__ = ["Case", "Function", "Loop", "Match", "ProgramBuilder", "Value", "Variable", "Variant"]
