"""Runs an ML program in the evaluator, in the interpreter and as native code."""

import os
import tempfile
from contextlib import contextmanager

from random_ml import evaluator

from examples.ml import compile_ml
from examples.ml.parser import parse


def agreed(text, levels=(0, 2)):
    """The exit status and both outputs. They are the same each way, and nothing leaks."""
    expected, module = evaluator.run(parse(text)), compile_ml(text)
    found = _outcome(lambda: module.interpret(capture=False, check_leaks=True).status)
    assert found == expected, f"the interpreter gives {found}, not {expected}"
    for level in levels:
        found = _outcome(module.jit(level).main)
        assert found == expected, f"-O{level} gives {found}, not {expected}"
    return expected


def _outcome(main):
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        with _redirected(1, out), _redirected(2, err):
            status = main()
        out.seek(0), err.seek(0)
        return status, out.read().decode(), err.read().decode()


@contextmanager
def _redirected(descriptor, file):
    saved = os.dup(descriptor)
    os.dup2(file.fileno(), descriptor)
    try:
        yield
    finally:
        os.dup2(saved, descriptor)
        os.close(saved)
