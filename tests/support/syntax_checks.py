"""Checks that the tests of the syntax share."""

from thorin.api.module import parse
from thorin.ir.equality import Equality
from thorin.ir.nodes import Axiom
from thorin.ir.process import roomy
from thorin.ir.source import Source
from thorin.syntax.scopes import Scopes


class _SameAxioms(Equality):
    """Two readings of one `.ax` make two nodes."""

    def equal(self, a, b):
        if a is not b and isinstance(a, Axiom) and isinstance(b, Axiom):
            return a.name == b.name and self.equal(a.type, b.type)
        return super().equal(a, b)


def assert_round_trip(module):
    """The module's text is a fixed point of printing, and it parses back to an equal program. Returns the text."""
    text = str(module)
    assert str(parse(text)) == text
    world, reader = module.world, module._reader
    exports, declared, scopes = world.exports, world.reading.declared, reader.scopes
    restore = world.checkpoint()
    world.set_exports({})
    reader.scopes = Scopes()
    try:
        with roomy():
            reader.read(Source("<printed>", text))
            assert sorted(world.exports) == sorted(exports)
            for symbol, lam in exports.items():
                assert _SameAxioms(world).equal(lam, world.exports[symbol]), symbol
            for lam in declared:
                assert any(_SameAxioms(world).equal(lam, again) for again in world.reading.declared), lam.name
    finally:
        restore()
        reader.scopes = scopes
    return text
