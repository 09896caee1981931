"""import-linter finds cycles between the members of a package. This finds those through its `__init__.py`."""

import ast
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[2]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.glob("thorin/**/*.py")
}


def imports(path):
    """Wherever they stand: also in a function, or under `TYPE_CHECKING`."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            members = [f"{node.module}.{alias.name}" for alias in node.names]
            yield from [member if member in MODULES else node.module for member in members]


def test_no_two_modules_import_each_other():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["importlinter"]
    excused = {line for contract in settings["contracts"] for line in contract.get("ignored_imports", ())}
    graph = {}
    for name, path in MODULES.items():
        graph[name] = {other for other in imports(path) if f"{name} -> {other}" not in excused}
    assert set(TopologicalSorter(graph).static_order()) >= MODULES.keys()  # it raises on a cycle, and names it
