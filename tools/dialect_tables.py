"""Writes the tables of docs/dialects.md from the declarations and `///` comments in thorin/dialects/*.thorin.

python tools/dialect_tables.py
"""

import re
from pathlib import Path

from thorin.dialects.base.registry import BUILT_IN, Registry
from thorin.ir.source import Limits
from thorin.syntax import ast
from thorin.syntax.editions import NATIVE

PAGE = Path(__file__).parent.parent / "docs/dialects.md"
MARKER = "<!-- tools/dialect_tables.py writes the rest of this page. -->\n"


def page() -> str:
    introduction = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    return "\n".join([introduction + MARKER, *[section(name) for name in BUILT_IN]])


def section(dialect: str) -> str:
    source = Registry().get(dialect).source()
    text, end = source.text, 0
    rows: list[tuple[list[str], str]] = []
    private: dict[str, str] = {}  # abbreviations that only this file sees
    for decl in NATIVE.parse(source, Limits()).decls:
        comment = " ".join(re.findall(r"^/// (.*)", text[end : decl.start], re.MULTILINE))
        end = decl.end
        name, signature = describe(decl, text)
        if not (name.startswith("%") or name in Registry().get(dialect).plain_names):
            private[name] = signature.removeprefix(" = ")
            continue
        if comment or not rows:
            rows.append(([], comment))
        signature = re.sub(r"(?<=^: )\w+$", lambda word: private.get(word[0], word[0]), signature)
        rows[-1][0].append(f"`{name}{signature}`")
    summary = " ".join(re.findall(r"^// (.*)", text.partition("\n\n")[0], re.MULTILINE))
    table = [f"| {'<br>'.join(declarations)} | {comment} |" for declarations, comment in rows]
    return "\n".join([f"## {dialect}", "", summary, "", "| Declaration | Meaning |", "| --- | --- |", *table, ""])


def describe(decl: ast.Node, text: str) -> tuple[str, str]:
    """The name that `decl` declares, and what follows it up to any body."""

    def between(start: int, end: int) -> str:
        return " ".join(text[start:end].split()).replace("( ", "(").replace(" )", ")")

    if isinstance(decl, ast.Axiom):
        return decl.name.text, between(decl.name.end, decl.end)
    if isinstance(decl, ast.Let):
        return decl.pattern.name or "", f" = {between(decl.value.start, decl.end)}"
    assert isinstance(decl, ast.Group)
    member = decl.members[0]
    assert member.name and member.body
    body = member.body
    while isinstance(body, ast.Lambda) and body.body:  # a second implicit domain needs a lambda of its own
        body = body.body
    header = between(member.name.end, body.start).removesuffix(" =")
    return member.name.text, header if header.startswith(("(", ":")) else f" {header}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
