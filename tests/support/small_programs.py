"""What the tests of the analyses share. They run no pass, so each analysis sees the program as it is written."""

from support.pass_checks import PRELUDE, graph

import thorin


class Program:
    """A program whose lambdas and `.let` values are found by name: `program["loop"]`."""

    def __init__(self, text):
        self.module = thorin.parse(f"{PRELUDE} .let Return = .Cn [M, .I32]; {text}")
        self.world = self.module.world

    def __getitem__(self, name):
        (node,) = [node for node in graph(self.module) if node.name == name]
        return node


def named(found):
    """The answer of an analysis, with names in place of the nodes."""
    if isinstance(found, dict):
        return {named(key): named(value) for key, value in found.items()}
    if isinstance(found, list | set):
        return type(found)(map(named, found))
    return found.name if isinstance(found, thorin.Def) else found
