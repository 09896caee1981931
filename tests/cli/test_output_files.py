"""What an output does to the file system, and what Make reads from a depfile."""

import os
import stat
import subprocess
import sys

import pytest
from support.native_tools import THORIN, call, needs, output

from thorin.cli.main import main

IDENTITY = ".lam .extern f(x: .I32): .I32 = x;"


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.thorin").write_text(IDENTITY)


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "link"])
def test_an_open_file_is_written_where_it_stands(tmp_path, name):
    os.symlink("/dev/stdout", "link")
    with open("log", "w+") as log:
        os.unlink("log")
        print("before", file=log, flush=True)
        subprocess.run([*THORIN, "compile", "f.thorin", "-o", name], stdout=log, check=True)
        os.write(log.fileno(), b"after")
        log.seek(0)
        text = log.read()
    assert text.startswith("before\ntarget triple") and text.endswith("}\nafter")
    assert sorted(os.listdir()) == ["f.thorin", "link"]


@pytest.mark.parametrize(("name", "mode"), [("f.ll", 0o640), pytest.param("f.so", 0o750, marks=needs("cc"))])
def test_an_output_keeps_its_permissions(tmp_path, name, mode):
    (tmp_path / name).touch(0o640)
    assert main(["compile", "f.thorin", "-o", name]) == 0
    assert stat.S_IMODE(os.stat(name).st_mode) == mode


def test_a_library_for_macos_records_its_own_path(tmp_path, monkeypatch):
    (tmp_path / "cc.py").write_text("import sys; open(sys.argv[sys.argv.index('-o') + 1], 'w').write(str(sys.argv))")
    monkeypatch.setenv("CC", f"{sys.executable} cc.py")
    assert main(["compile", "f.thorin", "--target", "arm64-apple-darwin", "-o", "libf.dylib"]) == 0
    assert "'-install_name', '-Xlinker', 'libf.dylib'" in (tmp_path / "libf.dylib").read_text()


@needs("make")
@pytest.mark.parametrize("inside", [True, False], ids=["project", "import"])
@pytest.mark.parametrize("name", ["job=1", "a;b", "a|b", "50%", "a(b)", "a[b]", "a*b"])
def test_make_reads_a_depfile_with_odd_folders(tmp_path, monkeypatch, name, inside):
    odd = tmp_path / name
    odd.mkdir()
    project = odd if inside else tmp_path
    monkeypatch.chdir(project)
    (odd / "part.thorin").touch()
    (project / "f.thorin").write_text(".import part;")
    (project / "Makefile").write_text("f.ll:\n\ttrue\ninclude f.d\n")
    assert main(["compile", "f.thorin", "-I", str(odd), "-o", "f.ll", "--depfile", "f.d"]) == 0
    assert call(["make", "-q"], project).returncode == 0
    os.utime(project / "f.thorin", (1000, 1000))
    os.utime(project / "f.ll", (2000, 2000))
    assert call(["make", "-q"], project).returncode == 1
    (odd / "part.thorin").unlink()
    assert call(["make", "-q"], project).returncode == 1


def test_the_depfile_lists_a_plugin_and_its_declarations(tmp_path):
    (tmp_path / "mine.thorin").touch()
    (tmp_path / "plugin.py").write_text("import pathlib, thorin; d = thorin.Dialect('d', pathlib.Path('mine.thorin'))")
    assert main(["compile", "f.thorin", "--load", "plugin.py", "-o", "f.ll", "--depfile", "f.d"]) == 0
    assert all(name in (tmp_path / "f.d").read_text() for name in ("plugin.py", "mine.thorin"))


def test_a_relative_cache_folder_is_ignored(tmp_path):
    output([*THORIN, "check", "f.thorin"], tmp_path, XDG_CACHE_HOME="cache")
    assert os.listdir() == ["f.thorin"]
