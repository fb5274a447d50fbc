"""The decision that `detect` gives: from a threshold, costs, a false-alarm rate or a sequential test."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from birdsall.cli.frame.options import UsageError, assignment, number, probability
from birdsall.cli.frame.simulation import add_simulation, simulation_options

if TYPE_CHECKING:
    from birdsall.cli.frame.following import Record

_STAKES = ("false_alarm", "miss", "hit", "rejection")


def add_decision(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the decision")
    rule = group.add_mutually_exclusive_group()
    rule.add_argument(
        "--threshold", type=number, metavar="LN_BETA", help="say signal if ln l is at least this"
    )
    cost = "the cost of a false_alarm or a miss (default 1), or the value of a hit or a rejection (default 0)"
    rule.add_argument("--cost", type=_stake, action="append", metavar="OUTCOME=AMOUNT", help=cost)
    pfa = "the false-alarm rate; the threshold for this record's length is found by simulation"
    rule.add_argument("--pfa", type=probability, metavar="P", help=pfa)
    prior = "the prior probability of a signal, for its posterior probability and for --cost"
    group.add_argument("--p-signal", type=probability, metavar="P", help=prior)
    group.add_argument(
        "--sequential", action="store_true", help="stop at Wald's thresholds for --pfa and --miss"
    )
    group.add_argument("--miss", type=probability, metavar="P", help="the miss rate of a sequential test")
    add_simulation(parser)


def _stake(text: str) -> tuple[str, float]:
    name, amount = assignment(text)
    if (outcome := name.replace("-", "_")) not in _STAKES:
        raise argparse.ArgumentTypeError(f"the outcomes are {', '.join(_STAKES)}, not {name!r}")
    return outcome, number(amount)


def check_decision(args: argparse.Namespace) -> None:
    if (args.sequential or args.miss) and not (args.sequential and args.pfa and args.miss):
        raise UsageError("a sequential test takes all of --sequential, --pfa and --miss")
    if args.true and (args.pfa is None or args.sequential):
        raise UsageError("--true is for the simulation that --pfa runs, without --sequential")
    if args.seed < 0:
        raise UsageError("--seed must not be negative")
    if args.cost and args.p_signal is None:
        raise UsageError("--cost needs --p-signal, the prior probability of a signal")


def decisions_for(records: list[Record], args: argparse.Namespace) -> list[dict[str, Any]]:
    """For each record, the decision and what it rests on."""
    import numpy as np

    from birdsall.decisions import Threshold, posterior_probability

    fixed = Threshold.from_costs(args.p_signal, **dict(args.cost)) if args.cost else None
    fixed = fixed if args.threshold is None else Threshold(args.threshold)
    points: dict[int, Any] = {}  # by record length; with no covariates, that is all a threshold depends on
    coin, results = None, []
    for record in records:
        result, threshold = {}, fixed
        if args.p_signal is not None:
            result["posterior_probability"] = posterior_probability(record.log_lr, args.p_signal)
        if test := record.test:
            result |= {
                "decision": test.decision or "undecided",
                "thresholds": (test.lower, test.upper),
                "guarantee": test.guarantee,
            }
        elif args.pfa is not None:
            if record.covariates or record.count not in points:
                points[record.count] = _operating_point(record, args)
            point = points[record.count]
            threshold = point.threshold
            result["pfa"] = {"estimate": point.pfa, "low": point.pfa_low, "high": point.pfa_high}
            result["pd"] = {"estimate": point.pd, "low": point.pd_low, "high": point.pd_high}
        if threshold is not None:
            coin = coin or np.random.default_rng(args.seed)  # only now, since the import takes time
            chance = threshold.probability(record.log_lr)
            result |= {
                "decision": "signal" if threshold.decide(record.log_lr, coin) else "noise",
                "threshold": threshold.log_beta,
            }
            result |= {"tie": chance} if 0 < chance < 1 else {}
        results.append(result)
    return results


def _operating_point(record: Record, args: argparse.Namespace) -> Any:
    import numpy as np

    from birdsall.simulation import operating_point

    if not record.count:
        raise UsageError("--pfa needs at least one row of data")
    covariates = {name: np.concatenate(parts) for name, parts in record.covariates.items()}
    return operating_point(
        record.detector, args.pfa, record.count, covariates=covariates, **simulation_options(args)
    )


def explained(result: dict[str, Any]) -> list[str]:
    """One record's decision, as lines of text."""
    lines = []
    if "posterior_probability" in result:
        lines.append(f"P(signal | data) = {result['posterior_probability']:.10g}")
    if "thresholds" in result:
        lower, upper = result["thresholds"]
        why = "the data ended" if result["decision"] == "undecided" else "stopped"
        stop = f"{why} after {result['rows']} rows"
        lines.append(f"decision: {result['decision']} ({stop}; thresholds {lower:.6g} and {upper:.6g})")
        lines.append(result["guarantee"])
    elif "decision" in result:
        grounds = f"threshold on ln ℓ: {result['threshold']:.6g}"
        if "tie" in result:
            grounds += f"; a tie, settled by a coin that says signal with probability {result['tie']:.4g}"
        lines.append(f"decision: {result['decision']} ({grounds})")
    for key in ("pfa", "pd"):
        if rate := result.get(key):
            span = f"{rate['low']:.4g} to {rate['high']:.4g}"
            lines.append(f"simulated {key.title()} = {rate['estimate']:.4g} ({span})")
    return lines
