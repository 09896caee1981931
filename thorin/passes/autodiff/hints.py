"""What the copy of a region should have known. Both questions need the origins of its pointers."""

from __future__ import annotations

from thorin.analysis.calls import operands_of
from thorin.dialects.base.layout import layout
from thorin.ir.nodes import Def, is_op
from thorin.passes.autodiff.origins import Origins, is_bytes
from thorin.passes.autodiff.region import Hints


def hints_from(origins: Origins) -> Hints:
    region, world = origins.region, origins.world
    stores = [effect for body in region.bodies.values() for effect in body.effects if is_op(effect, "%mem.store")]
    stops = {address.stop for store in stores for address in origins.of(operands_of(world, store)[0])}
    elements = {call: _element(origins, pointers) for call, pointers in region.fillings.items()}
    return Hints(
        {region.stops[stop] for stop in stops if stop in region.stops and stop},
        {call: element for call, element in elements.items() if element},
    )


def _element(origins: Origins, pointers: list[Def]) -> Def | None:
    """The one scalar type that the memory is made of, if there is one. Otherwise it goes byte by byte."""
    addresses = [address for pointer in pointers for address in origins.of(pointer)]
    held = [leaf for address in addresses if address.origin.has_shadow for leaf in origins.types[address.origin]]
    first, *others = {leaf: None for leaf in held if not is_bytes(leaf)} or [None]
    room = layout(first) if first else None
    return first if room and room.size in (2, 4, 8) and not others else None
