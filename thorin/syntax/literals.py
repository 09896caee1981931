"""The values of literal tokens."""

from __future__ import annotations

import re
from fractions import Fraction
from typing import Protocol, runtime_checkable

from thorin.ir.bits import WORD, bits_of
from thorin.ir.nodes import App, Def, Idx, Lit, idx_size, is_type
from thorin.ir.world import World
from thorin.syntax.lexer import Token

ESCAPES = {"'": 39, '"': 34, "\\": 92, "0": 0, "a": 7, "b": 8, "f": 12, "n": 10, "r": 13, "t": 9, "v": 11}
_SUBSCRIPTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")
_MAX_DIGITS = 2000  # more than any float needs, and fewer than `int` refuses
_MAX_EXPONENT = 5000  # beyond it every format has overflowed


@runtime_checkable
class FloatSyntax(Protocol):
    """How a dialect's type reads and prints its literals."""

    def read_literal(self, type: App, magnitude: Fraction, negative: bool) -> int | None:
        """The bit pattern nearest to a number; None if this type has no such literals."""

    def show_literal(self, type: App, bits: int) -> str | None:
        """A decimal that reads back as `bits`; None if there is none."""


def float_syntax(type: Def) -> FloatSyntax | None:
    meaning = type.axiom.meaning if isinstance(type, App) and type.axiom else None
    return meaning if hasattr(meaning, "read_literal") and isinstance(meaning, FloatSyntax) else None


def constants(world: World) -> dict[str, Def]:
    """The keywords that stand for a node."""
    idx = world.lam(world.pi(world.nat, world.star), ".Idx")
    world.define(idx, world.idx(idx.var), world.true)
    table = {"*": world.star, "★": world.star, "□": world.sorts[1], ".Univ": world.univ, ".Nat": world.nat}
    table |= {".Idx": idx, ".Bool": world.bool_type, ".ff": world.false, ".tt": world.true}
    for width in (1, 8, 16, 32, 64):
        table[f".i{width}"] = world.nat_lit((1 << width) % WORD)
        table[f".I{width}"] = world.idx(table[f".i{width}"])
    return table


def read(world: World, token: Token, type: Def | None) -> Def:
    """The node for a literal, with its ascription if it has one."""
    text = token.text
    if token.type == "STRING" or token.type == "CHAR":
        return world.string(characters(world, token))
    if len(text) > _MAX_DIGITS:
        raise world.error("this number has too many digits")
    if token.type == "SIZED":
        digits, width = re.split("[iI]", text)
        if not 1 <= int(width) <= 64:
            raise world.error("the width of an integer is between 1 and 64")
        return _integer(world, _number(digits), world.idx(world.nat_lit((1 << int(width)) % WORD)))
    if token.type == "INDEX":
        value, size = re.sub("(?<=[0-9])(?=[₀-₉])", "_", text).translate(_SUBSCRIPTS).split("_")
        if int(size) >= WORD:
            raise world.error(f"the size {size} does not fit 64 bits")
        return world.index(int(value) % (int(size) or WORD), int(size) or WORD)
    if type is not None and not is_type(type) and type is not world.univ:
        hint = "; put a type of several words in parentheses" if type.name == ".Idx" else ""
        raise world.error(f"expected a type after `:`, found `{world.show(type)}`{hint}")
    if token.type == "EXTREMUM":
        return (world.top if text in ("⊤", ".top") else world.bot)(type or world.star)
    if token.type == "FLOAT":
        return _float(world, text, type)
    return _integer(world, _number(text), type or world.nat)


def _number(text: str) -> int:
    return int(text, 0 if text.lstrip("+-")[1:2].isalpha() else 10)


def _integer(world: World, value: int, type: Def) -> Def:
    size = (idx_size(type) if isinstance(type.size, Lit) else 1) if isinstance(type, Idx) else WORD
    assert size is not None
    if not (isinstance(type, Idx) or type is world.nat or type is world.univ or _is_opaque(type)):
        raise world.error(f"`{world.show(type)}` has no literals")
    if not -size <= value < size or (size == 1 and value):
        raise world.error(f"the literal {value} does not fit `{world.show(type)}`")
    return world.lit(type, bits_of(world, type, value % size, warns=True))


def _is_opaque(type: Def) -> bool:
    """Whether `type` comes from a dialect or the user, like a pointer. Any bit pattern may be one of its values."""
    return isinstance(type, App) or (not type.ops and type.name is not None)


def _float(world: World, text: str, type: Def | None) -> Def:
    if type is None:
        raise world.error(f"a float literal needs its type, as in `{text}:%math.F64`")
    syntax = float_syntax(type)
    bits = None
    if syntax and isinstance(type, App):
        bits = syntax.read_literal(type, _magnitude(text.lstrip("+-").lower()), text.startswith("-"))
    if bits is None:
        raise world.error(f"`{world.show(type)}` has no float literals")
    return world.lit(type, bits)


def _magnitude(text: str) -> Fraction:
    hexadecimal = text.startswith("0x")
    digits, _, exponent = text.removeprefix("0x").partition("p" if hexadecimal else "e")
    whole, _, fraction = digits.partition(".")
    base = 16 if hexadecimal else 10
    scale = Fraction(2 if hexadecimal else 10) ** max(-_MAX_EXPONENT, min(int(exponent or 0), _MAX_EXPONENT))
    return Fraction(int(whole + fraction, base), base ** len(fraction)) * scale


def characters(world: World, token: Token) -> bytes:
    codes = []
    for digits, escape, character in re.findall(r"\\x([0-9a-fA-F]{2})|(\\?)(.)", token.text[1:-1], re.DOTALL):
        if digits:
            codes.append(int(digits, 16))
        elif escape and character not in ESCAPES:
            raise world.error(f"unknown escape `\\{character}`")
        elif not character.isascii():
            raise world.error(f"`{character}` is not ASCII, which characters and strings must be")
        else:
            codes.append(ESCAPES[character] if escape else ord(character))
    return bytes(codes)
