"""How an edition is chosen, and what it takes to add one."""

import codecs

import pytest

import thorin
from thorin.ir.source import Source
from thorin.syntax.editions import EDITIONS, NATIVE, Edition
from thorin.syntax.lexer import Token
from thorin.syntax.parser import Parser, Refusal

OLD = ".import core;\n// a comment\n.cn .extern k [x: .Nat] = k x;\n"
NEW = ".plugin core;\n// a comment\n.con .extern k [x: .Nat] = k x;\n"


@pytest.fixture
def dotless(monkeypatch):
    """An edition with a character that the native lexer refuses, in place of the dot of a keyword."""

    def parse(source, limits):
        return NATIVE.parse(Source(source.name, source.text.replace("∪", ".")), limits)

    monkeypatch.setitem(EDITIONS, "dotless", Edition(".dotless", parse, claims=lambda *_: True))


def test_the_suffix_chooses_the_edition_of_a_file_and_of_its_imports(dotless, tmp_path):
    (tmp_path / "library.dotless").write_text(NEW.replace(".", "∪"), encoding="utf-8")
    (tmp_path / "main.dotless").write_text("∪import library;", encoding="utf-8")
    (tmp_path / "main.thorin").write_text(".import library.dotless;")
    assert str(thorin.load(tmp_path / "main.dotless")) == str(thorin.parse(NEW))
    assert str(thorin.load(tmp_path / "main.thorin")) == str(thorin.parse(NEW))


def test_an_unknown_suffix_is_read_like_the_native_one(dotless):
    assert str(thorin.parse(OLD, "old.txt")) == str(thorin.parse(NEW))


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
    assert parser.run([stop]) == Refusal(0, {"WORD"})
    assert parser.run([word]) == Refusal(1, {"WORD", "STOP"})
    assert len(list((tmp_path / "thorin-py").iterdir())) == 1


@pytest.mark.parametrize("text", [OLD, NEW])
def test_an_import_may_have_a_byte_order_mark_and_crlf(text, tmp_path):
    (tmp_path / "library.thorin").write_bytes(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())
    assert str(thorin.parse(".import library;", search_path=[tmp_path])) == str(thorin.parse(NEW))
