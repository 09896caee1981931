"""The three views, and `thorin-py dot`."""

import html
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import thorin
from thorin.backends.dot import VIEWS, draw, render
from thorin.backends.dot.canvas import CAPTURE, LEAVE, MEM
from thorin.cli.main import main

ADDER = Path(__file__).parents[2] / "examples/adder.thorin"
LOOP = """
.fun .extern count(mem: %mem.M, n: .I32): [%mem.M, .I32] =
    .con loop(mem: %mem.M, i: .I32) =
        .con again(mem: %mem.M) = loop (%io.print.int (mem, i), %core.wrap.add 0 (i, 1I32));
        .con done(mem: %mem.M) = return (mem, i);
        (done, again)#(%core.icmp.ul (i, n)) mem;
    loop (mem, 0I32);
"""
needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def boxes(graph):
    """The text of each box, by its id."""
    found = re.findall(r"^\s*(n\d+) \[label=<(.*?)>(?: \w+=.*)?\]$", graph.source, re.MULTILINE)
    return {id: html.unescape(re.sub("<[^>]*>", "", label.replace("</tr><tr>", "; "))) for id, label in found}


def edges(graph, having=""):
    """Between the boxes, each named by its first line."""
    text = {id: re.split("; |  line ", label)[0] for id, label in boxes(graph).items()}
    found = re.findall(r"(n\d+) -> (n\d+)(.*)", graph.source)
    return {(text[a], text[b]) for a, b, style in found if having in style and "invis" not in style}


def chain(count):
    lines = [".fun f0(x: .I32): .I32 = return x;"]
    lines += [f".fun f{i}(x: .I32): .I32 = .ret y = f{i - 1} $ x; f0 (y, return);" for i in range(1, count)]
    return thorin.parse("\n".join([*lines, f".fun .extern top(x: .I32): .I32 = f{count - 1} (x, return);"]))


def test_the_graph_marks_captures_until_closures_are_converted():
    module = thorin.load(ADDER)
    assert edges(module.dot(), CAPTURE) == {("make_adder (mem, n, return)", "captured make_adder.n")}
    converted = module.run("closure-convert").dot()
    assert "captured" not in converted.source and "mem, n = %clos.read (mem, self)" in boxes(converted).values()


def test_the_graph_colours_the_mem_chain_and_nothing_else():
    printing = "mem = %io.print.int (mem, i)"
    assert edges(thorin.parse(LOOP).dot(), MEM) == {
        ("count (mem, n, return)", "loop (mem, 0I32)"),
        ("loop (mem, i)", "if v1"),
        ("done (mem)", "return (mem, i)"),
        ("again (mem)", printing),
        (printing, "loop (mem, v2)"),
    }


def test_flow_has_the_arms_and_the_back_edge():
    graph, loop = thorin.parse(LOOP).dot("flow"), "loop(mem, i)"
    assert edges(graph, "true") == {(loop, "again(mem)")} and edges(graph, "false") == {(loop, "done(mem)")}
    assert {("count(mem, n, return)", loop), ("again(mem)", loop)} < edges(graph)


@pytest.mark.parametrize(
    ("view", "jump", "landing"), [("flow", "k1()", "k1(root)"), ("graph", "root_above.return i", "k1 (root)")]
)
def test_an_early_exit_is_drawn_to_where_it_lands(view, jump, landing):
    mark = "leaves through root_above.return"
    assert edges(thorin.load(ADDER.with_name("early_exit.thorin")).dot(view), LEAVE) == {(jump, mark), (mark, landing)}


@pytest.mark.parametrize("call", ["check (n, failed, return)", "apply (check, n, failed, return)"])
def test_a_handler_is_a_block_that_a_throw_lands_in(call):
    module = thorin.parse(f"""
        .con check(x: .I32, throw: .Cn .I8, return: .Cn .I32) =
            (.cn () = return x, .cn () = throw 'z')#(%core.icmp.e (x, 0I32)) ();
        .con apply(g: .Cn [.I32, .Cn .I8, .Cn .I32], x: .I32, h: .Cn .I8, return: .Cn .I32) = g (x, h, return);
        .fun .extern f(n: .I32): .I32 =
            .con failed(code: .I8) = return n;
            {call};
    """)
    graph = module.dot("flow")
    assert ("leaves through throw", "failed(code)") in edges(graph, LEAVE)
    assert ("f(n, return)", "failed(code)") in edges(graph, "dashed")
    assert edges(module.dot("calls"), LEAVE) == {("check", "f")}


def test_operations_read_as_in_the_source():
    module = thorin.parse("""
        .let total = %static.var "total" 0I8;
        .fun .extern f(mem: %mem.M, v_1: .I8): [%mem.M, .I8] =
            .let (`mem, p) = %mem.alloc (.I64, 0) mem;
            .let `mem = %mem.store (%mem.store (mem, p, 0I64), total, 'z');
            return (mem, %core.wrap.add 0 (60I8, v_1));
    """)
    assert {
        "mem, p = %mem.alloc .I64 mem",
        "mem = %mem.store (mem, total, 'z')",
        "v2 = %core.wrap.add 0 (60I8, v_1)",
        'globals and constants; total = %static.var "total" 0I8',
    } < set(boxes(module.dot()).values())
    assert any("uses the global total" in text for text in boxes(module.dot("calls")).values())


def test_a_match_names_its_cases():
    graph = thorin.load(ADDER.with_name("lists.thorin")).dot("flow", function="map")
    texts = "; ".join(boxes(graph).values())
    assert "match xs" in texts and "%data.box [.I32, List] (y, ys)" in texts and "nil = %data.inject 0 ()" in texts
    assert edges(graph, "case 1: Cell") == {("map(f, xs, return)", "arm()")}


def test_a_front_end_gives_the_file_the_lines_and_the_names():
    module = thorin.Module()
    with module.build_program("a.lua") as b, b.at(1), b.function("main", {"n": b.i64}, b.i64, export=True) as main:
        with b.at(4), b.function("add", {"x": b.i64}, b.i64) as add:
            b.return_(add.x + main.n)
        b.return_(add(add(1)))
    assert "add; a.lua:4; captures main.n" in boxes(module.dot("calls")).values()
    assert [(row.file, row.line, row.name, row.captures) for row in module.explain(0)][1] == ("a.lua", 4, "add", ("n",))


def test_calls_shows_environments():
    module = thorin.load(ADDER)
    assert "add; adder.thorin:8; captures make_adder.n" in boxes(module.dot("calls")).values()
    graph = module.run("closure-convert").dot("calls")
    assert "add; adder.thorin:8; heap closure, 24 bytes: n" in boxes(graph).values()
    assert edges(graph) - edges(graph, "as a value") == {("main", "make_adder")}


def test_one_function_comes_with_those_inside_it():
    texts = boxes(thorin.load(ADDER).dot("flow", function="make_adder")).values()
    assert [text.partition("(")[0] for text in texts] == ["make_adder", "add"]
    with pytest.raises(thorin.ThorinError, match="no function `mainn`"):
        thorin.load(ADDER).dot(function="mainn")


def test_a_large_program_gets_an_overview_and_a_hint():
    module = chain(300)
    graph, hint = draw(module.world)
    assert "so this is the calls view" in hint and "left out" in hint and "--function" in graph.source
    assert len(boxes(graph)) + len(edges(graph)) <= VIEWS["calls"].budget
    assert draw(module.world, function="f200").hint is None


def test_an_unbound_variable_is_marked():
    module = thorin.parse(LOOP)
    world, old = module.world, module.world.exports["count"]
    world.exports["count"] = world.define(world.lam(old.type, "count"), old.body)
    world.reading.declared.clear()
    assert any(text.startswith("unbound") for text in boxes(module.dot()).values())
    assert boxes(module.dot("flow")) and boxes(module.dot("calls"))


def test_a_picture_does_not_depend_on_the_hash_seed():
    command = [sys.executable, "-m", "thorin", "dot", str(ADDER), "--after", "reclaim"]
    assert len({subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"}) == 1


@needs_graphviz
@pytest.mark.parametrize("view", VIEWS)
def test_every_stage_is_laid_out_without_a_warning(view):
    for module in thorin.load(ADDER), thorin.parse(LOOP), chain(7), thorin.Module():
        for passes in (), ("mem-normalize",), ("reclaim",):
            source = module.run(*passes).dot(view).source.encode()
            assert subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, check=True).stderr == b""


@needs_graphviz
@pytest.mark.parametrize("view", VIEWS)
def test_names_stay_text(view):
    name = '<b>"a" & \\N\\'
    module = thorin.parse(LOOP, name=name)
    module.world.exports[name] = module.world.exports.pop("count")
    svg = ElementTree.fromstring(render(module.dot(view), "svg"))
    assert name in svg.itertext()
    tooltips = [value for element in svg.iter() for key, value in element.items() if key.endswith("title")]
    assert any(f"\n{name}:2:" in tooltip for tooltip in tooltips)


@needs_graphviz
@pytest.mark.parametrize(("suffix", "start"), [("svg", b"<?xml"), ("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_the_suffix_picks_the_format(suffix, start, tmp_path):
    assert main(["dot", str(ADDER), "-o", str(tmp_path / f"out.{suffix}")]) == 0
    assert (tmp_path / f"out.{suffix}").read_bytes().startswith(start)


@needs_graphviz
def test_jupyter_gets_a_picture():
    assert "make_adder" in ElementTree.fromstring(thorin.load(ADDER)._repr_svg_()).itertext()


def test_only_a_rendered_picture_needs_graphviz(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert [main(["dot", str(ADDER), "-o", str(tmp_path / name)]) for name in ("a.dot", "a.svg", "a.doc")] == [0, 1, 1]
    assert "needs the program `dot`" in capfd.readouterr().err
    assert [file.name for file in tmp_path.iterdir()] == ["a.dot"]
    assert thorin.load(ADDER)._repr_svg_() is None
