"""Options that several commands take, and the types of their values."""

from __future__ import annotations

import argparse
import math
import os
from typing import TypeAlias

from birdsall.derive.errors import BirdsallError

Subparsers: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


class UsageError(BirdsallError):
    """Options that cannot go together, or one that is missing."""


def add_command(
    subparsers: Subparsers, name: str, summary: str, examples: str = ""
) -> argparse.ArgumentParser:
    """A command's parser. `examples` holds one command line on each line."""
    lines = [f"  {line.strip()}" for line in examples.strip().splitlines()]
    return subparsers.add_parser(
        name,
        help=summary,
        description=summary[0].upper() + summary[1:] + ".",
        epilog="\n".join(["examples:", *lines]) if lines else None,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )


def add_json(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_tolerance(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--tolerance",
        type=probability,
        default=1e-10,
        metavar="T",
        help="allowed error of a logarithm, relative to max(1, |value|) (default: 1e-10)",
    )


def add_plot(parser: argparse._ActionsContainer, words: str) -> None:
    """--plot FILE. What would stop the picture is found now, before the work."""
    parser.add_argument("--plot", type=_picture_path, metavar="FILE", help=f"{words} (.png, .svg or .pdf)")


def _picture_path(path: str) -> str:
    from birdsall.plots.figure import format_of, new_figure

    format_of(path)
    new_figure()
    return output_path(path)


def output_path(path: str) -> str:
    """A file to write. A missing folder is found now, before the work."""
    if not os.path.isdir(folder := os.path.dirname(os.path.normpath(path)) or "."):
        raise argparse.ArgumentTypeError(f"there is no folder {folder}")
    return path


def number(text: str) -> float:
    """A finite number."""
    value = float(text)
    if not math.isfinite(value):
        raise argparse.ArgumentTypeError(f"{text} is not a finite number")
    return value


def probability(text: str) -> float:
    """A number strictly between 0 and 1."""
    if not 0 < float(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1")
    return float(text)


def columns_given(args: argparse.Namespace) -> dict[str, str]:
    """What --column says, by the model's name."""
    given: dict[str, str] = {}
    for name, source in getattr(args, "column", None) or []:
        if given.setdefault(name, source) != source:
            raise UsageError(
                f"--column gives {name} twice; for a vector, write {name}={given[name]},{source}"
            )
    return given


def assignment(text: str) -> tuple[str, str]:
    """NAME=VALUE, split at the first equals sign.

    >>> assignment("x = (0, oo)")
    ('x', '(0, oo)')
    """
    name, sign, value = (part.strip() for part in text.partition("="))
    if not (name and sign and value):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name, value
