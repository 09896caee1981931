"""Calls across the C boundary agree with gcc and clang."""

import re
import shutil

import pytest
from interop.c_signatures import c_prototype, c_structs, cross_check, generate, thorin_program
from support.native_tools import PRELUDE, needs, output

import thorin
from thorin.backends.llvm.targets import find_target

CLANG = next(filter(shutil.which, [f"clang-{version}" for version in range(22, 17, -1)]), "clang")


@needs("gcc")
@pytest.mark.parametrize(("seeds", "level"), [(range(20), 0), (range(20, 40), 2)])
def test_random_signatures_agree_with_gcc(tmp_path, seeds, level):
    assert cross_check(seeds, tmp_path, None, level) == "20 agree\n"


@needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
def test_random_signatures_agree_with_gcc_on_aarch64(tmp_path):
    assert cross_check(range(40, 70), tmp_path, "aarch64-linux-gnu") == "30 agree\n"


def declarations(text):
    """The result and the parameters of each C function, without what makes no difference to where they travel."""
    structs = dict(re.findall(r"^(%struct\.\w+) = type (.*)", text, re.MULTILINE))

    def floats(type):
        while "%struct" in type:
            type = re.sub(r"%struct\.\w+", lambda name: structs[name[0]], type)
        while "[" in type:
            type = re.sub(r"\[(\d+) x ([^][]*)\]", lambda array: f"{array[2]} " * int(array[1]), type)
        return re.findall(r"half|float|double", type)

    found = {}
    for result, name, params in re.findall(r'^declare (.*) @"?(c_f\d+)"?\((.*)\)', text, re.MULTILINE):
        params = re.sub(r" (noundef|dead_on_\w+|noalias|writable|align \d+)|(?<=sret)\([^)]*\)", "", params)
        result = re.sub(r"^(zeroext )?i\d+$", "an integer register", result)
        found[name] = floats(result) or result, re.sub(r"\[2 x ptr\]", "[2 x i64]", re.sub(r"\bi1\b", "i8", params))
    return found


def macos_declarations(seeds, folder):
    signatures = [generate(seed) for seed in seeds]
    source = ["#include <stdbool.h>", "#include <stdint.h>"]
    for signature in signatures:
        name = f"c_{signature.name}"
        source += [c_structs(signature), f"{c_prototype(signature, name)}; void *use_{name} = {name};"]
    (folder / "all.c").write_text("\n".join(source))
    clang = [CLANG, "--target=arm64-apple-macosx11", "-ffreestanding", "-S", "-emit-llvm", "all.c", "-o", "-"]
    ours = declarations(thorin.parse(thorin_program(signatures)).to_llvm(0, target="arm64-apple-darwin"))
    theirs = declarations(output(clang, folder))
    return ours, {f"c_{s.name}": theirs[f"c_{s.name}"] for s in signatures if not s.indirect}


@needs(CLANG)
def test_declarations_for_macos_are_those_of_clang(tmp_path):
    ours, theirs = macos_declarations(range(70, 110), tmp_path)
    assert ours == theirs and len(ours) > 20


@pytest.mark.parametrize(
    ("name", "triple"),
    [
        ("x86_64-unknown-linux-gnu", "x86_64-pc-linux-gnu"),
        ("aarch64-linux-gnu", "aarch64-unknown-linux-gnu"),
        ("arm64-apple-darwin23.1.0", "arm64-apple-macosx11.0.0"),
    ],
)
def test_common_triples(name, triple):
    assert find_target(name).triple == triple


@pytest.mark.parametrize("name", ["", "x86_64-pc-windows-msvc", "x86_64-linux-gnux32", "aarch64_be-linux", "wasm32"])
def test_other_targets_are_refused(name):
    with pytest.raises(thorin.ThorinError, match="cannot compile for the target"):
        thorin.parse("").to_llvm(target=name)


def test_a_c_function_has_at_most_127_parameters():
    program = PRELUDE + ".fun .extern f(mem: M, a: «100; .I8», b: «{}; .I16»): M = return mem;"
    assert "@f(" in thorin.parse(program.format(27)).to_llvm()
    with pytest.raises(thorin.ThorinError, match="127"):
        thorin.parse(program.format(28)).to_llvm()
