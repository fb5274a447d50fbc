"""birdsall check: prove a derivation, cross-check it, and judge its claims."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from birdsall.cli.frame.models import add_model, is_changed, subject_from
from birdsall.cli.frame.options import Subparsers, UsageError, add_command, add_json, number, output_path
from birdsall.cli.frame.output import print_json

if TYPE_CHECKING:
    from birdsall.proofs_checks.outcome import Report

_EXAMPLES = """
    birdsall check model.toml
    birdsall check signal.toml --against noise.toml --report proof.tex
    birdsall check model.toml --certificate model.json
    birdsall check model.json
"""


def add_parser(subparsers: Subparsers) -> None:
    summary = "prove a model's formulas and cross-check its kernels, or redo a certificate (.json)"
    parser = add_command(subparsers, "check", summary, _EXAMPLES)
    add_model(parser, several=True, against=True)
    parser.add_argument(
        "--certificate", type=_named(".json"), metavar="FILE", help="write a certificate (.json)"
    )
    parser.add_argument(
        "--report",
        type=_named(".md", ".tex"),
        metavar="FILE",
        help="write the derivation and its checks (.md or .tex)",
    )
    parser.add_argument(
        "--kernels",
        choices=("none", "usual", "all"),
        default="usual",
        help="which to run; usual is all but the JAX export, which takes seconds",
    )
    parser.add_argument(
        "--time-limit", type=number, default=60.0, metavar="SECONDS", help="for each obligation (default: 60)"
    )
    add_json(parser)


def _named(*suffixes: str) -> Callable[[str], str]:
    def path(name: str) -> str:
        if Path(name).suffix.lower() not in suffixes:
            raise argparse.ArgumentTypeError(f"{name} must end in {' or '.join(suffixes)}")
        return output_path(name)

    return path


def run(args: argparse.Namespace) -> int:
    sources = args.models or [None]
    if len(sources) > 1 and (args.certificate or args.report):
        raise UsageError("--certificate and --report describe one model, or one pair")
    if args.time_limit <= 0:
        raise UsageError("--time-limit must be above 0")
    reports = []
    for source in sources:
        reports.append(_checked(args, source))
        if not args.json:
            print("\n" * (len(reports) > 1) + str(reports[-1]), flush=True)
    if args.json:
        print_json({"passed": all(reports), "reports": [report.to_json() for report in reports]})
    return 0 if all(reports) else 1


def _checked(args: argparse.Namespace, source: str | None) -> Report:
    from birdsall.certificates import check_certificate, report_on, write_certificate, write_report

    if source is not None and source.lower().endswith(".json"):
        if is_changed(args) or args.certificate or args.report:
            raise UsageError(f"{source} is a certificate, which is checked as it stands")
        return check_certificate(source, args.kernels, args.time_limit)
    subject = subject_from(argparse.Namespace(**vars(args), model=source))
    report = report_on(subject, args.kernels, args.time_limit)
    if args.certificate:
        write_certificate(subject, args.certificate, report)
    if args.report:
        write_report(subject, args.report, report)
    return report
