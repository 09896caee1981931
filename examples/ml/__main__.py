"""Run a program in a small ML, or build an executable."""

import argparse
import sys
import tempfile
from pathlib import Path

import thorin

from . import compile_ml


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m examples.ml", description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("-O", dest="level", type=int, choices=[0, 1, 2], default=2, help="how much to optimize (2)")
    parser.add_argument("-g", dest="debug", action="store_true", help="give the executable debug information")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("-o", dest="output", type=Path, help="build this executable")
    action.add_argument("--interpret", action="store_true", help="use the interpreter, and check for leaks")
    action.add_argument("--print", action="store_true", help="print the program as Thorin")
    args = parser.parse_args(argv)
    try:
        module = compile_ml(args.file.read_text(encoding="utf-8-sig"), str(args.file))
        if args.interpret:
            return module.interpret(capture=False, check_leaks=True).status
        if args.print:
            print(module)
        elif args.output:
            if args.output.exists() and (not args.output.is_file() or args.output.samefile(args.file)):
                raise thorin.ThorinError(f"will not replace {args.output}")
            save(module.build("executable", args.level, debug=args.debug), args.output)
        else:
            return int(module.jit(args.level).main())
        return 0
    except thorin.ThorinError as error:
        print(thorin.diagnostic(error), file=sys.stderr)
    except UnicodeDecodeError:
        print(f"error: {args.file} is not UTF-8", file=sys.stderr)
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
    return 1


def save(executable: bytes, path: Path) -> None:
    """All or nothing."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.touch(0o777)
            draft.write_bytes(executable)
            draft.replace(path)
    except OSError as error:
        raise thorin.ThorinError(f"cannot write {path}: {error.strerror}") from None


if __name__ == "__main__":
    sys.exit(main())
