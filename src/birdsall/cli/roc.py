"""birdsall roc: the probability of detection against that of a false alarm."""

from __future__ import annotations

import argparse
import dataclasses
import itertools
from typing import Any

import birdsall
from birdsall.cli.frame.data import add_reading, read_files, request_for
from birdsall.cli.frame.models import add_pair, pair_from
from birdsall.cli.frame.options import (
    Subparsers,
    UsageError,
    add_command,
    add_json,
    add_plot,
    number,
    probability,
)
from birdsall.cli.frame.output import print_json, warn
from birdsall.cli.frame.simulation import add_simulation, simulation_options
from birdsall.display import roc_text, table

_EXAMPLES = """
    birdsall roc known-signal --d 1 4 16 --plot roc.png --scale normal
    birdsall roc orthogonal --m 1000 --d 16 --pfa 0.01
    birdsall roc broadband --m 10 --pfa 1e-6 --pd 0.9
    birdsall roc signal.toml noise.toml --n 10 100 --pfa 1e-4 1e-8
    birdsall roc signal.toml noise.toml --covariates waveform.csv --threshold 3 --true A=0.5
"""
_CASES = (
    "known-signal, unknown-phase, noise-like, broadband, pulse-train, orthogonal, orthogonal-unknown-phase"
)
_FOR_CASES = ("d", "db", "m", "snr", "pd")
_FOR_PAIRS = ("covariates", "column", "true", "set", "prior", "prior_kernel", "improper_prior", "hyper")
_HEADINGS = {
    "pfa": "Pfa",
    "pd": "Pd",
    "log_beta": "ln β",
    "log_miss": "ln(1 - Pd)",
    "db": "dB",
    "rating": "dB lost",
}

Row = dict[str, Any]


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "roc", "tabulate or draw an ROC, exact or simulated", _EXAMPLES)
    parser.description = (
        f"The ROC of two models, by simulation; or, in their place, of one exact case: {_CASES}."
    )
    add_pair(parser, required=False)
    parser.add_argument("-n", "--n", type=int, nargs="+", metavar="N", help="the number of rows in a record")
    points = parser.add_mutually_exclusive_group()
    points.add_argument("--pfa", type=probability, nargs="+", metavar="P", help="the false-alarm rates")
    points.add_argument("--threshold", type=number, nargs="+", metavar="T", help="or the thresholds on ln l")
    add_json(parser)
    add_plot(parser, "draw the curves")
    parser.add_argument("--scale", choices=["linear", "log", "normal"], default="linear", help="of the axes")
    case = parser.add_argument_group("an exact case")
    strength = case.add_mutually_exclusive_group()
    strength.add_argument("--d", type=number, nargs="+", help="2E/N0")
    strength.add_argument("--db", type=number, nargs="+", help="the same, in decibels")
    strength.add_argument("--snr", type=number, nargs="+", help="S/N of a noise-like signal, as a ratio")
    case.add_argument("--m", type=int, nargs="+", help="the number of samples, pulses or signals")
    wanted = "with a strength, rate a receiver that reaches this Pd; with none, find the strength that does"
    case.add_argument("--pd", type=probability, nargs="+", metavar="P", help=wanted)
    pair = parser.add_argument_group("covariates, which are the same in every record")
    pair.add_argument("--covariates", dest="scene", metavar="DATA", help="a data file that holds them")
    add_reading(pair)
    add_simulation(parser)


def run(args: argparse.Namespace) -> int:
    if args.model is None:
        raise UsageError(f"name two models, or one of these cases: {_CASES}")
    exact = args.noise is None
    given = vars(args) | {"covariates": args.scene}  # the models' own options use the name `covariates`
    if stray := [name for name in (_FOR_PAIRS if exact else _FOR_CASES) if given[name]]:
        raise UsageError(
            f"--{stray[0].replace('_', '-')} goes with {'two models' if exact else 'an exact case'}"
        )
    rows, curves = _exact(args) if exact else _simulated(args)
    if args.plot:
        birdsall.plots.save(birdsall.plots.roc(curves, args.scale), args.plot)
    if args.json:
        print_json({"exact": exact, "points": rows})
    elif exact:
        print(table([_HEADINGS.get(key, key) for key in rows[0]], [list(row.values()) for row in rows], 6))
    else:
        print(roc_text(list(curves.values())))
    return 0


def _exact(args: argparse.Namespace) -> tuple[list[Row], dict[str, Any]]:
    kind, given = _case(args)
    *_, strength = given
    rows, curves = [], {}
    for *sizes, value, point in itertools.product(*(given[name] or [None] for name in given), _points(args)):
        if value is None:
            value = getattr(kind, f"required_{strength}")(point["pfa"], point["pd"], *sizes)
        case, row = kind(*sizes, value), dict(zip(given, (*sizes, value), strict=True))
        rows.append(row | _exact_point(case, point, rated=bool(given[strength])))
        label = ", ".join(f"{name} = {item:g}" for name, item in row.items())
        if args.plot and label not in curves:
            curves[label] = _curve(case, min(1e-3 if args.scale == "normal" else 1e-6, *args.pfa or [1]))
    return rows, curves


def _case(args: argparse.Namespace) -> tuple[Any, dict[str, Any]]:
    """The case's class, and the values given for its fields. The last is the strength, which may be None."""
    from birdsall import signals

    if args.model not in signals.CASES:
        raise UsageError(
            f"{args.model!r} is not one of the cases ({_CASES}); a model needs a NOISE model too"
        )
    kind = signals.CASES[args.model]
    d = [signals.from_db(db) for db in args.db] if args.db else args.d
    given = {"n": args.n, "m": args.m, "snr": args.snr, "d": d}
    names = [field.name for field in dataclasses.fields(kind)]
    needed = names[:-1] if args.pd else names
    if any(given[name] is None for name in needed) or any(given[name] for name in given.keys() - names):
        raise UsageError(f"{args.model} takes {' and '.join(f'--{name}' for name in names)}")
    if args.pd and not args.pfa:
        raise UsageError("--pd needs --pfa")
    return kind, {name: given[name] for name in names}


def _curve(case: Any, least: float) -> tuple[Any, Any]:
    import numpy as np

    pfa = np.union1d(np.geomspace(least, 0.5, 120), 1 - np.geomspace(1e-3, 0.5, 60))
    return pfa, case.pd(pfa)


def _points(args: argparse.Namespace) -> list[Row]:
    from birdsall.decisions import USUAL_RATES

    if args.pd:
        return [{"pfa": pfa, "pd": pd} for pfa in args.pfa for pd in args.pd]
    return [{"log_beta": t} for t in args.threshold or ()] or [{"pfa": p} for p in args.pfa or USUAL_RATES]


def _exact_point(case: Any, point: Row, rated: bool) -> Row:
    if "pd" in point:
        return point | ({"rating": case.rating(point["pfa"], point["pd"])} if rated else {"db": case.db})
    pfa = point.get("pfa") or case.pfa(point["log_beta"])
    if not 0 < pfa < 1:
        raise UsageError(f"at the threshold {point['log_beta']:g} the false-alarm rate rounds to {pfa:g}")
    log_beta = point["log_beta"] if "log_beta" in point else case.log_beta(pfa)
    return {"pfa": pfa, "pd": case.pd(pfa), "log_miss": case.log_miss(pfa), "log_beta": log_beta}


def _simulated(args: argparse.Namespace) -> tuple[list[Row], dict[str, Any]]:
    detector = birdsall.Detector(*pair_from(args))
    settings = simulation_options(args) | {"covariates": _covariates(args, detector)}
    rows, curves = [], {}
    for n in args.n or [None]:
        roc = detector.roc(n, pfa=args.pfa, thresholds=args.threshold, **settings)
        if roc.refused:
            rates = ", ".join(f"{pfa:g}" for pfa in roc.refused)
            warn(f"at n = {roc.n} the sample cannot support Pfa = {rates}")
        for fields in map(dataclasses.asdict, roc):
            rows.append({"n": roc.n, **fields.pop("threshold"), **fields, "confidence": roc.confidence})
        curves[f"n = {roc.n}"] = roc
    return rows, curves


def _covariates(args: argparse.Namespace, detector: Any) -> dict[str, Any] | None:
    import numpy as np

    wanted = {**detector.signal.spec.covariates, **detector.noise.spec.covariates}
    if bool(wanted) != bool(args.scene):
        names = ", ".join(symbol.name for symbol in wanted)
        raise UsageError(
            f"give --covariates DATA, with {names}" if wanted else "these models have no covariates"
        )
    if not wanted:
        return None
    chunks: list[Any] = []

    def take(chunk: Any) -> int:
        chunks.append(chunk.columns)
        return len(chunk.rows)

    read_files([args.scene], request_for(args, wanted), take)
    if not chunks:
        raise UsageError(f"{args.scene} has no rows")
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
