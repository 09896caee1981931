"""What the tests of native code share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CLANG = next(filter(shutil.which, [f"clang-{version}" for version in range(22, 17, -1)]), "clang-19")
THORIN = [sys.executable, "-m", "thorin"]
PRELUDE = """.plugin core; .plugin math; .plugin io;
.let M = %mem.M; .let Ptr = %mem.Ptr0; .let F16 = %math.F16; .let F32 = %math.F32; .let F64 = %math.F64;
"""


def needs(*tools):
    missing = [tool for tool in tools if not shutil.which(tool)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {' and '.join(missing)}")


def call(command, folder, **environment):
    words = [str(word) for word in command]
    env = os.environ | environment
    return subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True, timeout=120)


def output(command, folder, **environment):
    """What a command prints. It must succeed."""
    done = call(command, folder, **environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(command, folder, **environment):
    """The diagnostic of a command that must fail cleanly."""
    done = call(command, folder, **environment)
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    return done.stderr
