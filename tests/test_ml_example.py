"""The compiler in examples/ml."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from random_ml.generator import program
from random_ml.harness import agreed

import thorin
from examples.ml import compile_ml
from examples.ml.__main__ import main

ROOT = Path(__file__).parents[1]
ML = ROOT / "examples" / "ml"
needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="needs cc")


def printed(text):
    status, out, err = agreed(text)
    assert (status, err) == (0, "")
    return out


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("calculator.ml", "1.61803398875\nwhat is x?\ninfinite\n"),
        ("closures.ml", "1\n101\n12\n601\n"),
        ("collatz.ml", "27 takes 111 steps\n"),
    ],
)
def test_a_sample(name, expected):
    assert printed((ML / "samples" / name).read_text()) == expected


def test_a_red_black_tree():
    text = (ML / "benchmarks" / "redblack.ml").read_text()
    assert int(printed(text.replace("50000", "20").replace("to 19", "to 1"))) > 0


@pytest.mark.parametrize("seed", range(6))
def test_a_random_program_agrees_with_the_evaluator(seed):
    assert agreed(program(seed))[0] in (0, 2)


def test_what_expressions_mean():
    values = {
        "1 + 2 * 3 - 4 - 1": 2,
        "2 * 1 lsl 2 + 1": 9,
        "- 7 / 2 * 10 + - 7 mod 2": -31,
        "(1 lsl 63) / (-1) + (1 lsl 63) mod (-1)": -(2**63),
        "if true || false && false then 1 else 2 + 5": 1,
        "try 1 / 0 with Division_by_zero -> 5": 5,
        "try (let 1 = 2 in 3) with Match_failure _ -> 6": 6,
        "let r = ref 0 in for i = 0x7FFFFFFFFFFFFFFE to 0x7FFFFFFFFFFFFFFF do r := !r + 1 done; !r": 2,
        "let f = ref (fun x -> x) in for i = 1 to 3 do let g = !f in f := fun x -> g x * 10 + i done; !f 0": 123,
        "match 3, true with (n, false) -> n | (1 | 2), _ -> 0 | n, _ when n > 5 -> 1 | n, _ -> - n": -3,
        "int_of_float (-. 2.5 *. 3.) + int_of_float 1e300": -7,
    }
    text = "".join(f"let () = print_int ({expression}); print_newline ()\n" for expression in values)
    assert [int(line) for line in printed(text).split()] == [*values.values()]


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("1 mod 0", "Division_by_zero"),
        ("match 1, true with _, false -> 0 | 0, true -> 1", "Match_failure: line 2"),
        ('failwith "100%s"', "Failure: 100%s"),
    ],
)
def test_an_uncaught_exception(failure, message):
    text = f'let () = print_string "before"\nlet () = print_int ({failure})'
    assert agreed(text) == (2, "before", f"uncaught exception {message}\n")


@pytest.mark.parametrize("level", [0, 1, 2])
def test_tail_calls_take_no_stack(level, tmp_path):
    (tmp_path / "deep.ml").write_text(
        """let rec even n = match n with 0 -> true | n when n < 0 -> failwith "negative" | n -> odd (n - 1)
        and odd n = n <> 0 && even (n - 1)
        let rec count n k =
          if n = 0 then k n else try raise Division_by_zero with _ -> count (n - 1) (fun x -> k (x + 1))
        let () = if even 10000000 then count 1000000 print_int"""
    )
    command = [sys.executable, "-m", "examples.ml", tmp_path / "deep.ml", f"-O{level}"]
    assert subprocess.check_output(command, cwd=ROOT, text=True) == "1000000"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("let x = 1 + 2.0", "13: error: expected `int`, found `float`"),
        ("let f x = x + 1 let y = f 1 2", "29: error: this is one argument too many"),
        ("let f x = x x", "13: error: expected"),
        ("let x : int ref = fun y -> y", "19: error: expected `int ref`, found `? -> ?`"),
        ("let x = if true then 1", "22: error: expected `unit`, found `int`"),
        ("let x = y", "9: error: `y` is not defined"),
        ("let x = Some 1", "9: error: there is no constructor `Some`"),
        ("let x = (1, 2) < (1, 2)", "9: error: `<` does not apply to `int * int`"),
        ("let f (x, x) = x", "11: error: `x` is bound twice"),
        ("let f ((x, 1) | (1, _)) = x", "18: error: each alternative must bind the same names"),
        ("let rec x = 1", "9: error: `let rec` can only define functions"),
        ("type t = A of u", "15: error: there is no type `u`"),
        ("type t = A | A", "14: error: `A` is declared already"),
        ("let x = 9223372036854775808", "9: error: this integer does not fit"),
        ("let x = (1 + )", "14: error: unexpected `)`"),
        ("let x =", "7: error: unexpected end of file"),
        ("let x = 1 $ 2", "11: error: unexpected '$'"),
        ('let x = "open', "9: error: this string has no end"),
    ],
)
def test_a_mistake_is_reported_at_its_line(text, expected):
    with pytest.raises(thorin.ThorinError) as caught:
        compile_ml(f"(* first *)\n{text}", "a.ml")
    shown = thorin.diagnostic(caught.value)
    assert shown.startswith(f"a.ml:2:{expected}") and text in shown


def test_the_leak_check_names_the_line_of_a_cycle():
    with pytest.raises(thorin.ThorinError, match=r"a\.ml:[12]:"):
        compile_ml("let r = ref (fun x -> x + 1)\nlet () = r := fun x -> !r x", "a.ml").interpret(check_leaks=True)


def test_functions_keep_their_names_and_lines():
    module = compile_ml((ML / "samples" / "collatz.ml").read_text(), "collatz.ml")
    found = {(node.name, node.span.line) for node in thorin.nodes(module.world.exports.values()) if node.span}
    assert {("walk", 5), ("halve", 6), ("triple", 7)} <= found
    assert "steps" in dict(found)


def test_a_long_program():
    text = "let x = 0\n" + "let x = x + 1\n" * 1500 + "let () = print_int x"
    assert compile_ml(text).interpret().stdout == "1500"


def test_an_empty_program():
    assert printed("") == ""


@pytest.mark.parametrize("flags", [[], ["--interpret"]])
def test_crlf_and_a_byte_order_mark(flags, tmp_path, capfd):
    file = tmp_path / "a.ml"
    file.write_bytes('\ufefflet x = "é"\r\nlet () = print_string x\r\n'.encode())
    assert main([str(file), *flags]) == 0 and capfd.readouterr().out == "é"
    file.write_bytes("\ufefflet x = y\r\n".encode())
    assert main([str(file), *flags]) == 1 and capfd.readouterr().err.startswith(f"{file}:1:9: error:")


@needs_cc
def test_an_executable_survives_a_failed_build(tmp_path, capfd):
    source, output = tmp_path / "a.ml", tmp_path / "a"
    source.write_text("let () = print_int 42")
    assert main([str(source), "-o", str(output)]) == 0
    assert main([str(source), "-o", str(source)]) == main([str(tmp_path / "missing.ml"), "-o", str(output)]) == 1
    source.write_bytes(b"\xff")
    assert main([str(source), "-o", str(output)]) == 1
    assert capfd.readouterr().err.count("error:") == 3
    assert subprocess.check_output([output]) == b"42"


def test_the_code_generator_is_short_and_leaves_the_hard_parts_to_the_builder():
    text = (ML / "codegen.py").read_text()
    assert text.count("\n") <= 250 and not re.search(r"\bmem\b|continuation|free var|captur", text)
