"""Which calls are the last thing that a function does, even if the result still passes through variables and joins.

    with b.if_(...):
        result.set(f(x))
    ...
    b.return_(result.get())

One walk goes backwards, and tracks where the function's result is while nothing else is left to do.
"""

from __future__ import annotations

from thorin.frontend.statements import Body, Call, Declare, Get, Jump, Label, Local, Procedure, Repeat, Set, Switch, Try
from thorin.ir.nodes import Def

Holder = Def | Local | None  # None if there is more to do than to return


def tail_calls(procedure: Procedure) -> set[Call]:
    found: set[Call] = set()
    at_label: dict[Label, Holder] = {}

    def walk(body: Body, holder: Holder) -> None:
        for statement in reversed(body):
            match statement:
                case Jump(_, label, value):
                    holder = value if label is procedure.returns else at_label.get(label)
                case Get(_, local, result):
                    holder = (None if local.is_cell else local) if holder is result else holder
                case Declare(_, local, value) | Set(_, local, value) if not local.is_cell:
                    holder = value if holder is local else holder
                case Call(handler=handler, result=result):
                    if holder is result and handler in (None, procedure.raises):  # a `try_` needs its frame
                        found.add(statement)
                    holder = None
                case Switch(end=end) | Repeat(end=end) | Try(end=end):
                    at_label[end] = holder
                    for inner in _blocks(statement):
                        walk(inner, None if isinstance(statement, Repeat) else holder)
                    holder = None
                case _:
                    holder = None

    walk(procedure.body or [], procedure.returns.payload)
    return found


def _blocks(statement: Switch | Repeat | Try) -> list[Body]:
    match statement:
        case Switch(arms=arms):
            return [arm.body for arm in dict.fromkeys(arms)]
        case Try(body=body, handlers=handlers):
            return [body, *[arm.body for arm in handlers]]
        case Repeat(body=body):
            return [body]
