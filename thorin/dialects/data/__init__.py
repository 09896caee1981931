"""`%data`: sums, and counted data on the heap."""

from thorin.dialects.base import built_in
from thorin.dialects.data import records, sums
from thorin.dialects.heap.visitors import Reference
from thorin.ir.nodes import Def, is_op

dialect = built_in("data", __file__)
dialect.op("Box", "Ref", "Array")(Reference)

for name, op in {
    "Sum": sums.Sum,
    "inject": sums.Inject,
    "match": sums.Match,
    "case": sums.Case,
    "payload": sums.Payload,
    "box": records.Box,
    "unbox": records.Unbox,
    "new": records.New,
    "renew": records.New,
    "open": records.Open,
    "ref": records.New,
    "get": records.Get,
    "swap": records.Swap,
    "array": records.Array,
    "length": records.Length,
    "read": records.Read,
    "exchange": records.Exchange,
    "same": records.Same,
}.items():
    dialect.op(name)(op)


def is_data(type: Def) -> bool:
    return any(is_op(type, name) for name in ("%data.Sum", "%data.Box", "%data.Ref", "%data.Array"))
