"""A pass that changes signatures: unused parameters go, and floats come first.

thorin-py opt examples/adder.thorin --load examples/plugins/tidy_params.py --passes tidy-params
"""

from thorin import MEM_FIRST, Analysis, App, Axiom, Def, Editor, Pass, World


def is_float(value: Def) -> bool:
    match value.type:
        case App(axiom=Axiom("%math.F")):
            return True
    return False


def tidy_params(world: World) -> None:
    """Drop the unused parameters of each function, and put its floats first."""
    analysis, editor = Analysis(world), Editor(world)
    for function in analysis.functions:
        params = analysis.params(function)
        kept = [p for p in params if analysis.uses(p) or p is analysis.return_param(function)]
        for param in params:
            if param not in kept:
                editor.remove_param(function, param)
        editor.reorder_params(function, sorted(kept, key=is_float, reverse=True))
    editor.apply()  # exports and closures keep their types, through adapters


TIDY_PARAMS = Pass("tidy-params", tidy_params, needs=(MEM_FIRST,))
