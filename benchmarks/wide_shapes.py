"""Programs that are wide rather than long: many values live at once, many fields, many types. See shapes.py."""

from __future__ import annotations

from functools import reduce
from random import Random

from shapes import SEED, WORK, Program, has_bit, mix, mixed, program

IN_CPS = [
    ".let Handler = .Cn [M, .I32];",
    ".fun checked(mem: M, n x: .I32, cell: %mem.Ptr0 Handler): [M, .I32] =",
    "    .con again(mem: M) = checked ((mem, %core.wrap.sub 0 (n, 1I32), x, cell),"
    " .cn (m: M, y: .I32) = opaque ((m, y), return));",
    "    .con last(mem: M) = .let (`mem, fail) = %mem.load (mem, cell);"
    " (return, fail)#(%core.icmp.e (x, 0I32)) (mem, x);",
    "    (again, last)#(%core.icmp.e (n, 0I32)) mem;",
    WORK,
    "    .let (`mem, cell) = %mem.alloc (Handler, 0) mem; .let `mem = %mem.store (mem, cell, return);",
]


def guards(size: int) -> Program:
    """Checks in sequence. Each stores a value and may leave early; the arms take no token."""
    count = size // 3
    lines = [WORK, "    .let (m0, cell) = %mem.alloc (.I32, 0) mem;", "    .let x0 = seed;"]
    closing, x = [], SEED
    for k in range(count):
        lines += [
            f"    .let x{k + 1} = {mixed(f'x{k}', f'{k}I32')}; .let m{k + 1} = %mem.store (m{k}, cell, x{k + 1});",
            f"    .con passed{k}() =",
        ]
        closing.append(f"    (passed{k}, .cn () = return (m{k}, 0I32))#(%core.icmp.e (x{k + 1}, 0I32)) ();")
        x = mix(x, k)
    return program([*lines, f"    return (%mem.load (m{count}, cell));", *reversed(closing)], x)


def live_values(size: int) -> Program:
    """Calls in sequence. All the results stay live, and are combined at the end, the last one first."""
    count = size // 2
    lines = [WORK] + [f"    .ret (`mem, x{k}) = opaque $ (mem, {mixed('seed', f'{k}I32')});" for k in range(count)]
    lines.append("    .let sum = seed;")
    total = SEED
    for k in reversed(range(count)):
        lines.append(f"    .let `sum = {mixed('sum', f'x{k}')};")
        total = mix(total, mix(SEED, k))
    return program([*lines, "    return (mem, sum);"], total)


def live_closures(size: int) -> Program:
    """First many closures are made on the heap, and then each is called."""
    count = size // 2
    lines = [
        ".fun make(mem: M, n a: .I32): [M, Unary] =",
        f"    .fun closure(mem: M, x: .I32): [M, .I32] = return (mem, {mixed('x', 'a')});",
        "    .con again(mem: M) = make ((mem, %core.wrap.sub 0 (n, 1I32), a), return);",
        "    (again, .cn (mem: M) = return (mem, closure))#(%core.icmp.e (n, 0I32)) mem;",
        WORK,
        "    .let x = seed;",
    ]
    lines += [f"    .ret (`mem, f{k}) = make $ (mem, 1I32, {k}I32);" for k in range(count)]
    lines += [f"    .ret (`mem, `x) = f{k} $ (mem, x);" for k in range(count)]
    x = SEED
    for k in range(count):
        x = mix(x, k)
    return program([*lines, "    return (mem, x);"], x)


def live_in_cps(size: int) -> Program:
    """Like `live_values`, but each call may go on in a stored handler, so the function stays in CPS."""
    count = size // 2
    lines = IN_CPS + [
        f"    .ret (`mem, x{k}) = checked $ (mem, 1I32, {mixed('seed', f'{k}I32')}, cell);" for k in range(count)
    ]
    lines.append("    .let sum = seed;")
    total = SEED
    for k in reversed(range(count)):
        lines.append(f"    .let `sum = {mixed('sum', f'x{k}')};")
        total = mix(total, mix(SEED, k))
    return program([*lines, "    return (mem, sum);"], total)


def pure_calls(size: int) -> Program:
    """Direct-style calls in sequence, each on the result of the last, and a branch that may return each result."""
    count = size // 3
    lines = [f".lam step(a b: .I32)@.ff: .I32 = {mixed('a', 'b')};", WORK, "    .let x0 = seed;"]
    x = SEED
    for k in range(count):
        lines.append(f"    .let x{k + 1} = step (x{k}, {k}I32);")
        lines.append(f"    .con case{k}(mem: M) = return (mem, x{k + 1});")
    lines.append(f"    .con test{count}(mem: M) = return (mem, x{count});")
    for k in reversed(range(count)):
        lines.append(f"    .con test{k}(mem: M) = (test{k + 1}, case{k})#(%core.icmp.e (seed, -{k + 1}I32)) mem;")
    for k in range(count):
        x = mix(x, k)
    return program([*lines, "    test0 mem;"], x)


def record_types(size: int) -> Program:
    """Many `.rec` types, each with a function type that mentions it."""
    count = size // 4
    lines, calls, x = [], [], SEED
    for k in range(count):
        lines += [
            f".rec Node{k} = [value: .I32, tag: .Idx {k + 2}, next: %mem.Ptr0 Node{k}];",
            f".fun visit{k}(mem: M, p: %mem.Ptr0 Node{k}, x: .I32): [M, .I32] =",
            f"    opaque ((mem, {mixed('x', f'{k}I32')}), return);",
        ]
        calls.append(
            f"    .let (`mem, p{k}) = %mem.alloc (Node{k}, 0) mem; .ret (`mem, `x) = visit{k} $ (mem, p{k}, x);"
        )
        x = mix(x, k)
    return program([*lines, WORK, "    .let x = seed;", *calls, "    return (mem, x);"], x)


def struct_fields(size: int) -> Program:
    """One struct with many fields of two widths, each written and read once through `%mem.lea`."""
    count = max(size // 2, 2)
    types = ", ".join(".I64" if k % 2 else ".I32" for k in range(count))
    lines = [f".let Fields = ({types});", f".let State = [{types}];", WORK]
    lines += ["    .let (`mem, state) = %mem.alloc (State, 0) mem;", "    .let x = seed;"]
    fields = [f"%mem.lea ({count}, Fields, 0) (state, {k}_{count})" for k in range(count)]
    for k, field in enumerate(fields):
        lines.append(f"    .let `mem = %mem.store (mem, {field}, {k}{'I64' if k % 2 else 'I32'});")
    x = SEED
    for k, field in enumerate(fields):
        lines.append(f"    .let (`mem, `y) = %mem.load (mem, {field}); .let `x = {mixed('x', '%core.conv.u .i32 y')};")
        x = mix(x, k)
    return program([*lines, "    return (mem, x);"], x)


def table(size: int) -> Program:
    """One constant table, which many expressions index. It strains `dot`."""
    count = max(size // 2, 5)
    entries = [k * 2654435761 % 2**31 for k in range(count)]
    lines = [".let table = (", *[f"    {entry}I32," for entry in entries], ");", WORK, "    .let x = seed;"]
    x = SEED
    for _ in range(count):
        lines.append(f"    .let `x = {mixed('x', f'table#(%core.conv.u {count} x)')};")
        x = mix(x, entries[x % count])
    return program([*lines, "    return (mem, x);"], x)


def array_update(size: int) -> Program:
    """A loop counts into an array that is a value. `size` is its length, not the lines; it strains `run`."""
    lines = [
        WORK,
        f"    .con loop(mem: M, n: .I32, counts: «{size}; .I32») =",
        f"        .let i = %core.conv.u {size} (%core.wrap.mul 0 (n, n));",
        "        .let more = .ins (counts, i, %core.wrap.add 0 (counts#i, 1I32));",
        "        .con next(mem: M) = loop (mem, %core.wrap.sub 0 (n, 1I32), more);",
        f"        .con done(mem: M) = return (mem, counts#(%core.conv.u {size} (%core.wrap.mul 0 (seed, seed))));",
        "        (next, done)#(%core.icmp.e (n, 0I32)) mem;",
        f"    loop (mem, seed, ‹{size}; 0I32›);",
    ]
    return program(lines, sum(n * n % size == SEED * SEED % size for n in range(1, SEED + 1)))


def live_shuffled(size: int) -> Program:
    """Like `live_values`, but the results are used in a random order, each by a call."""
    count = size // 2
    order = Random(0).sample(range(count), count)
    lines = [WORK] + [f"    .ret (`mem, x{k}) = opaque $ (mem, {mixed('seed', f'{k}I32')});" for k in range(count)]
    lines.append("    .let sum = seed;")
    lines += [f"    .ret (`mem, `sum) = opaque $ (mem, {mixed('sum', f'x{k}')});" for k in order]
    return program([*lines, "    return (mem, sum);"], reduce(mix, [mix(SEED, k) for k in order], SEED))


def shuffled_in_cps(size: int) -> Program:
    """Like `live_shuffled`, in a function that stays in CPS."""
    count = size // 2
    order = Random(0).sample(range(count), count)
    lines = IN_CPS + [
        f"    .ret (`mem, x{k}) = checked $ (mem, 1I32, {mixed('seed', f'{k}I32')}, cell);" for k in range(count)
    ]
    lines.append("    .let sum = seed;")
    lines += [f"    .ret (`mem, `sum) = checked $ (mem, 1I32, {mixed('sum', f'x{k}')}, cell);" for k in order]
    return program([*lines, "    return (mem, sum);"], reduce(mix, [mix(SEED, k) for k in order], SEED))


def parameters(size: int) -> Program:
    """A recursive function with many parameters, and a closure that captures them all."""
    count = max(size // 3, 2)
    names = [f"x{k}" for k in range(count)]
    lines = [".fun turn(mem: M, n: .I32,", *[f"    {name}: .I32," for name in names], "): [M, Unary] ="]
    lines += [
        "    .fun all(mem: M, sum: .I32): [M, .I32] =",
        *[f"        .let `sum = {mixed('sum', x)};" for x in names],
    ]
    lines += [
        "        return (mem, sum);",
        f"    .con again() = turn ((mem, %core.wrap.sub 0 (n, 1I32), {', '.join(names[1:])}, x0), return);",
        "    (again, .cn () = return (mem, all))#(%core.icmp.e (n, 0I32)) ();",
        WORK,
        "    .ret (`mem, one) = opaque $ (mem, 1I32);",
        "    .ret (`mem, f) = turn $ (mem, one,",
        *[f"        {mixed('seed', f'{k}I32')}," for k in range(count)],
        "    );",
    ]
    values = [mix(SEED, k) for k in range(count)]
    return program([*lines, "    f ((mem, seed), return);"], reduce(mix, values[1:] + values[:1], SEED))


def live_refs(size: int) -> Program:
    """Many counted cells stay live across as many branches. Each branch reads one of them, or only lets it go."""
    count = size // 4
    lines = [WORK] + [f"    .let (`mem, r{k}) = %data.ref (mem, {k}I32);" for k in range(count)]
    lines.append(f"    .con join{count}(mem: M, x: .I32) = return (mem, x);")
    for k in reversed(range(count)):
        read = f".let (`mem, y) = %data.get (mem, r{k}); opaque ((mem, {mixed('x', 'y')}), join{k + 1})"
        lines += [
            f"    .con join{k}(mem: M, x: .I32) =",
            f"        .con read(mem: M) = {read};",
            f"        (.cn (mem: M) = join{k + 1} (mem, {mixed('x', '1I32')}), read)#{has_bit('x', 3)} mem;",
        ]
    result = reduce(lambda x, k: mix(x, k if x & 8 else 1), range(count), SEED)
    return program([*lines, "    join0 (mem, seed);"], result)


def match_cases(size: int) -> Program:
    """A sum with many cases, each a box of another type. A switch makes one of them, and a match takes it apart."""
    count = max(size // 3, 3)
    boxes = [f"%data.Box [.I32, .Idx {k + 2}]" for k in range(count)]
    lines = [".let Cases = (", *[f"    {box}," for box in boxes], ");"]
    lines += [WORK, "    .con take(mem: M, s: %data.Sum Cases) = %data.match s ("]
    for k, box in enumerate(boxes):
        lines.append(f"        .cn (y: {box}) = opaque ((mem, {mixed('(%data.unbox y)#0_2', f'{k}I32')}), return),")
    lines.append("    ); (")
    for k in range(count):
        made = f"%data.inject Cases {k}_{count} (%data.box (seed, 1_{k + 2}))"
        lines.append(f"        .cn (mem: M) = take (mem, {made}),")
    return program([*lines, f"    )#(%core.conv.u {count} seed) mem;"], mix(SEED, SEED % count))


def switch_arms(size: int) -> Program:
    """One switch whose many arms meet again. Each stores a value, and takes no token."""
    lines = [WORK, "    .let (m, cell) = %mem.alloc (.I32, 0) mem;"]
    lines.append("    .con join(mem: M) = return (%mem.load (mem, cell)); (")
    lines += [f"        .cn () = join (%mem.store (m, cell, {mixed('seed', f'{k}I32')}))," for k in range(size)]
    return program([*lines, f"    )#(%core.conv.u {size} seed) ();"], mix(SEED, SEED % size))


def function_table(size: int) -> Program:
    """One table of functions, and as many calls through it. Every other call passes the entry to `apply`."""
    count = max(size // 3, 2)
    lines = [
        f".fun entry{k}(mem: M, x: .I32): [M, .I32] = opaque ((mem, {mixed('x', f'{k}I32')}), return);"
        for k in range(count)
    ]
    lines += [".let table = (", *[f"    entry{k}," for k in range(count)], ");", WORK, "    .let x = seed;"]
    chosen, x = f"table#(%core.conv.u {count} x)", SEED
    for k in range(count):
        call = f"apply $ (mem, {chosen}, x)" if k % 2 else f"{chosen} $ (mem, x)"
        lines.append(f"    .ret (`mem, `x) = {call};")
        x = mix(x, x % count)
    return program([*lines, "    return (mem, x);"], x)


def slots(size: int) -> Program:
    """Many slots in one function. A branch may change each, and at the end all are read."""
    count = size // 3
    lines = [WORK]
    for k in range(count):
        lines.append(f"    .let (`m, s{k}) = %mem.slot (.I32, 0) (mem, {k}); .let `mem = %mem.store (m, s{k}, 0I32);")
    lines.append(f"    .con join{count}(mem: M) = .let x = seed;")
    lines += [f"        .let (`mem, `y) = %mem.load (mem, s{k}); .let `x = {mixed('x', 'y')};" for k in range(count)]
    lines.append("        return (mem, x);")
    for k in reversed(range(count)):
        arms = f"join{k + 1}, .cn (mem: M) = join{k + 1} (%mem.store (mem, s{k}, {k}I32))"
        lines.append(f"    .con join{k}(mem: M) = ({arms})#(%core.icmp.ne (seed, -{k + 1}I32)) mem;")
    return program([*lines, "    join0 mem;"], reduce(mix, range(count), SEED))


def chained_types(size: int) -> Program:
    """Like `record_types`, but each type points to the one before, and they differ only in how far that goes."""
    count = size // 4
    lines, calls = [".let Node0 = .I8;"], []
    for k in range(1, count):
        lines += [
            f".rec Node{k} = [value: .I32, next: %mem.Ptr0 Node{k}, before: %mem.Ptr0 Node{k - 1}];",
            f".fun visit{k}(mem: M, p: %mem.Ptr0 Node{k}, x: .I32): [M, .I32] =",
            f"    opaque ((mem, {mixed('x', f'{k}I32')}), return);",
        ]
        calls.append(f"    .let (`m, `p) = %mem.alloc (Node{k}, 0) mem; .ret (`mem, `x) = visit{k} $ (m, p, x);")
    lines += [WORK, "    .let x = seed;", *calls, "    return (mem, x);"]
    return program(lines, reduce(mix, range(1, count), SEED))


def insertions(size: int) -> Program:
    """An array value gets its elements one by one, and then each is read."""
    count = max(size // 2, 2)
    lines = [WORK, f"    .let t = ‹{count}; seed›;"]
    lines += [f"    .let `t = .ins (t, {k}_{count}, {mixed('seed', f'{k}I32')});" for k in range(count)]
    lines.append("    .let x = seed;")
    lines += [f"    .let `x = {mixed('x', f't#{k}_{count}')};" for k in range(count)]
    return program([*lines, "    return (mem, x);"], reduce(mix, [mix(SEED, k) for k in range(count)], SEED))


SHAPES = {
    shape.__name__: shape
    for shape in (
        guards,
        live_values,
        live_closures,
        live_in_cps,
        pure_calls,
        record_types,
        struct_fields,
        table,
        array_update,
        live_shuffled,
        shuffled_in_cps,
        parameters,
        live_refs,
        match_cases,
        switch_arms,
        function_table,
        slots,
        chained_types,
        insertions,
    )
}
