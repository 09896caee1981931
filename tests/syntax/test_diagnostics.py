"""What a user reads when a file is wrong."""

import codecs

import pytest

from thorin.api.module import load, parse
from thorin.ir.source import Limits, Note, Source, Span, ThorinError
from thorin.syntax.diagnostics import render
from thorin.syntax.hints import closest

MAIN = ".fun .extern main(mem: %mem.M, n: .I32, p: %mem.Ptr0 .I32): [%mem.M, .I32] =\n"


def refusal(text, **options):
    with pytest.raises(ThorinError) as caught:
        parse(text, "t", **options)
    return caught.value


def diagnostic(text, **options):
    error = refusal(text)
    return render("error", error.message, error.span, error.notes, **options)


def underlined(span):
    return span.source.text[span.start : span.end]


def test_a_mismatch_shows_the_line_the_aliases_and_the_part_that_differs():
    text = """.let Real = %math.F64; .let Vec = «3; Real»;
.ccon f [.Cn [Vec, .I32]];
.con g(v: «3; %math.F32», i: .I32) = g (v, i);
.con h() = f g;"""
    assert diagnostic(text).splitlines() == [
        "t:4:14: error: expected `.Cn [Vec, .I32]`, found `.Cn [«3; %math.F32», .I32]`",
        " 4 | .con h() = f g;",
        "   |              ^",
        "   = note: they differ where `Real` is expected and `%math.F32` is found",
        "t:2:7: note: `f` has type `.Cn (.Cn [Vec, .I32])`",
        " 2 | .ccon f [.Cn [Vec, .I32]];",
        "   |       ^",
    ]


@pytest.mark.parametrize(
    ("text", "culprit", "words"),
    [
        (MAIN + "return (mem, %core.wrap.add 0 (n, 1I64));", "1I64", "expected `.I32`, found `.I64`"),
        (MAIN + "return (%mem.store (mem, p, .tt), n);", ".tt", "%mem.Ptr (T, a)"),
        (MAIN + "return (mem, n, n);", "(mem, n, n)", "expected 2 values, found 3"),
        (MAIN + "return (mem n);", "mem n", "`,` missing"),
        (MAIN + ".let x: .I8 = n; return (mem, n);", "n", "expected `.I8`"),
        (MAIN + "return (mem, %math.minus 0 n);", "n", "found `.I32`"),
        (MAIN + "return (mme, n);", "mme", "did you mean `mem`?"),
        (MAIN + "return (MEM, n);", "MEM", "did you mean `mem`?"),
        (MAIN + "return (mem, %core.warp.add 0 (n, n));", "%core.warp.add", "did you mean `%core.wrap.add`?"),
        (MAIN + "return (mem, %cor.wrap.add 0 (n, n));", "%cor.wrap.add", "did you mean `%core.wrap.add`?"),
        (MAIN + "return (mem, p.x);", "p.x", "`#`"),
        (MAIN + ".lte a = n; return (mem, a);", ".lte", "did you mean `.let`?"),
        (MAIN + "return (mem, n + 1);", "+", "%core.wrap.add"),
        (MAIN + ".let a = (n, n;\nreturn (mem, a);", "(", "never closed"),
        (MAIN + "{ .let a = (n, n; return (mem, a) };", "(", "`}` comes first"),
        (".lam f(T: *)(x: T): * = { .lam g(T: *): T = x; T };", "x", "two different things are called `T`"),
        (".plugin core;\nlet a = 1;", "let", "did you mean `.let`?"),
        (".plugin cor;", "cor", "did you mean `core`?"),
        (".let a = 1 .where .let b = 2;", ".where", "never closed"),
        (".let a = (1, 2];", "]", "closes nothing"),
        (".let a 3;", "3", "expected `=`"),
        (".let a = “x”;", "“", "left double quotation mark"),
        (".let größe = 1;", "ö", "not ASCII"),
    ],
)
def test_the_culprit_is_underlined_and_explained(text, culprit, words):
    assert underlined(refusal(text).span) == culprit
    assert words in diagnostic(text)
    assert "<dialect" not in diagnostic(text)


@pytest.mark.parametrize(
    "text",
    [
        MAIN + "    .let a = %core.wrap.add 0 (n, n)¦\n    return (mem, a);\n.con k() = k ();",
        MAIN + "    .let a = n¦ // why\n\n    return (mem, a);\n",
        MAIN + "    .con k(m: %mem.M) =\n        return\n            (m, n)¦\n    k mem;\n",
        MAIN + "    .ret (m, x) = main $ (mem, n, p)¦\n    return (m, x);\n",
        ".cn f [k: .Cn .Nat] = {\n    .let a = 1¦\n    k a\n};\n",
        ".con f() =\n  .let a = 1¦\n  f ();\n.con g() =\n  .let a = 1\n  g ();",
        ".plugin core¦\n.plugin mem;",
    ],
)
def test_a_missing_semicolon_is_reported_where_it_is_missing(text):
    error = refusal(text.replace("¦", ""))
    assert error.message.startswith("expected `;`")
    assert error.span.start == text.index("¦")


def test_an_error_within_an_unfolded_function_names_the_call():
    text = ".lam up(n: .Nat): .Nat =\n    up (%core.nat.add (n, 1));\n.let a = up 1;"
    error = refusal(text, limits=Limits(unfolding=9))
    assert [underlined(note.span) for note in error.notes[1:]] == ["up (%core.nat.add (n, 1))", "up 1"]


def test_a_suggestion_is_found_among_very_many_names():
    assert closest("nmae_51234", [f"name_{number}" for number in range(100_000)]) == "name_51234"
    assert closest("zebra", ["mem", "return"]) is None


def excerpt(line, **options):
    start = line.index("here")
    return render("error", "m", Span(Source("t", line), start, start + 4), **options).splitlines()[1:]


@pytest.mark.parametrize(
    ("line", "shown", "column"),
    [
        ("\tx here", "    x here", 6),
        ("日本 here", "日本 here", 5),
        ("e\u0301 here", "e\u0301 here", 2),
        ("\x1b[2J here", "<U+001B>[2J here", 12),
        ("x" * 9000 + "here" + "y" * 9000, "…" + "x" * 40 + "here" + "y" * 76 + "…", 41),
    ],
)
def test_the_carets_stand_under_the_span(line, shown, column):
    assert excerpt(line) == [f" 1 | {shown}", f"   | {' ' * column}^^^^"]


def test_a_terminal_without_unicode_gets_the_ascii_spellings():
    assert excerpt("«n; 日» → here", encoding="ascii") == [" 1 | <<n; ?>> -> here", "   |             ^^^^"]


def test_colour_adds_only_escapes():
    assert "\x1b[1;31merror:" in diagnostic(".let a = b;", color=True)
    assert "\x1b" not in diagnostic(".let a = b;")


def test_a_built_in_source_is_never_shown():
    inside, call = Span(Source("<dialect x>", "secret", builtin=True), 0, 6), Span(Source("t", "f x"), 0, 1)
    assert render("error", "m", inside, [Note("called here", call)]).startswith("t:1:1: error: m\n 1 | f x")


STORE = ".let m = %mem.store (mem, p, n);\n"


@pytest.mark.parametrize(
    ("body", "culprit", "words"),
    [
        (".let x = 1:%math.F64; return (mem, n);", "1:%math.F64", "write `1.0`"),
        (
            ".let (m, x) = %mem.load (mem, p); .let _ = %mem.store (m, p, x); return (mem, n);",
            "return (mem, n)",
            "mem`",
        ),
        (STORE + "return (mem, n);", "return (mem, n)", "never happens"),
        (STORE + ".let (_, x) = %mem.load (mem, p); return (m, x);", "%mem.load (mem, p)", "does not order"),
        (STORE + ".con k(_: %mem.M) = return (mem, n); k m;", "return (mem, n)", "on line 2"),
        (".let (m, x) = %mem.load (mem, p); .let _ = %mem.store (m, p, n); return (m, x);", "return (m, x)", "`m`"),
    ],
)
def test_a_silent_trap_gets_one_warning(body, culprit, words):
    (warning,) = parse(MAIN + body).warnings
    assert underlined(warning.span) == culprit
    assert words in warning.message


@pytest.mark.parametrize(
    "body",
    [
        ".let x = (0:%math.F64, 4612811918334230528:%math.F64, 5e-324:%math.F64); return (mem, n);",
        STORE + "return (m, n);",
        ".let (_, x) = %mem.load (mem, p); return (mem, x);",
        ".let (_, x) = %mem.load (mem, p); return (%mem.store (mem, p, x), x);",
        STORE + ".con a() = return (m, n); .con b() = return (mem, n); (a, b)#(%core.icmp.e (n, 0I32)) ();",
        ".con a(_: %mem.M) = return (%mem.store (mem, p, n), n); a mem;",
    ],
)
def test_sound_code_gets_no_warning(body):
    assert parse(MAIN + body).warnings == []


CLEAN = "// Größe, 大きさ\n.lam .extern f(t: «2; .Nat»): .Nat =\n    t#0_2;\n"


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        codecs.BOM_UTF16_LE + CLEAN.encode("utf-16-le"),
        codecs.BOM_UTF16_BE + CLEAN.replace("\n", "\r\n").encode("utf-16-be"),
        *[CLEAN.replace(*change).encode() for change in [("\n", "\r\n"), ("\n", "\r"), (" ", "\t"), (" ", "\xa0")]],
        CLEAN.rstrip().encode(),
        (CLEAN + "\ufeff// appended").encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, data):
    path = tmp_path / "папка 名.thorin"
    path.write_bytes(data)
    assert str(load(path)) == str(parse(CLEAN))


@pytest.mark.parametrize(
    ("data", "cause"),
    [(CLEAN.encode("latin-1", "replace"), "not valid UTF-8"), (".let a = 1;".encode("utf-16-le"), "UTF-16")],
)
def test_another_encoding_is_named(tmp_path, data, cause):
    (tmp_path / "a.thorin").write_bytes(data)
    with pytest.raises(ThorinError, match=cause):
        load(tmp_path / "a.thorin")


@pytest.mark.parametrize(
    ("text", "limits", "flag"),
    [
        (".let a = 1;", Limits(file_size=5), "--max-file-size"),
        (".let a = " + "(" * 300_000, Limits(), "--max-nesting"),
        (".let a = " + ".Nat → " * 100 + ".Nat;", Limits(nesting=50), "--max-nesting"),
        (".lam f" + "(" * 1000 + "x: .Nat" + ")" * 1000 + " = x;", Limits(), "--max-nesting"),
        (".lam f(n: .Nat): .Nat = f (%core.nat.add (n, 1)); .let a = f 1;", Limits(unfolding=99), "--max-unfolding"),
    ],
    ids=["size", "brackets", "arrows", "pattern", "unfolding"],
)
def test_a_limit_names_its_flag(text, limits, flag):
    assert flag in refusal(text, limits=limits).notes[0].message


def test_imports_are_read_once_from_beside_the_file_or_the_search_path(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/base.thorin").write_text(".cn old [x: .Nat] = old x;")
    (tmp_path / "util.thorin").write_text(".import base; .let one = 1;")
    (tmp_path / "a.thorin").write_text(".import util.thorin; .plugin base; .con .extern f() = old one;")
    assert "old 1" in str(load(tmp_path / "a.thorin", search_path=[tmp_path / "lib"]))
    with pytest.raises(ThorinError, match="no dialect or file is named `base`"):
        load(tmp_path / "a.thorin")


def test_an_import_cycle_is_an_error(tmp_path):
    (tmp_path / "a.thorin").write_text(".import b;")
    (tmp_path / "b.thorin").write_text(".import a;")
    with pytest.raises(ThorinError, match=r"b\.thorin:1:9: importing `a` closes a cycle"):
        load(tmp_path / "a.thorin")
