"""The types of generated programs, and the ways in which a function can take its token and its return."""

from attrs import evolve, frozen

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
class Record:
    parts: tuple


EMPTY = Record(())


@frozen
class Table:
    content: object
    size: int


@frozen
class Box:
    content: object


@frozen
class Sum:
    cases: tuple


@frozen
class Tree:
    """A sum of `leaves` and of a box with a label and `degree` trees. A list has the degree 1."""

    label: object
    degree: int
    leaves: tuple

    @property
    def cases(self):
        return (*self.leaves, Box(Record((self.label, *[self] * self.degree))))


@frozen
class Ref:
    content: object


@frozen
class Array:
    """It has at least two elements."""

    content: object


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


@frozen
class Itself:
    """The type of a function like `type` that also takes a function of its own type, last."""

    type: Function

    @property
    def unfolded(self):
        return evolve(self.type, params=(*self.type.params, self))


COUNTED_DATA = Box | Tree | Ref | Array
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


def members(type):
    """The types of the values that a value of `type` holds, apart from itself and from what a closure captures."""
    match type:
        case Record(parts) | Sum(parts):
            return parts
        case Tree(label, _, leaves):
            return (label, *leaves)
        case Table(content) | Box(content) | Ref(content) | Array(content) | Cell(content):
            return (content,)
    return ()


def holds(type, kind):
    return isinstance(type, kind) or any(holds(member, kind) for member in members(type))


def scalars(type):
    """How many registers a value takes, roughly."""
    if isinstance(type, Table):
        return type.size * scalars(type.content)
    return sum(map(scalars, members(type))) if isinstance(type, Record | Sum) else 1


def is_large(type):
    """Whether it is an array or a struct of more than 32 elements."""
    return (isinstance(type, Table) and type.size > 32) or (isinstance(type, Record) and len(type.parts) > 32)


def has_large(type):
    return is_large(type) or any(map(has_large, members(type)))


def is_inert(type):
    """Whether its values can reach no slot, no allocation, no continuation, and no cell that reaches them in turn."""
    return not holds(type, Function | Itself | Cont | Cell)


def needs_token(type):
    """Whether it takes an effect to make a value."""
    return holds(type, Ref | Array | Cell)


def has_closure_aggregate(type):
    """Whether a function or continuation takes a tuple or an array with a closure."""
    return any(isinstance(param, Record | Table) and holds(param, Function) for param in type.params)


def order_of(type):
    if isinstance(type, Function):
        return max(order_of(part) + holds(part, Function | Cont) for part in (*type.params, type.result))
    return max(map(order_of, members(type)), default=0)


class TypeNames:
    """Gives each compound type a name, so that programs stay short."""

    def __init__(self):
        self.lines = []
        self._names = {}

    def __call__(self, type):
        match type:
            case Number(text):
                return text
            case Record(parts) if not is_large(type):
                return group(map(self, parts), "[]")
            case Box() | Ref() | Array():
                return f"(%data.{type.__class__.__name__} {self(type.content)})"
            case Table(content, size):
                return f"«{size}; {self(content)}»"
        if type not in self._names:
            self._declare(type)
        return self._names[type]

    def cases(self, type):
        return f"{self(type)}_cases"

    def domain(self, type):
        return with_token(type.mem, (M, M), [self(param) for param in type.params], "[]")

    def _declare(self, type):
        name = self._names[type] = f"T{len(self._names)}"
        if isinstance(type, Sum | Tree):
            cases, keyword = group(map(self, type.cases)), ".rec" if isinstance(type, Tree) else ".let"
            self.lines.append(f"{keyword} {name} = %data.Sum {cases}; .let {name}_cases = {cases};")
        else:
            self.lines.append(f"{'.rec' if isinstance(type, Itself) else '.let'} {name} = {self._spell(type)};")

    def _spell(self, type):
        match type:
            case Record(parts):
                return group(map(self, parts), "[]")
            case Itself():
                return "Π " * (type.type.style == "direct") + self._spell(type.unfolded)
            case Cell(content):
                return f"%mem.Ptr0 [{self(content)}, .I8]"
            case Cont():
                return f".Cn {group(self.domain(type), '[]')}"
            case Function(style="direct"):
                return f"{group(self.domain(type), '[]')} -> {group(self.domain(type.exit), '[]')}"
        return f".Cn {with_return(type.style, self.domain(type), self(type.exit), '[]')}"
