"""How an edition is chosen, and what it takes to add one."""

import codecs
import re
import subprocess
import sys

import pytest

import thorin
from thorin.dialects.base.registry import BUILT_IN
from thorin.syntax.lexer import Token
from thorin.syntax.parser import Parser, Refusal
from thorin.testing import assert_same

OLD = ".import core;\n// a comment\n.cn .extern k [x: .Nat] = k x;\n"
NEW = ".plugin core;\n// a comment\n.con .extern k [x: .Nat] = k x;\n"
MIM = "plugin core;\n// a comment\ncon extern k [x: Nat] = k x;\n"


def test_the_suffix_chooses_the_edition_of_a_file_and_of_its_imports(tmp_path):
    (tmp_path / "library.mim").write_text(MIM)
    (tmp_path / "main.mim").write_text("import library;")
    (tmp_path / "main.thorin").write_text(".import library.mim;")
    assert_same(thorin.load(tmp_path / "main.mim"), NEW)
    assert_same(thorin.load(tmp_path / "main.thorin"), NEW)
    assert_same(thorin.parse(MIM, edition="mim"), NEW)


def test_the_folds_of_mim_are_not_those_of_thorin():
    """With them, `n + m` could not be inferred from `x + x`."""
    text = """.ax %my.split: Π .[n m: .Nat] [«%core.nat.add (n, m); .Bool»] → .Nat;
        .lam f(x: .Nat, a: «%core.nat.add (x, x); .Bool») = %my.split a;"""
    assert "%core.nat.add (x, x)" in str(thorin.parse(text))
    with pytest.raises(thorin.ThorinError, match=r"found `«%core\.nat\.mul"):
        thorin.parse(".plugin mim;" + text)


def test_an_unknown_suffix_is_read_like_the_native_one():
    assert str(thorin.parse(OLD, "old.txt")) == str(thorin.parse(NEW))


def test_an_edition_and_a_dialect_load_only_when_they_are_used():
    script = f"import sys, thorin; thorin.parse({NEW!r}).to_llvm(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "thorin.syntax.edition2024" in loaded
    assert not [name for name in loaded if re.fullmatch(r"thorin.*\.(mim|matrix|regex|tuple|union|vec)", name)]


@pytest.mark.parametrize("name", ["data", "heap", "option", "tensor", "vec"])
def test_a_file_wins_over_a_dialect_that_came_later(name, tmp_path):
    (tmp_path / f"{name}.thorin").write_text(NEW)
    assert "k" in thorin.parse(f".import {name};", search_path=[tmp_path]).world.exports


def test_in_mim_a_plugin_wins_over_a_file(tmp_path):
    (tmp_path / "vec.mim").write_text(MIM)
    assert not thorin.parse("import vec;", "a.mim", search_path=[tmp_path]).world.exports


@pytest.mark.parametrize("name", ["data", "heap", "matrix", "tensor", "vec"])
def test_a_plugin_may_have_the_name_of_a_dialect_that_came_later(name):
    mine = thorin.Dialect(name, f".lam %{name}.seven(): .Nat = 7;")
    text = f""".fun .extern f(mem: %mem.M): [%mem.M, .Nat] =
        .let (`mem, cell) = %data.ref (mem, %{name}.seven ()); return (%data.get (mem, cell));"""
    assert thorin.parse(text, dialects=[mine]).jit(0).f() == 7


def test_a_failed_attempt_leaves_nothing_behind():
    """Only the last line shows that this is of 2022."""
    text = ".lam id(x: .Nat) = x;\n.let a = 3:(.Idx 256);\n.let b = %core.wrap.add (0, 256) (a, a);"
    assert str(thorin.parse(text)) == str(thorin.parse(text, edition="2022"))


def test_a_parser_takes_any_grammar_and_loads_it_on_first_use(tmp_path, monkeypatch):
    class Count:
        def module(self, children):
            return len(children)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    parser = Parser(tmp_path / "words.lark", Count())
    (tmp_path / "words.lark").write_text("module: WORD+ STOP\n%declare WORD STOP")
    word, stop = Token("WORD", "a", 0, 1), Token("STOP", ".", 1, 2)
    assert parser.run([word, word, stop]) == 3
    assert parser.run([stop]) == Refusal(0, {"WORD"}, {"WORD"})
    assert parser.run([word]) == Refusal(1, {"WORD", "STOP"}, {"WORD", "STOP"})
    assert len(list((tmp_path / "thorin-py").iterdir())) == 1


@pytest.mark.parametrize(("text", "file"), [(OLD, "old.thorin"), (NEW, "new.thorin"), (MIM, "new.mim")])
def test_an_import_may_have_a_byte_order_mark_and_crlf(text, file, tmp_path):
    (tmp_path / file).write_bytes(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())
    assert_same(thorin.parse(f".import {file};", search_path=[tmp_path]), NEW)


FIRST_DIALECTS = "affine autodiff clos compile core demo direct ffi io math matrix mem opt refly regex".split()


@pytest.mark.parametrize("name", sorted({*BUILT_IN} - {*FIRST_DIALECTS}))
def test_a_dialect_that_came_later_does_not_hide_a_file(name, tmp_path):
    (tmp_path / f"{name}.thorin").write_text(".let x = 7;")
    assert thorin.parse(f".import {name}; .lam .extern f() = x;", search_path=[tmp_path]).call("f") == 7
