"""The command line.

Each module beside this one is a command, with `add_parser(subparsers)` and `run(args) -> int`. All are
imported to print the help, so they import SymPy, NumPy and the rest of birdsall inside `run`.
"""

import argparse
import difflib
import gc
import io
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules
from typing import NoReturn

from birdsall.derive.errors import AccuracyError, BirdsallError

BAD_INPUT, INACCURATE, INTERRUPTED, PIPE_CLOSED = 2, 3, 130, 141
_EPILOG = """\
`birdsall COMMAND --help` describes a command.

exit status:
  0    done
  1    the answer is no: a check failed, or a generated file is stale
  2    an option, a model or a file is at fault
  3    the tolerance could not be met
  130  interrupted
  141  the output's reader went away
"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. With no `argv`, this is the whole process."""
    if argv is None:
        _prepare_process()
    try:
        args = _parse(sys.argv[1:] if argv is None else list(argv))
        status = int(args.run(args))
        sys.stdout.flush()
        return status
    except SystemExit as stop:  # argparse has printed the help or the mistake
        return int(stop.code or 0)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more on exit
        return PIPE_CLOSED
    except KeyboardInterrupt:
        return _complain("interrupted", INTERRUPTED)
    except BirdsallError as error:
        return _complain(str(error), INACCURATE if isinstance(error, AccuracyError) else BAD_INPUT)
    except OSError as error:
        return _complain(f"{error.filename}: {error.strerror}" if error.filename else str(error), BAD_INPUT)
    except MemoryError:
        return _complain("out of memory", BAD_INPUT)
    finally:
        if argv is None:
            gc.freeze()  # spares the interpreter a last walk over all of SymPy


def _prepare_process() -> None:
    gc.set_threshold(200_000)  # importing SymPy makes many objects and hardly any garbage
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _complain(message: str, status: int) -> int:
    print(f"birdsall: {message}", file=sys.stderr)
    return status


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """One line, without the screenful of usage that would bury it."""
        hint = f"see {self.prog} --help"
        if typed := re.search(
            r"unrecognized arguments:.*? (--[\w-]+)|COMMAND: invalid choice: '(\w+)", message
        ):
            known = re.findall(r"--[\w-]+" if typed[1] else r"(?m)(?<=^    )[a-z]+", self.format_help())
            for near in difflib.get_close_matches(typed[1] or typed[2], known, 1):
                hint = f"did you mean {near}?"
        self.exit(BAD_INPUT, f"{self.prog}: {message}; {hint}\n")


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="birdsall",
        description="A compiler for Bayes' rule: a density goes in; formulas, proofs and kernels come out.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for found in iter_modules(__path__):
        if not found.ispkg:
            command = import_module(f"{__name__}.{found.name}")
            command.add_parser(subparsers)
            subparsers.choices[found.name].set_defaults(run=command.run)
    if argv and argv[0] in subparsers.choices:  # options may then stand between the file names
        return subparsers.choices[argv[0]].parse_intermixed_args(argv[1:])
    if parser.parse_args(argv).version:
        print("birdsall", import_module("importlib.metadata").version("birdsall"))
        parser.exit()
    parser.print_help(sys.stderr)
    parser.exit(BAD_INPUT)
