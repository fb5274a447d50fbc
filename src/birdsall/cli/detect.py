"""birdsall detect: the likelihood ratio and the decision."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import birdsall
from birdsall.cli.frame.data import add_data, read_files, request_for
from birdsall.cli.frame.deciding import add_decision, check_decision, decisions_for, explained
from birdsall.cli.frame.models import add_pair, hypotheses_with, pair_from
from birdsall.cli.frame.options import Subparsers, UsageError, add_command, add_json, add_plot, add_tolerance
from birdsall.cli.frame.output import Results, print_json, results_json, sources_text
from birdsall.cli.frame.stored import add_stored, check_stored, save_states, starting_points
from birdsall.cli.frame.sweeps import add_sweep, check_sweep, draw_sweep, sweep_table
from birdsall.display import ratio_text, table_of

if TYPE_CHECKING:
    from birdsall.api.detector import Detector
    from birdsall.cli.frame.following import Record
    from birdsall.files.datafile import Chunk

_EXAMPLES = """
    birdsall detect signal.toml noise.toml data.csv --column x=hours
    birdsall detect signal.toml noise.toml data.csv --pfa 1e-6
    birdsall detect signal.toml noise.toml data.csv --sequential --pfa 0.01 --miss 0.05 --plot path.png
    birdsall detect signal.toml noise.toml --resume data.state --sweep signal.a=0.1:10:30:log
"""
_TITLES = {
    "rows": "rows",
    "log_lr": "ln ℓ",
    "posterior_probability": "P(signal)",
    "threshold": "threshold",
    "decision": "decision",
}


def add_parser(subparsers: Subparsers) -> None:
    summary = "compare two models on data: the likelihood ratio and the decision"
    parser = add_command(subparsers, "detect", summary, _EXAMPLES)
    add_pair(parser)
    add_data(parser)
    add_stored(parser)
    add_decision(parser)
    group = parser.add_argument_group("results")
    running = "print ln l after each row as CSV; the summary then goes to standard error"
    group.add_argument("--running", action="store_true", help=running)
    add_sweep(group)
    add_plot(group, "draw the running ln l with its thresholds, or ln l over a sweep")
    add_tolerance(group)
    add_json(group)


def run(args: argparse.Namespace) -> int:
    check_stored(args)
    check_sweep(args)
    check_decision(args)
    if (args.resume or args.summary) and (args.running or args.sequential or (args.plot and not args.sweep)):
        raise UsageError("the running ln l needs every row, so it cannot start from --resume or --summary")
    from birdsall.cli.frame.following import Record

    detector = birdsall.Detector(*pair_from(args), args.tolerance)
    grid = {_swept_name(name, detector): values for name, values in args.sweep}
    if len(grid) < len(args.sweep):
        raise UsageError("--sweep names a hyperparameter twice, with and without its model's name")
    # The ratio's own statistics are fewer and quicker, but only each hypothesis's serve another prior.
    kept = args.save or args.resume or args.summary or args.sweep
    empty = birdsall.Comparison.before(detector) if kept else None
    starts = starting_points(args, empty, detector)
    records = {group: Record(detector, args, start) for group, start in starts.items()}
    if any(record.covariates for record in records.values()) and (args.resume or args.summary):
        raise UsageError("--pfa needs the record's covariates, which a state or a summary does not keep")
    request, as_csv = request_for(args, detector.ratio.rows), args.running and not args.json
    if as_csv:
        print("group," * (args.by is not None) + "row,n,log_lr")

    def take(chunk: Chunk) -> int:
        if chunk.group not in records:
            records[chunk.group] = Record(detector, args, empty)
        return records[chunk.group].take(chunk)

    test = records[None].test if None in records else None
    readings = read_files(args.data, request, take, lambda: bool(test and test.decision))
    if args.save:
        save_states({group: record.comparison for group, record in records.items()}, args.save)
    decided = decisions_for(list(records.values()), args)
    results = {
        group: _result(record, grid, args) | decision
        for (group, record), decision in zip(records.items(), decided, strict=True)
    }
    if args.json:
        names = {"signal": detector.signal.name, "noise": detector.noise.name}
        print_json(names | results_json(args, readings, results))
    else:
        swept = [sweep_table(args, results)] if args.sweep else []
        blocks = [sources_text(args, readings, results), *_blocks(results, detector, args.by), *swept]
        print(*blocks, sep="\n\n", file=sys.stderr if as_csv else sys.stdout)
    if args.plot and args.sweep:
        draw_sweep(args, results, "log_lr")
    elif args.plot:
        _draw_running(records, results, args.plot)
    return 0


def _swept_name(name: str, detector: Detector) -> str:
    """`signal.a`, or `a` where only one model has it, as the ratio's formula spells it."""
    sides = hypotheses_with(name, detector.signal, detector.noise)
    own, ratio = name.rpartition(".")[2], detector.ratio
    if not any(own == symbol.name for side in sides for symbol in getattr(detector, side).spec.hyper):
        raise UsageError(f"--sweep varies a prior, and {name!r} is a constant of the density; use --set")
    tables = [ratio.signal_names if side == "signal" else ratio.noise_names for side in sides]
    spelled = {str(new) for table in tables for old, new in table.items() if old.name == own} or {own}
    if len(spelled) > 1:
        raise UsageError(f"--sweep: both models have {name!r}; write signal.{name} or noise.{name}")
    return spelled.pop()


def _result(record: Record, grid: Mapping[str, list[float]], args: argparse.Namespace) -> dict[str, Any]:
    result: dict[str, Any] = {"rows": record.count, "log_lr": record.log_lr}
    if args.running and args.json:
        result["running"] = [value for part in record.path for value in part.tolist()]
    if grid and record.comparison:
        typed = {spelled: name for spelled, (name, _) in zip(grid, args.sweep, strict=True)}
        rows = record.comparison.sweep(grid).rows()
        result["sweep"] = [{typed.get(key, key): value for key, value in row.items()} for row in rows]
    return result


def _blocks(results: Results, detector: Detector, by: str | None) -> list[str]:
    """The one ratio and its decision in words, or a table with a line for each group."""
    if None in results:
        return ["\n".join([ratio_text(results[None]["log_lr"], detector), *explained(results[None])])]
    lines = [
        {f"by {by}": group} | {title: result[key] for key, title in _TITLES.items() if key in result}
        for group, result in results.items()
    ]
    return [table_of(lines), *{result["guarantee"] for result in results.values() if "guarantee" in result}]


def _draw_running(records: Mapping[str | None, Record], results: Results, path: str) -> None:
    levels = {r.get("thresholds") or (r["threshold"],) for r in results.values() if "decision" in r}
    outlines = {group or "": record.outline for group, record in records.items()}
    thresholds = levels.pop() if len(levels) == 1 else ()  # they may differ by group
    birdsall.plots.save(birdsall.plots.running(outlines, thresholds), path)
