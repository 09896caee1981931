"""The types of generated programs, and the ways in which a function can take its token and its return."""

from attrs import frozen

M = "%mem.M"


@frozen
class Number:
    text: str
    from_int: str = "{}"
    to_int: str = "{}"


INT = Number(".I32")
DEPTH = Number("(.I32)", "%core.bit2.and_ 0 (3I32, {})")  # what a recursion counts down
OTHER_NUMBERS = [
    Number(".I8", "%core.conv.u .i8 ({})", "%core.conv.s .i32 {}"),
    Number(".I64", "%core.conv.s .i64 ({})", "%core.conv.u .i32 {}"),
    Number("%math.F64", "%math.conv.s2f %math.f64 ({})", "%math.conv.f2s .i32 {}"),
    Number("(.Idx 100)", "%core.conv.u 100 ({})", "%core.conv.u .i32 {}"),
]


@frozen
class Pair:
    first: object
    second: object


@frozen
class Cell:
    """A pointer to a value and to its fuel, which bounds how often a stored function is taken out."""

    content: object


@frozen
class Cont:
    """A continuation that does not return. `mem` is one of `PLACES`, or None."""

    params: tuple
    mem: str | None


@frozen
class Function:
    """`style` says where the return goes: "last", "first", "fn" (beside all the rest), or "direct" for none."""

    params: tuple
    result: object
    mem: str | None
    style: str

    @property
    def exit(self):
        return Cont((self.result,), self.mem)


PLACES = ["first", "last", "middle", "nested", "twice"]


def group(items, brackets="()"):
    return brackets[0] + ", ".join(items) + brackets[1]


def with_token(place, tokens, items, brackets="()"):
    """Lay out types, patterns or arguments. Only "twice" uses the second of the two `tokens`."""
    token, other = tokens
    match place:
        case "first":
            return [token, *items]
        case "last":
            return [*items, token]
        case "middle":
            return [*items[:1], token, *items[1:]]
        case "nested":
            return [group([*items[:1], token], brackets), *items[1:]]
        case "twice":
            return [other, *items, token]
    return list(items)


def with_return(style, items, exit, brackets="()"):
    layouts = {"last": [*items, exit], "first": [exit, *items], "fn": [group(items, brackets), exit], "direct": items}
    return group(layouts[style], brackets)


def is_first_order(type):
    if isinstance(type, Pair):
        return is_first_order(type.first) and is_first_order(type.second)
    return isinstance(type, Number)


class TypeNames:
    """Gives each compound type a name, so that programs stay short."""

    def __init__(self):
        self.lines = []
        self._names = {}

    def __call__(self, type):
        if isinstance(type, Number):
            return type.text
        if type not in self._names:
            text = self._spell(type)
            self._names[type] = f"T{len(self._names)}"
            self.lines.append(f".let {self._names[type]} = {text};")
        return self._names[type]

    def domain(self, type):
        return with_token(type.mem, (M, M), [self(param) for param in type.params], "[]")

    def _spell(self, type):
        match type:
            case Pair(first, second):
                return f"[{self(first)}, {self(second)}]"
            case Cell(content):
                return f"%mem.Ptr0 [{self(content)}, .I8]"
            case Cont():
                return f".Cn {group(self.domain(type), '[]')}"
            case Function(style="direct"):
                return f"{group(self.domain(type), '[]')} -> {group(self.domain(type.exit), '[]')}"
        return f".Cn {with_return(type.style, self.domain(type), self(type.exit), '[]')}"
