"""Keeps the program's exports apart from the C functions that its code calls.

    .lam .extern pow(a b: .I32): .I32 = ...;

A module has one `pow`. If this program also uses `%math.pow`, that is an error. If not, the export stands, and LLVM
must be kept from calling `pow` unasked. Internal names need no such care, since they all start with `thorin.`.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping

from thorin.backends.llvm.text import symbol
from thorin.ir.nodes import Lam
from thorin.ir.source import Note, ThorinError


def _with_floats(names: str) -> frozenset[str]:
    return frozenset(name + suffix for name in names.split() for suffix in ("", "f"))


# An intrinsic of the same name may become a call of one of these.
_LIBM = _with_floats("""acos asin atan atan2 ceil cos cosh exp exp10 exp2 floor fma ldexp log log10 log2 nearbyint pow
    rint round roundeven sin sincos sinh tan tanh trunc""")
_MEMORY = frozenset(["memcpy", "memmove", "memset"])
# What the optimizer puts in place of a loop or of another call, as `puts` for `printf`.
_UNASKED = {
    *_LIBM,
    *_MEMORY,
    *_with_floats("acosh asinh atanh cbrt expm1 fmod log1p logb sqrt"),
    *"""bcmp calloc fputc fputs fwrite malloc memccpy memchr memcmp mempcpy memrchr memset_pattern16 putchar puts
    snprintf sprintf stpcpy stpncpy strcat strchr strcpy strdup strlcat strlcpy strlen strncat strncmp strncpy strnlen
    vsnprintf vsprintf wcslen""".split(),
}
# The instructions for which the code generator calls a function.
_BEHIND_INSTRUCTIONS = {
    "fmod": r"= frem [a-z ]*double ",
    "fmodf": r"= frem ",
    **dict.fromkeys(["__divti3", "__modti3", "__udivti3", "__umodti3"], r"= [su](div|rem) i128 "),
    **dict.fromkeys(["__extendhfsf2", "__extendhfdf2", "__truncsfhf2", "__truncdfhf2"], r"\bhalf\b"),
}
_FLOAT_INTRINSIC = re.compile(r"llvm\.(\w+)\.f(32|64)")

_FILL = """\
define internal void @{name}(ptr %to, i8 %byte, i64 %size, i1 %volatile) {{
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %more = icmp ult i64 %i, %size
  br i1 %more, label %body, label %done
body:
  %cell = getelementptr i8, ptr %to, i64 %i
  store i8 %byte, ptr %cell
  %next = add i64 %i, 1
  br label %loop
done:
  ret void
}}"""

_MOVE = """\
define internal void @{name}(ptr %to, ptr %from, i64 %size, i1 %volatile) {{
entry:
  %upwards = icmp ult ptr %to, %from
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %more = icmp ult i64 %i, %size
  br i1 %more, label %body, label %done
body:
  %next = add i64 %i, 1
  %mirrored = sub i64 %size, %next
  %offset = select i1 %upwards, i64 %i, i64 %mirrored
  %source = getelementptr i8, ptr %from, i64 %offset
  %cell = getelementptr i8, ptr %to, i64 %offset
  %byte = load i8, ptr %source
  store i8 %byte, ptr %cell
  br label %loop
done:
  ret void
}}"""

_LOOPS = {"llvm.memset.p0.i64": _FILL, "llvm.memcpy.p0.p0.i64": _MOVE, "llvm.memmove.p0.p0.i64": _MOVE}

_OUT_OF_LINE = """\
define internal {type} @{name}({params}) noinline {{
  %result = call {type} @{intrinsic}({params})
  ret {type} %result
}}"""


def c_symbol(name: str, function: Lam) -> str:
    """The symbol of an export or of a C function."""
    if name.startswith(("llvm.", "thorin.")) or name == "_GLOBAL_OFFSET_TABLE_":
        raise ThorinError(f"the symbol `{name}` is reserved", function.span)
    return symbol(name)


def guard_exports(exports: Mapping[str, Lam], declared: Mapping[str, str], parts: list[str]) -> list[str]:
    """`parts` are the definitions and declarations of a module, and `declared` has those that its code asked for."""
    for name in _called(exports, declared, parts):
        if name in exports:
            message = f"the export `{name}` takes the place of the C function of that name, which this program calls"
            raise ThorinError(message, exports[name].span, Note("give the export another name"))
    if _UNASKED.isdisjoint(exports):
        return parts
    stand_ins = dict(_stand_ins(exports, declared))

    def redirect(call: re.Match[str]) -> str:
        return f"@thorin.{call[1]}(" if call[1] in stand_ins else call[0]

    parts = [re.sub(r"@(llvm\.[\w.]+)\(", redirect, part) if part.startswith("define") else part for part in parts]
    return without_builtins([*parts, *stand_ins.values()])


def without_builtins(parts: list[str]) -> list[str]:
    """Have LLVM neither look into calls of the C library, nor add any."""
    return [re.sub(r"(?m)^(define .*?)(( !dbg !\d+)? \{)$", r'\1 "no-builtins"\2', part) for part in parts]


def _called(exports: Collection[str], declared: Mapping[str, str], parts: list[str]) -> Iterator[str]:
    yield from [_libm_function(name) or name for name in declared]
    for name, instruction in _BEHIND_INSTRUCTIONS.items():
        if name in exports and any(re.search(instruction, part) for part in parts):
            yield name


def _libm_function(intrinsic: str) -> str | None:
    match = _FLOAT_INTRINSIC.fullmatch(intrinsic)
    return match[1] + "f" * (match[2] == "32") if match and match[1] in _LIBM else None


def _stand_ins(exports: Collection[str], declared: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Definitions for the intrinsics that could lead to an export, since `no-builtins` does not hold for those."""
    for intrinsic, declaration in declared.items():
        name = f"thorin.{intrinsic}"
        if intrinsic in _LOOPS and not _MEMORY.isdisjoint(exports):
            yield intrinsic, _LOOPS[intrinsic].format(name=name)
        elif _libm_function(intrinsic) and not _LIBM.isdisjoint(exports):
            # Side by side, `sin` and `cos` would become `sincos`; next to a conversion, `floor` becomes `floorf`.
            type = "float" if intrinsic.endswith("f32") else "double"
            params = ", ".join(f"{type} %x{i}" for i in range(declaration.count(",") + 1))
            yield intrinsic, _OUT_OF_LINE.format(type=type, name=name, intrinsic=intrinsic, params=params)
