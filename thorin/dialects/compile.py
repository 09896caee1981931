"""`%compile`: names for the C++ compiler's pipelines. None of them has a meaning at run time."""

from thorin.dialects.base import built_in
from thorin.ir.nodes import Lam

dialect = built_in("compile", __file__, plain_names=["optimization_phase", "default_core_pipeline"])


def is_pipeline(lam: Lam) -> bool:
    return lam.type.codom.name == "%compile.Pipeline"
