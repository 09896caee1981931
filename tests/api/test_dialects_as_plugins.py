"""`%matrix` and `%regex` are built in, but use nothing that a plugin could not."""

import ast
import re
from importlib import import_module

import pytest
from released.surface import MEMBERS
from support.native_tools import ROOT

import thorin

DIALECTS = ["matrix", "regex"]
each_dialect = pytest.mark.parametrize("name", DIALECTS)


def syntax(*folders):
    files = [file for folder in folders for file in folder.rglob("*.py")]
    return [node for file in files for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))]


def source(name):
    return syntax(ROOT / "thorin/dialects" / name)


def defined(nodes):
    """The functions, methods, fields and attributes of some code."""
    members = [member for node in nodes if isinstance(node, ast.ClassDef) for member in node.body]
    return {
        *[node.name for node in nodes if isinstance(node, ast.FunctionDef)],
        *[member.target.id for member in members if isinstance(member, ast.AnnAssign)],
        *[node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)],
    }


@each_dialect
def test_it_imports_only_public_names(name):
    for node in source(name):
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith("thorin") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and re.match(rf"thorin\b(?!\.dialects\.{name}\b)", node.module):
            for alias in node.names:
                assert alias.name in thorin.__all__
                assert getattr(import_module(node.module), alias.name) is getattr(thorin, alias.name)


@each_dialect
def test_it_touches_only_public_members(name):
    """By name, since Python does not say what an expression's class is."""
    public = {member for members in MEMBERS.values() for member in members.split()}
    ordinary = {member for type in (list, dict, set, str, int) for member in dir(type)}
    internal = defined(syntax(ROOT / "thorin/ir", ROOT / "thorin/dialects/base")) - public - ordinary
    used = {node.attr for node in source(name) if isinstance(node, ast.Attribute)}
    assert used & internal - defined(source(name)) == set()


@each_dialect
def test_it_overrides_only_public_members(name):
    public = {member for members in MEMBERS.values() for member in members.split()}
    for op in vars(import_module(f"thorin.dialects.{name}")).values():
        if isinstance(op, type) and issubclass(op, thorin.Op) and name in op.__module__:
            inherited = {member for member in vars(op) if hasattr(op.__base__, member) and not member.startswith("__")}
            assert inherited <= public


@each_dialect
def test_nothing_else_knows_its_operations(name):
    others = [file for file in (ROOT / "thorin").rglob("*.py") if name not in file.parts and "syntax" not in file.parts]
    assert [file.name for file in others if f"%{name}." in file.read_text(encoding="utf-8")] == []
