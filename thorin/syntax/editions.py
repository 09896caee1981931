"""The editions of the syntax. The 2022 edition is a way in: it retags a few tokens and respells some operations."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from thorin.ir.source import Source, Span, ThorinError
from thorin.syntax.lexer import Token


class Edition(NamedTuple):
    name: str
    retag: Callable[[Source, list[Token]], list[Token]]
    respell: Callable[[str], str | None]  # the native expression for an annex name, if it differs
    ignored_imports: frozenset[str] = frozenset()


_ONLY_2024 = frozenset(
    ".plugin .con .fun .ccon .cfun .rec .and .where .end .ret .lm λ .fn .Fn ` $ "
    ".I1 .I8 .I16 .I32 .I64 .i1 .i8 .i16 .i32 .i64".split()
)
_NAMES_2022 = ("%core.Real", "%core.rop.", "%core.rcmp.", "%core.nop.")
_UNSUPPORTED_2022 = frozenset(["def", "Sigma", "Arr", "pack", "Pi"])
_TAGS_2022 = {"CN": "CON22", "LAM": "LAM22", "PI": "PI22", "CN_TYPE": "CN_TYPE22", "_AT": "AT22"}

_FORMAT = "(%math.format {})".format
_SIZED = "λ (s: .Nat) = %core.{tag}.{sub} @s"
_TYPED = "λ (T: *) = %{dialect}.{tag} @T"

# Keyed by a full name, or by dialect and tag.
_SPELLINGS_2022 = {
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
_BIT2_2022 = {"_and": "and_", "_or": "or_", "_xor": "xor_", "a": "fst", "b": "snd", "na": "nfst", "nb": "nsnd"}


def _respell_2022(name: str) -> str | None:
    dialect, tag, sub = [*name[1:].split(".", 2), "", ""][:3]
    template = _SPELLINGS_2022.get(name[1:]) or _SPELLINGS_2022.get(f"{dialect}.{tag}")
    if template is None or bool(sub) != ("{sub}" in template or (name[1:] in _SPELLINGS_2022 and bool(sub))):
        return None
    return template.format(dialect=dialect, tag=tag, sub=_BIT2_2022.get(sub, sub) if tag == "bit2" else sub)


def _retag_2022(source: Source, tokens: list[Token]) -> list[Token]:
    for position, token in enumerate(tokens):
        if _is_unsupported_2022(tokens, position):
            span = Span(source, token.start - 1, token.end)
            raise ThorinError(f"`.{token.text}` of the 2022 edition is not supported; use `.rec`", span)
        if _is_2024(token):
            raise ThorinError(f"`{token.text}` is not part of the 2022 edition", Span(source, token.start, token.end))
    return [Token(_TAGS_2022[t.type], t.text, t.start, t.end) if t.type in _TAGS_2022 else t for t in tokens]


EDITIONS = {
    "2024": Edition("2024", lambda _, tokens: tokens, lambda _: None),
    "2022": Edition("2022", _retag_2022, _respell_2022, frozenset(["tool"])),
}
NATIVE = EDITIONS["2024"]


def candidates(tokens: list[Token]) -> list[Edition]:
    """The editions that a file may be written in, the likelier one first."""
    if any(_is_2024(token) for token in tokens):
        return [NATIVE]
    if any(_is_2022(tokens, position) for position in range(len(tokens))):
        return [EDITIONS["2022"]]
    return [NATIVE, EDITIONS["2022"]]


def _is_2024(token: Token) -> bool:
    return token.text in _ONLY_2024 or token.type in ("STRING", "CHAR", "SIZED") or token.text.startswith("%math.")


def _is_2022(tokens: list[Token], position: int) -> bool:
    token = tokens[position]
    if token.type == "CN":
        first, second = [*[token.type for token in tokens[position + 1 : position + 3]], "", ""][:2]
        return first == "EXTERN" or (first == "ID" and second in ("LBRACKET", "LPAREN", "BANG", "ID"))
    return token.type == "BANG" or token.text.startswith(_NAMES_2022) or _is_unsupported_2022(tokens, position)


def _is_unsupported_2022(tokens: list[Token], position: int) -> bool:
    return tokens[position].text in _UNSUPPORTED_2022 and position > 0 and tokens[position - 1].type == "DOT"
