"""birdsall generate: a standalone kernel in Python, C or JAX."""

from __future__ import annotations

import argparse
import shlex
import sys
import warnings
from typing import TYPE_CHECKING, Any

from birdsall.cli.frame.models import add_model, subject_from
from birdsall.cli.frame.options import Subparsers, add_command, add_json
from birdsall.cli.frame.output import print_json

if TYPE_CHECKING:
    from birdsall.api.export import Export

_EXAMPLES = """
    birdsall generate model.toml --target python -o kernel.py
    birdsall generate signal.toml --against noise.toml --target c -o detector.c
    birdsall generate signal.toml --against noise.toml --target c -o detector.c --check
"""
_NOT_REPEATED = ("model", "noise", "output", "check", "json", "run")
_WIDE = 1e-10


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "generate", "write a standalone kernel in Python, C or JAX", _EXAMPLES)
    add_model(parser, against=True)
    parser.add_argument("--target", choices=("python", "c", "jax"), required=True, help="the language")
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="the file to write")
    parser.add_argument("--name", help="what the names in C start with (default: the model's name)")
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if FILE is stale")
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    from birdsall.api.export import UntestedKernel, generate

    subject = subject_from(args)
    command = _command(args)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UntestedKernel)
        export = generate(
            subject, args.target, args.output, check=args.check, name=args.name, command=command
        )
    for warning in caught:
        print(f"birdsall: {warning.message}", file=sys.stderr)
    report = _report(args, export)
    if args.json:
        print_json(report)
    elif args.check:
        print(f"{args.output} is " + (f"stale or missing; run: {command}" if export.stale else "up to date"))
    elif not export.results:
        print(f"wrote {args.output}, not tested")
    else:
        print(
            f"wrote {args.output}: {report['values_tested']} values agree with mpmath"
            f" (largest error {report['largest_error']:.1e}, widest bound {report['widest_bound']:.1e})"
        )
        if report["widest_bound"] > _WIDE:
            print(
                "birdsall: float64 loses digits on this model, so check each result's bound", file=sys.stderr
            )
    return int(args.check and export.stale)


def _report(args: argparse.Namespace, export: Export) -> dict[str, Any]:
    return {
        "file": args.output,
        "target": args.target,
        "stale": export.stale,
        "values_tested": len(export.results),
        "largest_error": max((result.relative(result.gap) for result in export.results), default=None),
        "widest_bound": max((result.relative(result.error) for result in export.results), default=None),
    }


def _command(args: argparse.Namespace) -> str:
    """The command that writes the file, with its options in a fixed order."""
    words = ["birdsall", "generate", *([args.model] if args.model else [])]
    options = [
        ("against", args.noise),
        *(item for item in vars(args).items() if item[0] not in _NOT_REPEATED),
    ]
    for key, given in options:
        if given is None:
            continue
        for value in given if isinstance(given, list) else [given]:
            flag, text = f"--{key.replace('_', '-')}", "=".join(value) if isinstance(value, tuple) else value
            words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return shlex.join([*words, "-o", args.output])
