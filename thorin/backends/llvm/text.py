"""The text of a module: symbols, declarations and constants."""

from __future__ import annotations

import re

_PLAIN = re.compile(r"[A-Za-z_$][\w.$]*", re.ASCII)


def escape(data: bytes) -> str:
    return "".join(chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}" for byte in data)


def symbol(name: str) -> str:
    return f"@{name}" if _PLAIN.fullmatch(name) else f'@"{escape(name.encode(errors="replace"))}"'


def stem(name: str | None, default: str) -> str:
    """As much of a user's name as is safe in a local or internal name."""
    found = _PLAIN.search(name or "")
    return found[0][:40] if found else default


class ModuleText:
    """Everything but the program's functions. Each symbol is declared once, since calls carry their own types."""

    def __init__(self) -> None:
        self.items: dict[str, str] = {}
        self._constants: dict[str, str] = {}

    def declare(self, name: str, text: str) -> str:
        self.items.setdefault(name, text)
        return symbol(name)

    def constant(self, typed_value: str) -> str:
        """A pointer to read-only data."""
        name = self._constants.setdefault(typed_value, f"thorin.constant.{len(self._constants)}")
        return self.declare(name, f"@{name} = private unnamed_addr constant {typed_value}")
