"""birdsall derive: the verdict and the formulas."""

from __future__ import annotations

import argparse

from birdsall.cli.frame.models import add_model, subject_from
from birdsall.cli.frame.options import Subparsers, add_command, add_json
from birdsall.cli.frame.output import print_json

_EXAMPLES = """
    birdsall derive --density "Poisson(rate=r)"
    birdsall derive --density "theta*exp(-theta*x)" --observed "x=(0,oo)" --unknown "theta=(0,oo)"
    birdsall derive signal.toml --against noise.toml --latex
"""


def add_parser(subparsers: Subparsers) -> None:
    summary = "derive the statistics, the update, the evidence and the likelihood ratio"
    parser = add_command(subparsers, "derive", summary, _EXAMPLES)
    add_model(parser, against=True)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--latex", action="store_true", help="print the formulas as LaTeX")
    add_json(form)


def run(args: argparse.Namespace) -> int:
    derived = subject_from(args)
    if args.json:
        print_json(derived.to_json())
    else:
        print(derived.to_latex() if args.latex else derived)
    return 0
