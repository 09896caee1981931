"""`%option`: a value that may be missing. It is all written in Thorin, on `%union`."""

from thorin.dialects.base import built_in

dialect = built_in("option", __file__)
