"""`%autodiff`: reverse-mode differentiation."""

from thorin.dialects.base import Dialect

dialect = Dialect("autodiff")
