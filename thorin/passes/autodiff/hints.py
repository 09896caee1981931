"""What the copy of a region should have known. Both questions need the origins of its pointers."""

from __future__ import annotations

from thorin.analysis.calls import operands_of
from thorin.dialects.base.layout import is_large, layout
from thorin.dialects.heap.record import element_of
from thorin.dialects.mem import is_pointer, pointee
from thorin.ir.nodes import Def, Sigma, argument_of, is_op
from thorin.ir.types import leaves
from thorin.ir.walk import reachable
from thorin.passes.autodiff.origins import Origins, is_bytes
from thorin.passes.autodiff.region import Hints
from thorin.passes.autodiff.tape import is_counted


def hints_from(origins: Origins) -> Hints:
    region, world = origins.region, origins.world
    stores = [effect for body in region.bodies.values() for effect in body.effects if is_op(effect, "%mem.store")]
    targets = [address for store in stores for address in origins.of(operands_of(world, store)[0])]
    stops = reachable([address.stop for address in targets if address.stop], origins.further_stops.__getitem__)
    elements = {call: _struct(origins, ends) or _scalar(origins, ends) for call, ends in region.fillings.items()}
    return Hints(
        {region.stops[stop] for stop in stops if stop in region.stops},
        {call: element for call, element in elements.items() if element},
    )


def _struct(origins: Origins, pointers: list[Def]) -> Def | None:
    """The struct that one of the pointers has been cast from, if its memory is a row of those."""
    for pointer in pointers:
        for typed in reachable([pointer], _before_cast):
            element = element_of(pointee(origins.world, typed.type))
            is_plain = layout(element) and not (is_large(element) or is_counted(element))
            elements = {address.element for address in origins.of(typed) if address.origin.has_shadow}
            if isinstance(element, Sigma) and leaves(element) and is_plain and elements <= {element}:
                return element
    return None


def _before_cast(pointer: Def) -> list[Def]:
    before = argument_of(pointer, "%core.bitcast")
    return [before] if before and is_pointer(before.type) else []


def _scalar(origins: Origins, pointers: list[Def]) -> Def | None:
    """The one scalar type that the memory is made of, if there is one. Otherwise it goes byte by byte."""
    addresses = [address for pointer in pointers for address in origins.of(pointer)]
    held = [leaf for address in addresses if address.origin.has_shadow for leaf in origins.types[address.origin]]
    first, *others = {leaf: None for leaf in held if not is_bytes(leaf)} or [None]
    room = layout(first) if first else None
    return first if room and room.size in (2, 4, 8) and not others else None
