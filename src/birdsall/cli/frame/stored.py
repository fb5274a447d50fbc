"""Options that work on the statistics once the data have gone, and the account of where they came from."""

from __future__ import annotations

import argparse
import math
import os
from typing import Any

from birdsall.cli.frame.data import Reading
from birdsall.cli.frame.options import UsageError, assignment, number
from birdsall.cli.frame.output import shown

LARGEST_SWEEP = 100_000


def add_stored(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("statistics in place of data")
    group.add_argument("--save", metavar="STATE", help="write the statistics, which serve any prior")
    group.add_argument(
        "--resume", action="append", metavar="STATE", help="start from saved statistics; several are merged"
    )
    summary = "start from a published figure, as in n=10, mean=1.2, sd(x)=0.3"
    group.add_argument("--summary", type=_figure, action="append", metavar="NAME=VALUE", help=summary)
    sweep = "repeat for each value of a hyperparameter: a=1,2,5 or a=LOW:HIGH:COUNT or a=LOW:HIGH:COUNT:log"
    group.add_argument("--sweep", type=_sweep, action="append", metavar="NAME=VALUES", help=sweep)


def check_stored(args: argparse.Namespace) -> None:
    if not (args.data or args.resume or args.summary):
        raise UsageError("name a DATA file (- for standard input), or give --resume or --summary")
    if args.by is not None and (args.save or args.resume or args.summary):
        raise UsageError("a state or a summary is of one record, so it cannot go with --by")
    if math.prod(len(values) for _, values in args.sweep or []) > LARGEST_SWEEP:
        raise UsageError(f"a sweep may have at most {LARGEST_SWEEP} points")
    if len(dict(args.sweep or [])) < len(args.sweep or []):
        raise UsageError("--sweep names a hyperparameter twice; list all its values at once, as in a=1,2,5")
    if args.plot and len(args.sweep or []) > 1:
        raise UsageError("--plot draws a sweep of one hyperparameter, not of several")
    if args.save and _is_one_of(args.save, [*args.data, args.model, getattr(args, "noise", None)]):
        raise UsageError(f"--save would overwrite {args.save}, which is an input")


def _is_one_of(path: str, others: list[str | None]) -> bool:
    return os.path.realpath(path) in {os.path.realpath(other) for other in others if other}


def starting_point(args: argparse.Namespace, empty: Any, subject: Any, **settings: Any) -> Any:
    """`empty`, a Posterior or a Comparison of `subject`, with the saved states and the summary merged in."""
    start = type(empty).load(subject, *args.resume, **settings) if args.resume else empty
    if args.summary:
        summarised = type(empty).from_summary(subject, dict(args.summary), **settings)
        start = start.merge(summarised) if args.resume else summarised
    return start


def sources_json(args: argparse.Namespace, readings: list[Reading]) -> dict[str, Any]:
    stored = {"states": args.resume, "summary": dict(args.summary or []), "saved": args.save}
    return {"files": [vars(each) for each in readings]} | {
        key: value for key, value in stored.items() if value
    }


def sources_text(args: argparse.Namespace, readings: list[Reading], rows: int) -> str:
    lines = [f"resumed from {shown(path)}" for path in args.resume or []]
    if args.summary:
        lines.append("summary: " + ", ".join(f"{shown(name)} = {value:.15g}" for name, value in args.summary))
    lines += map(str, readings)
    if args.resume or len(lines) > 1:
        lines.append(f"{rows} rows in all")
    return "\n".join(lines + [f"statistics saved to {shown(args.save)}"] * bool(args.save))


def _figure(text: str) -> tuple[str, float]:
    try:
        name, value = text.rsplit("=", 1)  # the name may hold a comparison
        return name.strip(), number(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected NAME=NUMBER, not {text!r}") from None


def _sweep(text: str) -> tuple[str, list[float]]:
    """A list, or evenly spaced values.

    >>> _sweep("a=1:100:3:log"), _sweep("b=0.5,2")
    (('a', [1.0, 10.0, 100.0]), ('b', [0.5, 2.0]))
    """
    import numpy as np

    name, values = assignment(text)
    try:
        if ":" not in values:
            return name, [number(value) for value in values.split(",")]
        first, last, count = values.removesuffix(":log").split(":")
        low, high, geometric = number(first), number(last), values.endswith(":log")
        if not 1 < int(count) <= LARGEST_SWEEP or (geometric and min(low, high) <= 0):
            raise argparse.ArgumentTypeError(
                f"{text}: COUNT is 2 to {LARGEST_SWEEP}, and log needs positive ends"
            )
        return name, (np.geomspace if geometric else np.linspace)(low, high, int(count)).tolist()
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected a=1,2,5 or a=LOW:HIGH:COUNT[:log], not {text!r}"
        ) from None
