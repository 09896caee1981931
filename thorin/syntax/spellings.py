"""How operations were spelled before the 2024 edition."""

from __future__ import annotations

import re

from thorin.ir.nodes import Def, Lit, Pi
from thorin.ir.source import Note, ThorinError
from thorin.ir.world import World

_FORMAT = "(%math.format {})".format
_SIZED = "λ (s: .Nat) = %core.{tag}.{sub} @s"
_TYPED = "λ (T: *) = %{dialect}.{tag} @T"

# Keyed by a full name, or by dialect and tag.
_SPELLINGS = {
    "core.Real": f"λ (w: .Nat) = %math.F {_FORMAT('w')}",
    "core.nop": "%core.nat.{sub}",
    "core.wrap": "λ (m s: .Nat) = %core.wrap.{sub} @s m",
    "core.shr": _SIZED,
    "core.icmp": _SIZED,
    "core.bit1": _SIZED + " 0",
    "core.bit2": _SIZED + " 0",
    "core.div": "λ (s: .Nat)(mem: %mem.M, x y: .Idx s) = %core.div.{sub} @s (mem, (x, y))",
    "core.rop": f"λ (m w: .Nat) = %math.arith.{{sub}} @{_FORMAT('w')} m",
    "core.rcmp": f"λ (m w: .Nat) = %math.cmp.{{sub}} @{_FORMAT('w')} m",
    "core.conv.s2s": "λ (ds ss: .Nat) = %core.conv.s @ss ds",
    "core.conv.u2u": "λ (ds ss: .Nat) = %core.conv.u @ss ds",
    "core.conv.s2r": f"λ (dw ss: .Nat) = %math.conv.s2f @ss {_FORMAT('dw')}",
    "core.conv.u2r": f"λ (dw ss: .Nat) = %math.conv.u2f @ss {_FORMAT('dw')}",
    "core.conv.r2s": f"λ (ds sw: .Nat) = %math.conv.f2s @{_FORMAT('sw')} ds",
    "core.conv.r2u": f"λ (ds sw: .Nat) = %math.conv.f2u @{_FORMAT('sw')} ds",
    "core.conv.r2r": f"λ (dw sw: .Nat) = %math.conv.f2f @{_FORMAT('sw')} {_FORMAT('dw')}",
    "core.bitcast": "λ (D S: *) = %core.bitcast @S D",
    "core.pe.known": "λ (T: *) = %core.pe.known @T",
    "mem.load": "λ (T: *, a: .Nat) = %mem.load @(T, a)",
    "mem.store": "λ (T: *, a: .Nat) = %mem.store @(T, a)",
    "autodiff.autodiff": "λ (T: *) = %autodiff.ad @T",
    "autodiff.autodiff_type": "%autodiff.AD",
    "autodiff.tangent_type": "%autodiff.Tangent",
    "autodiff.add": _TYPED,
    "refly.Code": "%refly.Code ⊤",
    "refly.reify": _TYPED,
    "refly.reflect": _TYPED,
    "refly.gid": _TYPED,
    "refly.refine": "λ .(T U: *)(c: %refly.Code T, i: .Nat, d: %refly.Code U) = %refly.refine (T, U) (c, i, d)",
    "refly.dbg": "λ (T: *)(x: T) = %refly.dbg.{sub} @T (%refly.debug, x)",
    "demo.constIdx": "%demo.const_idx",
}
_BIT2 = {"_and": "and_", "_or": "or_", "_xor": "xor_", "a": "fst", "b": "snd", "na": "nfst", "nb": "nsnd"}


def of_2022(name: str) -> str | None:
    dialect, tag, sub = [*name[1:].split(".", 2), "", ""][:3]
    own, family = _SPELLINGS.get(name[1:]), _SPELLINGS.get(f"{dialect}.{tag}")
    if sub and own:  # `%core.conv.s2s` has an entry to itself
        template = own
    elif family and bool(sub) == ("{sub}" in family):  # `%core.wrap` needs a subtag; `%mem.load` takes none
        template = family
    else:
        return of_2023(name)
    return template.format(dialect=dialect, tag=tag, sub=_BIT2.get(sub, sub) if tag == "bit2" else sub)


def of_2023(name: str) -> str | None:
    """The integer types and their sizes were names of `%core`."""
    return name.removeprefix("%core") if re.fullmatch(r"%core\.[iI](1|8|16|32|64)", name) else None


def outdated_name(name: str) -> list[Note]:
    """For a name that only the 2022 edition has."""
    ours = re.search(r"%[\w.]+", of_2022(name) or "") if name.startswith("%") else None
    if not ours or ours[0] == name:
        return []
    return [Note(f"that is its name in the 2022 edition; since 2023 it is `{ours[0]}`")]


def outdated_call(world: World, name: str, args: list[Def], is_2022: bool) -> ThorinError | None:
    """For an ill-typed call of an operation that would be right in some other year."""
    operation = world.annexes.get(name)
    if not (operation and isinstance(operation.type, Pi) and operation.type.implicit):
        return None
    first, *rest = args
    parts = world.parts(first) if world.count(first.type) == 2 else []
    if _fits(world, operation, first, rest):
        when, size, modes = "from late 2022 until implicit arguments came in 2023", first, rest[:-1]
    elif not is_2022 and parts and _fits(world, operation, parts[1], [parts[0], *rest]):
        when, size, modes = "in the 2022 edition, until 2023", parts[1], [parts[0]]
    else:
        return None
    since_2023 = " ".join([name, *[_operand(world, mode) for mode in modes], "…"])
    notes = [Note(f"in the 2024 edition, the size or type is inferred: write `{since_2023}`")]
    if is_2022 and modes and name.startswith("%core.wrap."):
        pair = f"({_operand(world, modes[0])}, {_operand(world, size)})"
        notes.insert(0, Note(f"in this file, which is of 2022, write `{name} {pair} …`"))
    return world.error(f"these arguments of `{name}` are as they were written {when}", *notes)


def _fits(world: World, operation: Def, implicit: Def, rest: list[Def]) -> bool:
    try:
        return bool(rest and world.call(world.app(operation, implicit), *rest))
    except ThorinError:
        return False


def _operand(world: World, node: Def) -> str:
    text = str(node.value) if isinstance(node, Lit) and node.type is world.nat else world.show(node)
    return f"({text})" if " " in text and not text.startswith("(") else text
