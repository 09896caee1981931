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
from thorin.backends.dot.canvas import CAPTURE, MEM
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
    text = {id: label.split("; ")[0] for id, label in boxes(graph).items()}
    found = re.findall(r"(n\d+) -> (n\d+)(.*)", graph.source)
    return {(text[a], text[b]) for a, b, style in found if having in style and "invis" not in style}


def chain(count):
    lines = [".fun f0(x: .I32): .I32 = return x;"]
    lines += [f".fun f{i}(x: .I32): .I32 = .ret y = f{i - 1} $ x; f0 (y, return);" for i in range(1, count)]
    return thorin.parse("\n".join([*lines, f".fun .extern top(x: .I32): .I32 = f{count - 1} (x, return);"]))


def test_the_graph_marks_captures_until_closures_are_converted():
    module = thorin.load(ADDER)
    assert edges(module.dot(), CAPTURE) == {("make_adder (mem, n, return)", "captured n")}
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


def test_calls_shows_environments():
    module = thorin.load(ADDER)
    assert "add; line 8; captures n" in boxes(module.dot("calls")).values()
    graph = module.run("closure-convert").dot("calls")
    assert "add; line 8; heap closure, 24 bytes: n" in boxes(graph).values()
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
