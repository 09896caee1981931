"""The reference interpreter. It runs a program as it is, before or after any pass, and stops at undefined behaviour."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any, NamedTuple

from thorin.backends.interpreter.machine import Interpreter
from thorin.backends.interpreter.memory import Memory, Pointer
from thorin.backends.interpreter.plans import Plans
from thorin.backends.interpreter.signature import Signature, build, scalars, strip
from thorin.backends.interpreter.values import Closure, Exited, Poison
from thorin.dialects.base import TypeOp, meaning_of
from thorin.dialects.math import is_float
from thorin.ir.nodes import Def, Lam, idx_size
from thorin.ir.process import roomy
from thorin.ir.source import ThorinError
from thorin.ir.world import World

__all__ = ["Outcome", "call", "run_main"]

Arguments = Callable[[Memory, list[Def]], list[Any]]  # the values for the scalar parameters with these types


class Outcome(NamedTuple):
    status: int
    stdout: str | None  # None unless it was captured


def run_main(
    world: World, args: Sequence[str] = (), link: Sequence[Path] = (), capture: bool = False, check_leaks: bool = False
) -> Outcome:
    """Run `main` with the command line `args`, which leaves out the program's name.

    `check_leaks` is for a program that has been through `reclaim`: a record that is left over is an error.
    """

    def arguments(memory: Memory, types: list[Def]) -> list[Any]:
        given = [1 + len(args), _strings(memory, ["main", *args]), _strings(memory, [])]
        unset = [Poison("`main` gets no such argument", world.here)] * len(types)
        return [_narrow(type, value) for type, value in zip(types, given + unset, strict=False)]

    output = io.BytesIO() if capture else None
    try:
        status = next(scalars(_run(world, "main", arguments, link, output, check_leaks)), 0)
    except Exited as exited:
        status = exited.status
    text = output.getvalue().decode(errors="replace") if output else None
    return Outcome(status & 255 if isinstance(status, int) else 0, text)


def call(
    world: World, export_name: str, args: Sequence[Any] = (), link: Sequence[Path] = (), output: IO[bytes] | None = None
) -> Any:
    """Call an export with numbers, which may be grouped in tuples. Tokens are left out, also from the result.

    The result is None, a number or a tuple. Its integers are unsigned. What is printed goes to `output`, if given.
    """

    def arguments(_: Memory, types: list[Def]) -> list[Any]:
        values = list(scalars(list(args)))
        if len(values) != len(types):
            raise world.error(f"`{export_name}` takes {len(types)} numbers, but got {len(values)}")
        return [_number(world, type, value) for type, value in zip(types, values, strict=True)]

    return _run(world, export_name, arguments, link, output, check_leaks=False)


def _run(
    world: World, name: str, arguments: Arguments, link: Sequence[Path], output: IO[bytes] | None, check_leaks: bool
) -> Any:
    if name not in world.exports:
        raise ThorinError(f"the program exports no `{name}`")
    entry = world.exports[name]

    def result(type: Def, value: Any) -> Any:
        if isinstance(value, Poison):
            raise value.error(world.here)
        if not isinstance(value, int | float | Pointer):
            raise ThorinError(f"`{name}` returns `{world.show(type)}`, which is not a number", entry.span)
        return int(value) if isinstance(value, Pointer) else value

    def work(machine: Interpreter) -> Any:
        world.here = entry.span
        signature, types = Signature(world, entry.type), list[Def]()
        for type in signature.inputs:
            build(world, type, types.append)
        values = iter(arguments(machine.memory, types))
        returned = machine.call(Closure(entry, machine.root), signature, lambda _: next(values))
        machine.check_leaks()
        return strip(world, signature.output or world.unit_type, returned, result)

    if output is None:
        sys.stdout.flush()
    with roomy():
        plans = Plans(world, entry)
        c_functions = [node.name or "" for node in plans.graph if isinstance(node, Lam) and node.foreign]
        if not c_functions:
            with nullcontext(output) if output else open(1, "wb", closefd=False) as stream:
                return work(Interpreter(world, plans, Memory(world, trusting=False), stream, check_leaks))

        from thorin.backends.interpreter.foreign import Foreign, libraries
        from thorin.backends.interpreter.isolation import Child

        def work_with_c(stream: IO[bytes]) -> Any:
            machine = Interpreter(world, plans, Memory(world, trusting=True), stream, check_leaks)
            world.here = None
            machine.foreign = Foreign(machine, loaded, child)
            return work(machine)

        with libraries([Path(file) for file in link], c_functions) as loaded:
            child = Child(node.span for node in plans.graph if node.type is world.never)
            return child.run(work_with_c, output)


def _strings(memory: Memory, texts: Sequence[str]) -> Pointer:
    """An array of C strings that ends in a null pointer."""
    array = memory.allocate(8 * (len(texts) + 1))
    for position, pointer in enumerate([*(memory.string(os.fsencode(text)) for text in texts), 0]):
        memory.store(memory.world.nat, array + 8 * position, pointer)
    return array


def _narrow(type: Def, value: Any) -> Any:
    size = idx_size(type)
    return int(value) % size if size and not isinstance(value, Poison) else value


def _number(world: World, type: Def, value: Any) -> Any:
    size, meaning = idx_size(type), meaning_of(type)
    if size and isinstance(value, int) and -size // 2 <= value < size:
        return value % size
    if is_float(type) and isinstance(meaning, TypeOp) and isinstance(value, int | float):
        return meaning.decode(type, meaning.encode(type, float(value)) or 0)
    raise world.error(f"{value!r} is not a value of type `{world.show(type)}`")
