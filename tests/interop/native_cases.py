"""Run folders of cases through `thorin-py run`, or for another target under qemu.

python tests/interop/native_cases.py [--target aarch64-linux-gnu] [-O 0] tests/cases/closures tests/cases/abi
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

THORIN = [sys.executable, "-m", "thorin"]


def cases(folder):
    listed = tomllib.loads((folder / "cases.toml").read_text(encoding="utf-8"))
    return {folder / name: spec for name, spec in listed.items() if spec["expect"] == "run"}


def faults(source, spec, scratch, target=None, level=2, in_memory=False):
    """The runs of a case that go wrong. With `in_memory`, `thorin-py run` gets objects and no C compiler."""
    hosts, env = (
        [*[source.with_name(name) for name in spec.get("link", [])], source.parents[1] / "support.c"],
        os.environ,
    )
    if in_memory:
        subprocess.run(["cc", "-c", "-fPIC", *hosts], cwd=scratch, check=True)
        hosts, env = [scratch / f"{host.stem}.o" for host in hosts], env | {"PATH": "", "CC": ""}
    words = [source, f"-O{level}", *[word for host in hosts for word in ("--link", host)]]
    command = [*THORIN, "run", *words, "--"]
    if target:
        cross = env | {"CC": shlex.join([f"{target}-gcc", "-static"])}
        done = subprocess.run([*THORIN, "compile", *words, "--target", target, "-o", scratch / "case"], env=cross)
        if done.returncode:
            return ["it does not compile"]
        command = [shutil.which(f"qemu-{target.split('-')[0]}"), scratch / "case"]
    return [fault for run in spec["runs"] if (fault := _fault(command, run, env))]


def _fault(command, run, env):
    args = run.get("args", [])
    done = subprocess.run([*command, *args], env=env, capture_output=True, text=True, timeout=300)
    printed = re.fullmatch(run.get("stdout_regex", re.escape(run.get("stdout", ""))), done.stdout, re.DOTALL)
    if printed and done.returncode == run.get("exit", 0):
        return None
    return f"with {args}: exit {done.returncode}, {done.stdout[:80]!r}, {done.stderr[-200:]!r}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--target", help="the prefix of a cross gcc")
    parser.add_argument("--in-memory", action="store_true", help="link in the JIT, not with the C compiler")
    parser.add_argument("-O", dest="level", type=int, default=2)
    args, results = parser.parse_args(), []
    for folder in args.folders:
        for source, spec in cases(folder.resolve()).items():
            with tempfile.TemporaryDirectory() as scratch:
                results.append(faults(source, spec, Path(scratch), args.target, args.level, args.in_memory))
            if results[-1]:
                print(f"FAIL {source.name}: {results[-1][0]}", flush=True)
    print(f"{results.count([])} of {len(results)} cases pass")
    return any(results)


if __name__ == "__main__":
    sys.exit(main())
