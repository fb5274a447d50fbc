"""birdsall verify: both reports, equation by equation."""

from __future__ import annotations

import argparse
from dataclasses import asdict
from importlib import import_module

from birdsall.cli.frame.options import Subparsers, add_command, add_json
from birdsall.cli.frame.output import print_json
from birdsall.display import table

_REPORTS = {
    "1968": ("birdsall_1968", "Birdsall 1968, Adaptive Detection Receivers and Reproducing Densities"),
    "1953": ("peterson_1953", "Peterson and Birdsall 1953, The Theory of Signal Detectability"),
}


def add_parser(subparsers: Subparsers) -> None:
    summary = "derive the two reports' equations afresh, and compare them with what is printed"
    parser = add_command(subparsers, "verify", summary, "birdsall verify\nbirdsall verify --only 1968 --json")
    parser.add_argument("--only", choices=_REPORTS, help="one report, by its year")
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    results = []
    for year in [args.only] if args.only else _REPORTS:
        module, title = _REPORTS[year]
        rows = import_module(f"birdsall.proofs_checks.reports.{module}").rows()
        results += [{"report": year, **asdict(row)} for row in rows]
        if not args.json:
            lines = [
                (row.equation, "ok" if row.passed else "FAILED", _digits(row.digits), row.statement, row.how)
                for row in rows
            ]
            print(
                f"{title}\n{table(['Eq.', 'result', 'digits', 'statement', 'how it was checked'], lines)}\n",
                flush=True,
            )
    failed = sum(not result["passed"] for result in results)
    if args.json:
        print_json({"passed": not failed, "rows": results})
    else:
        print(f"{len(results) - failed} of {len(results)} rows passed.")
    return 1 if failed else 0


def _digits(digits: float | None) -> str:
    return "exact" if digits is None else f"{digits:.0f}"
