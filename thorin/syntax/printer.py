"""Graph to text."""

from thorin.ir.nodes import Def
from thorin.ir.world import World


def show(world: World, node: Def) -> str:
    return repr(node)


def print_program(world: World) -> str:
    raise NotImplementedError
