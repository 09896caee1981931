"""Writes the small LLVM functions that are made for one type or one program."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol


class Code(Protocol):
    """A routine, or a block of the program."""

    def instr(self, text: str) -> str: ...

    def do(self, text: str) -> None: ...


def at(code: Code, base: str, offset: int | str) -> str:
    return code.instr(f"getelementptr inbounds i8, ptr {base}, i64 {offset}")


class Routine:
    def __init__(self, header: str) -> None:
        self.lines = [f"define internal {header} {{", "entry:"]
        self.label = "entry"

    def instr(self, text: str) -> str:
        name = f"%v{len(self.lines)}"
        self.do(f"{name} = {text}")
        return name

    def do(self, text: str) -> None:
        self.lines.append(f"  {text}")

    def start(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.label = label

    def text(self, result: str = "void") -> str:
        return "\n".join([*self.lines, f"  ret {result}", "}"])

    @contextmanager
    def when(self, condition: str) -> Iterator[None]:
        then, after = f"then{len(self.lines)}", f"after{len(self.lines)}"
        self.do(f"br i1 {condition}, label %{then}, label %{after}")
        self.start(then)
        yield
        self.do(f"br label %{after}")
        self.start(after)

    @contextmanager
    def each(self, start: str, count: str, stride: int) -> Iterator[str]:
        """A loop that yields the address of each element."""
        before, (loop, body, after) = self.label, [f"{stem}{len(self.lines)}" for stem in ("loop", "body", "after")]
        self.do(f"br label %{loop}")
        self.start(loop)
        index = self.instr(f"phi i64 [ 0, %{before} ], [ %{loop}.next, %{body}.end ]")
        self.do(f"br i1 {self.instr(f'icmp ult i64 {index}, {count}')}, label %{body}, label %{after}")
        self.start(body)
        yield at(self, start, self.instr(f"mul i64 {index}, {stride}"))
        self.do(f"br label %{body}.end")
        self.start(f"{body}.end")
        self.do(f"%{loop}.next = add nuw i64 {index}, 1")
        self.do(f"br label %{loop}")
        self.start(after)
