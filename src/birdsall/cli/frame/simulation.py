"""The options of a simulation, for the commands that need a false-alarm rate."""

from __future__ import annotations

import argparse
from typing import Any

from birdsall.cli.frame.options import assignment, number, probability


def add_simulation(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the simulation")
    truth = "fix a true parameter, which the detector is not told: noise.rate=2, or rate=2 for both models"
    group.add_argument("--true", type=_true_value, action="append", metavar="NAME=VALUE", help=truth)
    group.add_argument("--seed", type=int, default=0, metavar="K", help="of the random numbers (default: 0)")
    error = "the relative standard error to aim for, at most 0.1 (default: 0.05)"
    group.add_argument("--error", type=probability, default=0.05, metavar="E", help=error)
    effort = "a multiple of the most work to spend, which is about 20 s for each model (default: 1)"
    group.add_argument("--effort", type=number, default=1.0, metavar="X", help=effort)


def simulation_options(args: argparse.Namespace) -> dict[str, Any]:
    """The settings of `birdsall.simulation.roc`."""
    return {"truth": dict(args.true or []), "seed": args.seed, "error": args.error, "effort": args.effort}


def _true_value(text: str) -> tuple[str, complex]:
    name, value = assignment(text)
    try:
        return name, complex(value) if value.endswith("j") else number(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{name} must be a number, not {value[:70]!r}") from None
