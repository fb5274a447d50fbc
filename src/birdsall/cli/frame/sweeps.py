"""--sweep: the option, its table and its picture."""

from __future__ import annotations

import argparse
import math

from birdsall.cli.frame.options import UsageError, assignment, number
from birdsall.cli.frame.output import Results
from birdsall.display import table_of

LARGEST_SWEEP = 100_000


def add_sweep(parser: argparse._ActionsContainer) -> None:
    words = "repeat for each value of a hyperparameter: a=1,2,5 or a=LOW:HIGH:COUNT or a=LOW:HIGH:COUNT:log"
    parser.add_argument("--sweep", type=_axis, action="append", default=[], metavar="NAME=VALUES", help=words)


def _axis(text: str) -> tuple[str, list[float]]:
    """A list, or evenly spaced values.

    >>> _axis("a=1:100:3:log"), _axis("b=0.5,2")
    (('a', [1.0, 10.0, 100.0]), ('b', [0.5, 2.0]))
    """
    import numpy as np

    name, values = assignment(text)
    try:
        if ":" not in values:
            return name, [number(value) for value in values.split(",")]
        first, last, steps = values.removesuffix(":log").split(":")
        low, high, count, geometric = number(first), number(last), int(steps), values.endswith(":log")
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected a=1,2,5 or a=LOW:HIGH:COUNT[:log], not {text!r}"
        ) from None
    if not 1 < count <= LARGEST_SWEEP or (geometric and min(low, high) <= 0):
        raise argparse.ArgumentTypeError(
            f"{text}: COUNT is 2 to {LARGEST_SWEEP}, and log needs positive ends"
        )
    return name, (np.geomspace if geometric else np.linspace)(low, high, count).tolist()


def check_sweep(args: argparse.Namespace) -> None:
    if math.prod(len(values) for _, values in args.sweep) > LARGEST_SWEEP:
        raise UsageError(f"a sweep may have at most {LARGEST_SWEEP} points")
    if len(dict(args.sweep)) < len(args.sweep):
        raise UsageError("--sweep names a hyperparameter twice; list all its values at once, as in a=1,2,5")
    if args.plot and len(args.sweep) > 1:
        raise UsageError("--plot draws a sweep of one hyperparameter, not of several")


def sweep_table(args: argparse.Namespace, results: Results) -> str:
    rows = []
    for group, result in results.items():
        label = {} if group is None else {f"by {args.by}": group}
        rows += [label | row for row in result["sweep"]]
    return table_of(rows)


def draw_sweep(args: argparse.Namespace, results: Results, quantity: str, title: str = "") -> None:
    from birdsall import plots

    curves = {group or "": [row[quantity] for row in result["sweep"]] for group, result in results.items()}
    name, values = args.sweep[0]
    plots.save(plots.bayes_factor(name, values, curves, title), args.plot)
