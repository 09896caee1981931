"""Time the Brusselator's gradient against an adjoint derived by hand, and check that its memory stays constant.

One clang builds both at -O2. The exit status is 1 if a target is missed.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import thorin

HERE = Path(__file__).resolve().parent


def main() -> int:
    clang = shutil.which("clang") or shutil.which("clang-19")
    if clang is None:
        sys.exit("this benchmark needs clang")
    module = thorin.load(HERE.parent.parent / "examples" / "brussel_grad.thorin")
    del module.world.exports["main"]
    with tempfile.TemporaryDirectory() as folder:
        code, program = Path(folder, "gradient.ll"), Path(folder, "compare")
        code.write_text(module.to_llvm(2), encoding="utf-8")
        subprocess.run(
            [clang, "-O2", "-Wno-override-module", code, HERE / "adjoint.c", "-lm", "-o", program], check=True
        )
        return subprocess.run([program], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
