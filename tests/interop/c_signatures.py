"""Seeded C signatures, as a Thorin program and a C program that call each other and check every scalar.

For a long run:  python tests/interop/c_signatures.py --count 1000 [--target aarch64-linux-gnu] [-O 0]
"""

import argparse
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import thorin
from thorin.backends.llvm.targets import find_target
from thorin.backends.native.codegen import Code


@dataclass(frozen=True)
class Scalar:
    thorin: str
    c: str
    bound: int = 0  # how many values an integer has
    spare: bool = False  # whether it leaves bits of the C type unused


@dataclass(frozen=True)
class Array:
    element: object
    length: int


@dataclass(frozen=True)
class Struct:
    name: str
    members: tuple
    gap: int  # where a `[]` stands among the members, if anywhere


@dataclass(frozen=True)
class Signature:
    name: str
    params: tuple
    result: object  # None for void
    structs: tuple
    indirect: bool  # Thorin calls C through a function pointer


FLOATS = [Scalar("%math.F32", "float"), Scalar("%math.F64", "double")] * 3 + [Scalar("%math.F16", "_Float16")]
INTEGERS = [Scalar(f".I{bits}", f"uint{bits}_t", 1 << bits) for bits in (8, 16, 32, 64)] * 2 + [
    Scalar("%mem.Ptr0 .I8", "void *", 1 << 64),
    Scalar(".Bool", "bool", 2),
    Scalar(".Idx 100", "uint8_t", 100, spare=True),
    Scalar(".Idx 1000000", "uint32_t", 1000000, spare=True),
]


def generate(seed):
    rng, structs = random.Random(seed), []

    def scalars():
        return rng.choice([INTEGERS + FLOATS, INTEGERS + FLOATS, INTEGERS, FLOATS, [rng.choice(FLOATS)]])

    def member(pool, depth):
        roll = rng.random()
        if depth == 2 or roll < 0.7:
            return rng.choice(pool)
        return Array(member(pool, depth + 1), rng.randint(2, 3)) if roll < 0.87 else struct(pool, depth + 1)

    def struct(pool, depth):
        members = tuple(member(pool, depth) for _ in range(rng.choice([1, 2, 2, 2, 3, 3, 4, 5])))
        structs.append(Struct(f"S{seed}_{len(structs)}", members, rng.randrange(30)))
        return structs[-1]

    pool, share = scalars(), rng.choice([0.15, 0.4, 0.8])
    count = rng.choice([rng.randint(0, 5), rng.randint(6, 16)])
    params = tuple(struct(scalars(), 0) if rng.random() < share else rng.choice(pool) for _ in range(count))
    result = rng.choices([None, rng.choice(INTEGERS + FLOATS), struct(scalars(), 0)], [1, 2, 7])[0]
    return Signature(f"f{seed}", params, result, tuple(structs), rng.random() < 0.25)


# Thorin only moves values between memory and calls, so a fault in one direction cannot cancel one in the other.


def thorin_type(type):
    if isinstance(type, Array):
        return f"«{type.length}; {thorin_type(type.element)}»"
    return "[]" if type is None else type.name if isinstance(type, Struct) else type.thorin


def thorin_structs(signatures):
    lines = []
    for struct in [struct for signature in signatures for struct in signature.structs]:
        members = [thorin_type(member) for member in struct.members]
        members[struct.gap : struct.gap] = ["[]"] * (struct.gap <= len(members))
        lines.append(f".rec {struct.name} = [{', '.join(members)}];")
    return "\n".join(lines)


def thorin_program(signatures):
    lines = [".plugin core;", ".plugin math;", ".let M = %mem.M;", ".ccon mailbox [M, .Cn [M, %mem.Ptr0 .I8]];"]
    lines.append(thorin_structs(signatures))
    for signature in signatures:
        name, result = signature.name, thorin_type(signature.result)
        params = f"[{', '.join(map(thorin_type, signature.params))}]"
        domain = f"[M, {params}, .Cn [M, {result}]]"
        lines.append(f"""
.ccon c_{name} {domain};
.con .extern call_{name}(mem: M, f: .Cn {domain}, in: %mem.Ptr0 {params}, out: %mem.Ptr0 ({result}), k: .Cn M) =
    .let (`mem, args) = %mem.load (mem, in);
    {"f" if signature.indirect else f"c_{name}"} (mem, args, .cn (mem: M, r: {result}) = k (%mem.store (mem, out, r)));
.con .extern thorin_{name}(mem: M, args: {params}, k: .Cn [M, {result}]) =
    mailbox (mem, .cn (mem: M, box: %mem.Ptr0 .I8) =
        .let (`mem, r) = %mem.load (mem, %core.bitcast (%mem.Ptr0 ({result})) box);
        k (%mem.store (mem, %core.bitcast (%mem.Ptr0 {params}) box, args), r));""")
    return "\n".join(lines)


def c_declaration(type, name):
    if isinstance(type, Array):
        return c_declaration(type.element, f"{name}[{type.length}]")
    return f"{'void' if type is None else f'struct {type.name}' if isinstance(type, Struct) else type.c} {name}"


def c_structs(signature):
    bodies = [" ".join(f"{c_declaration(m, f'm{i}')};" for i, m in enumerate(s.members)) for s in signature.structs]
    return "\n".join(f"struct {s.name} {{ {body} }};" for s, body in zip(signature.structs, bodies, strict=True))


def c_prototype(signature, name):
    params = ", ".join(c_declaration(param, f"a{i}") for i, param in enumerate(signature.params))
    return c_declaration(signature.result, f"{name}({params or 'void'})")


def leaves(type, path, rng):
    """The C expression, the type and a random value of each scalar."""
    if isinstance(type, Array):
        return [leaf for i in range(type.length) for leaf in leaves(type.element, f"{path}[{i}]", rng)]
    if isinstance(type, Struct):
        return [leaf for i, member in enumerate(type.members) for leaf in leaves(member, f"{path}.m{i}", rng)]
    if type is None:
        return []
    return [(path, type, f"{rng.randrange(type.bound)}u" if type.bound else rng.randint(-1000, 1000) / 4)]


def assign(scalars, prefix, in_memory=False):
    """Spare bits are set in what is passed to Thorin, which must not rely on them."""
    noise = [f" | ~0u << {type.bound.bit_length()}" * (type.spare and not in_memory) for _, type, _ in scalars]
    return " ".join(
        f"{prefix}{path} = ({type.c})({value}{bits});" for (path, type, value), bits in zip(scalars, noise, strict=True)
    )


def check(scalars, prefix, in_memory=False):
    """Spare bits are zero in what is passed to C, and unspecified in memory."""
    masks = [f" & {(1 << type.bound.bit_length()) - 1}" * (type.spare and in_memory) for _, type, _ in scalars]
    return " ".join(
        f"CHECK(({prefix}{path}{mask}) == ({type.c}){value});"
        for (path, type, value), mask in zip(scalars, masks, strict=True)
    )


def c_test(signature):
    name, rng, count = signature.name, random.Random(signature.name), len(signature.params)
    args = [leaf for i, param in enumerate(signature.params) for leaf in leaves(param, f"a{i}", rng)]
    result = leaves(signature.result, "r", rng)
    r = c_declaration(signature.result or INTEGERS[0], "r")
    return f"""{c_structs(signature)}
struct in_{name} {{ {" ".join(f"{c_declaration(p, f'a{i}')};" for i, p in enumerate(signature.params))} char end; }};
{c_prototype(signature, f"thorin_{name}")};
void call_{name}(void *, void *, void *);
{c_prototype(signature, f"c_{name}")} {{
    calls++; {check(args, "")}
    {f"{r}; {assign(result, '')} return r;" if signature.result else ""}
}}
static void test_{name}(void) {{
    struct in_{name} in; struct {{ {r}; char guard[8]; }} out = {{.guard = "intact"}};
    {assign(args, "in.", in_memory=True)}
    call_{name}(c_{name}, &in, &out);
    {check(result, "out.", in_memory=True)}
    union {{ {r}; struct in_{name} in; }} box; memset(&box, 0xA5, sizeof box); current = &box;
    {assign(result, "box.", in_memory=True)} {assign(args, "in.")}
    {"out.r = " if signature.result else ""}thorin_{name}({", ".join(f"in.a{i}" for i in range(count))});
    {check(args, "box.in.", in_memory=True)} {check(result, "out.")} CHECK(!strcmp(out.guard, "intact"));
}}"""


def c_program(signatures):
    return f"""#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#define CHECK(fact) ((fact) || printf("%s: %s\\n", __func__, #fact))
static int calls;
static void *current;
void *mailbox(void) {{ return current; }}
{"".join(map(c_test, signatures))}
int main(void) {{
    {" ".join(f"test_{signature.name}();" for signature in signatures)}
    printf("%d agree\\n", calls);
}}
"""


def tools(target):
    """The C compiler for a target, and what runs its programs."""
    if find_target(target) == find_target(None):
        return ["gcc"], []
    arch = find_target(target).arch
    return [f"{arch}-linux-gnu-gcc", "-static"], [f"qemu-{arch}"]


def cross_check(seeds, folder, target=None, level=2):
    """What the two programs print: `N agree`, after a line for each scalar that arrived wrong."""
    signatures = [generate(seed) for seed in seeds]
    text = thorin.parse(thorin_program(signatures)).to_llvm(level, target=target)
    (folder / "thorin.o").write_bytes(Code(text, find_target(target), level).object())
    (folder / "host.c").write_text(c_program(signatures))
    compiler, emulator = tools(target)
    subprocess.run([*compiler, "-w", "host.c", "thorin.o", "-o", "program"], cwd=folder, check=True, timeout=600)
    return subprocess.run([*emulator, "./program"], cwd=folder, stdout=subprocess.PIPE, text=True, timeout=60).stdout


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--target")
    parser.add_argument("-O", dest="level", type=int, default=2)
    args, failed = parser.parse_args(), False
    for start in range(0, args.count, 100):
        seeds = range(args.seed + start, args.seed + min(start + 100, args.count))
        with tempfile.TemporaryDirectory() as folder:
            printed = cross_check(seeds, Path(folder), args.target, args.level)
        print(f"seeds {seeds[0]} to {seeds[-1]}: {printed or 'crashed'}".strip(), flush=True)
        failed |= printed != f"{len(seeds)} agree\n"
    return failed


if __name__ == "__main__":
    sys.exit(main())
