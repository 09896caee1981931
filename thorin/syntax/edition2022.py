"""The 2022 edition is a way in: it retags a few tokens of the 2024 edition, and respells some operations."""

from __future__ import annotations

from itertools import chain, pairwise

from thorin.ir.source import Limits, Source, Span, ThorinError
from thorin.syntax import ast, edition2024
from thorin.syntax.lexer import Token, scan, tokenize

_OLD_NAMES = ("%core.Real", "%core.rop.", "%core.rcmp.", "%core.nop.")
_UNSUPPORTED = frozenset(["def", "Sigma", "Arr", "pack", "Pi"])
_TAGS = {"CN": "CON22", "LAM": "LAM22", "PI": "PI22", "CN_TYPE": "CN_TYPE22", "_AT": "AT22"}
_EDGE = Token("", "", 0, 0)  # before the first token, and after the last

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


def parse(source: Source, limits: Limits) -> ast.Module:
    tokens = tokenize(source, limits)
    for before, token in pairwise([_EDGE, *tokens]):
        if _is_unsupported(before, token):
            span = Span(source, before.start, token.end)
            raise ThorinError(f"`.{token.text}` of the 2022 edition is not supported; use `.rec`", span)
        if edition2024.is_new(token):
            raise ThorinError(f"`{token.text}` is not part of the 2022 edition", Span(source, token.start, token.end))
        token.type = _TAGS.get(token.type, token.type)
    return edition2024.parse_tokens(source, tokens)


def claims(source: Source, limits: Limits) -> bool:
    pairs = pairwise(chain([_EDGE], scan(source, limits), [_EDGE]))
    return any(_is_old(before, token, after) for (before, token), (_, after) in pairwise(pairs))


def respell(name: str) -> str | None:
    dialect, tag, sub = [*name[1:].split(".", 2), "", ""][:3]
    own, family = _SPELLINGS.get(name[1:]), _SPELLINGS.get(f"{dialect}.{tag}")
    if sub and own:  # `%core.conv.s2s` has an entry to itself
        template = own
    elif family and bool(sub) == ("{sub}" in family):  # `%core.wrap` needs a subtag; `%mem.load` takes none
        template = family
    else:
        return None
    return template.format(dialect=dialect, tag=tag, sub=_BIT2.get(sub, sub) if tag == "bit2" else sub)


def _is_old(before: Token, token: Token, after: Token) -> bool:
    if before.type == "CN" and token.type == "EXTERN":
        return True
    if before.type == "CN" and token.type == "ID":  # a name, if a parameter follows
        return after.type in ("LBRACKET", "LPAREN", "BANG", "ID")
    return token.type == "BANG" or token.text.startswith(_OLD_NAMES) or _is_unsupported(before, token)


def _is_unsupported(before: Token, token: Token) -> bool:
    return before.type == "DOT" and token.text in _UNSUPPORTED
