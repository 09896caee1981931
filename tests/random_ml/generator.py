"""Random ML programs that are well typed, end, and make no cycle.

A type is a name, or a tuple that starts with `*`, `->` or `ref`. A scope lists expressions with their types. A
recursive function counts its first argument down, and is in scope only with that argument.
"""

from itertools import count
from random import Random

INTEGERS = ["0", "1", "1", "2", "3", "7", "(-1)", "(-5)", "64", "0x7FFFFFFFFFFFFFFF", "(1 lsl 63)"]
LITERALS = {
    "int": INTEGERS,
    "float": ["0.0", "0.5", "1.", "(-2.25)", "3.1", "1e300"],
    "bool": ["true", "false"],
    "string": ['"a"', '"%d\\t"', '"\\"é\\\\"', '""'],
    "unit": ["()"],
}
OPERATORS = {
    "int": "+ - * + - * / mod land lor lxor lsl lsr asr".split(),
    "float": "+. -. *. /.".split(),
    "bool": ["&&", "||"],
}
BUILTINS = [
    ("not", ("->", "bool", "bool")),
    ("sqrt", ("->", "float", "float")),
    ("float_of_int", ("->", "int", "float")),
    ("int_of_float", ("->", "float", "int")),
    ("print_int", ("->", "int", "unit")),
    ("print_string", ("->", "string", "unit")),
]


def program(seed):
    return Generator(Random(seed)).program()


def spelled(type):
    match type:
        case ("ref", content):
            return f"{spelled(content)} ref"
        case (operator, *parts):
            return f"({f' {operator} '.join(map(spelled, parts))})"
    return type


class Generator:
    def __init__(self, random):
        self.random, self.pick, self.numbers = random, random.choice, count()
        self.variants = {}

    def chance(self, probability):
        return self.random.random() < probability

    def fresh(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def program(self):
        lines = [self.variant() for _ in range(self.pick([1, 2]))]
        own = {self.fresh("E"): self.type(1) for _ in range(2)}
        lines += [f"exception {case} of {spelled(payload)}" for case, payload in own.items()]
        self.exceptions = {"Division_by_zero": "unit", "Failure": "string", **own}
        scope = BUILTINS
        for definition in self.random.sample([self.recursion, self.function, self.reference], 2):
            text, scope = definition(scope, 2)
            lines.append(text)
        for shown in [*scope[len(BUILTINS) :], (self.expression("int", scope, 3), "int")]:
            text = self.show(*shown, scope)
            lines.append(f'let () = try {text} with _ -> print_string "!"' if self.chance(0.9) else f"let () = {text}")
        return "\n".join(lines) + "\n"

    def show(self, value, type, scope):
        """Print all that can be seen of a value. NaN's sign cannot."""
        name = self.fresh("s")
        match type:
            case "int" | "string":
                return f'(print_{type} {value}; print_string " ")'
            case "float":
                return f"(let {name} = {value} in if {name} = {name} then print_float {name})"
            case "bool":
                return f'(print_string (if {value} then "T" else "F"))'
            case "unit":
                return value
            case ("ref", content):
                return self.show(f"(!{value})", content, scope)
            case ("->", param, result):
                return self.show(f"({value} {self.expression(param, scope, 1)})", result, scope)
            case ("*", *parts):
                names = [self.fresh("s") for _ in parts]
                shown = [self.show(name, part, scope) for name, part in zip(names, parts, strict=True)]
                return f"(let {', '.join(names)} = {value} in {'; '.join(shown)})"
        return f"(show_{type} {value})"

    # Types

    def type(self, depth):
        if depth == 0 or self.chance(0.55):
            return self.pick(["int", "int", "int", "float", "bool", "string", "unit", *self.variants, *self.variants])
        kind, size = self.pick([("*", 2), ("*", 3), ("->", 2), ("->", 2), ("ref", 1)])
        return kind, *[self.type(depth - 1) for _ in range(size)]

    def variant(self):
        """The first case is not recursive, and no function takes the variant itself."""
        name, cases = self.fresh("t"), {self.fresh("C"): self.pick(["unit", self.type(1)])}
        for _ in range(self.pick([0, 1, 1, 2])):
            other = self.type(1)
            cases[self.fresh("C")] = self.pick([other, ("*", other, name), ("*", name, "int", name)])
        self.variants[name] = cases
        declared = [case if payload == "unit" else f"{case} of {spelled(payload)}" for case, payload in cases.items()]
        arms = [f'{case} p -> print_string "{case}"; {self.show("p", of, None)}' for case, of in cases.items()]
        return f"type {name} = {' | '.join(declared)}\nlet rec show_{name} = function {' | '.join(arms)}"

    def is_plain(self, type):
        """Storing it cannot close a cycle."""
        return type in LITERALS or (type[0] == "*" and all(map(self.is_plain, type[1:])))

    # Definitions: each gives its text and the scope after it

    def value(self, scope, depth):
        pattern, names = self.pattern(type := self.type(2), refutable=self.chance(0.1))
        return f"let {pattern} = {self.expression(type, scope, depth)}", scope + names

    def reference(self, scope, depth):
        name, type = self.fresh("r"), self.type(1)
        return f"let {name} = ref {self.expression(type, scope, 0)}", [*scope, (name, ("ref", type))]

    def function(self, scope, depth):
        name, (first, second, result) = self.fresh("f"), [self.type(2) for _ in range(3)]
        (x, xs), (y, ys) = self.pattern(first), self.pattern(second)
        body = self.expression(result, scope + xs + ys, depth)
        return f"let {name} {x} {y} = {body}", [*scope, (name, ("->", first, ("->", second, result)))]

    def recursion(self, scope, depth):
        result, n = self.type(1), self.fresh("n")
        group = [(self.fresh("g"), self.type(1)) for _ in range(self.pick([1, 2]))]
        calls = [(f"{name} ({n} - 1)", param) for name, param in group]
        texts = []
        for name, param in group:
            (pattern, names), (call, takes), got = self.pattern(param), self.pick(calls), self.fresh("x")
            inner = [*scope, (n, "int"), *names]
            base, again = self.expression(result, inner, 1), f"{call} {self.expression(takes, inner, 1)}"
            if self.chance(0.6):
                inner += [*[(f"({call})", ("->", takes, result)) for call, takes in calls], (got, result)]
                again = f"let {got} = {again} in {self.expression(result, inner, depth)}"
            texts.append(f"{name} {n} {pattern} : {spelled(result)} = if {n} <= 0 then {base} else {again}")
        outside = [(f"({name} {self.pick([1, 2, 3])})", ("->", param, result)) for name, param in group]
        return "let rec " + "\nand ".join(texts), scope + outside

    # Expressions

    def expression(self, type, scope, depth):
        """Without a scope, a constant."""
        if scope is None:
            return self.build(type, None, 0)
        uses = [(i, use) for i, (text, of) in enumerate(scope) if (use := self.use(text, of, type, scope, depth))]
        if uses and self.chance(0.3 if depth > 0 else 0.8):
            return self.random.choices([use for _, use in uses], [(i + 1) ** 2 for i, _ in uses])[0]()
        if depth <= 0 or self.chance(0.3):
            return self.build(type, scope, depth)
        forms = [self.let, self.let, self.if_, self.match, self.match, self.try_, self.effect, self.effect, self.call]
        return f"({self.pick(forms)(type, scope, depth - 1)})"

    def use(self, text, of, wanted, scope, depth, args=()):
        """A way to get the `wanted` type by calling or reading something, if there is one."""

        def applied():
            return f"({' '.join([text, *[self.expression(arg, scope, depth - 1) for arg in args]])})"

        if of == wanted:
            return applied
        if of == ("ref", wanted):
            return lambda: f"(!{applied()})"
        return of[0] == "->" and depth > 0 and self.use(text, of[2], wanted, scope, depth, (*args, of[1]))

    def build(self, type, scope, depth):
        def part(type):
            return self.expression(type, scope, depth - 1)

        match type:
            case "bool" if depth > 0 and self.chance(0.7):
                operand = self.pick(["int", "int", "float"])
                return f"({part(operand)} {self.pick(['=', '<>', '<', '<=', '>', '>='])} {part(operand)})"
            case "int" | "float" | "bool" if depth > 0:
                return f"({part(type)} {self.pick(OPERATORS[type])} {part(type)})"
            case ("*", *parts):
                return f"({', '.join(map(part, parts))})"
            case ("ref", content):
                return f"(ref {part(content)})"
            case ("->", param, result):
                pattern, names = self.pattern(param)
                return f"(fun {pattern} -> {self.expression(result, scope and scope + names, depth)})"
        if type in LITERALS:
            return self.pick(LITERALS[type])
        case, payload = self.pick([*self.variants[type].items()][: None if depth >= 0 and scope else 1])
        return case if payload == "unit" else f"({case} {part(payload)})"

    def let(self, type, scope, depth):
        text, inner = self.pick([self.value, self.value, self.reference, self.function, self.recursion])(scope, depth)
        return f"{text} in\n  {self.expression(type, inner, depth)}"

    def if_(self, type, scope, depth):
        arms = [self.expression(type, scope, depth), self.perhaps_raise(type, scope, depth, 0.2)]
        self.random.shuffle(arms)
        return f"if {self.expression('bool', scope, 1)} then {arms[0]} else {arms[1]}"

    def perhaps_raise(self, type, scope, depth, probability):
        if not self.chance(probability):
            return self.expression(type, scope, depth)
        case, payload = self.pick([*self.exceptions.items()])
        return f"(raise ({case} {self.expression(payload, scope, 0)}))"

    def match(self, type, scope, depth):
        subject = self.pick([*self.variants, self.type(2)])
        patterns = [self.pattern(subject, refutable=True) for _ in range(self.pick([1, 2, 3]))]
        patterns += [self.pattern(subject)] * self.chance(0.8)
        return f"match {self.expression(subject, scope, 1)} with{self.arms(patterns, type, scope, depth)}"

    def try_(self, type, scope, depth):
        patterns = [self.case_pattern(self.exceptions) for _ in range(self.pick([1, 2]))]
        patterns += [("_", [])] * self.chance(0.5)
        return f"try {self.perhaps_raise(type, scope, depth + 1, 0.3)} with{self.arms(patterns, type, scope, depth)}"

    def arms(self, patterns, type, scope, depth):
        text = ""
        for pattern, names in patterns:
            guard = f" when {self.expression('bool', scope + names, 1)}" if self.chance(0.1) else ""
            text += f"\n  | {pattern}{guard} -> {self.expression(type, scope + names, depth)}"
        return text

    def call(self, type, scope, depth):
        param = self.type(1)
        function, arg = self.expression(("->", param, type), scope, depth), self.expression(param, scope, depth)
        return self.pick([f"{function} {arg}", f"{arg} |> {function}"])

    def effect(self, type, scope, depth):
        i, cells = self.fresh("i"), [(text, of[1]) for text, of in scope if of[0] == "ref"]
        if cells and self.chance(0.7):
            cell, content = self.pick(cells)
            effect = f"{cell} := {self.expression(content, scope if self.is_plain(content) else BUILTINS, depth)}"
        else:
            effect = self.show(*self.pick(scope[-3:]), scope) if depth else self.expression("unit", scope, 1)
        loops = [
            f"for {i} = 1 to 3 do {effect} done",
            f"let {i} = ref 2 in while !{i} > 0 do {i} := !{i} - 1; {effect} done",
        ]
        return f"({self.pick([effect, effect, *loops])}); {self.expression(type, scope, depth)}"

    # Patterns: each gives its text and the names in it

    def pattern(self, type, refutable=False):
        if type[0] == "*" and self.chance(0.7):
            texts, names = zip(*[self.pattern(part, refutable and self.chance(0.6)) for part in type[1:]], strict=True)
            if type[1:] == (type[1], type[1]) and self.chance(0.5):
                return f"(({', '.join(texts)}) | ({', '.join(reversed(texts))}))", [*names[0], *names[1]]
            return f"({', '.join(texts)})", [name for part in names for name in part]
        if refutable and type in self.variants:
            if self.chance(0.2):
                return f"({' | '.join(f'{self.pick([*self.variants[type]])} _' for _ in range(2))})", []
            return self.case_pattern(self.variants[type])
        if refutable and type in ("int", "bool"):
            return self.pick(["0", "(1 | 2)", "(-1)"] if type == "int" else LITERALS[type]), []
        name = self.fresh("x")
        return ("_", []) if self.chance(0.1) else (f"({name} : {spelled(type)})", [(name, type)])

    def case_pattern(self, cases):
        case, payload = self.pick([*cases.items()])
        text, names = self.pattern(payload, refutable=self.chance(0.5))
        return f"({case} {text})", names
