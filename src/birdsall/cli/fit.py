"""birdsall fit: the posterior and the evidence."""

from __future__ import annotations

import argparse
from typing import Any

from birdsall.cli.frame.data import account, add_data, read_files, request_for
from birdsall.cli.frame.models import add_model, is_typed, model_from
from birdsall.cli.frame.options import Subparsers, UsageError, add_command, add_json, add_tolerance
from birdsall.cli.frame.output import print_json, table


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "fit", "fit a model to data: the posterior and the evidence")
    add_model(parser)
    add_data(parser)
    add_tolerance(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    if is_typed(args) and args.model is not None:
        args.model, args.data = None, [args.model, *args.data]
    if not args.data:
        raise UsageError("name a DATA file, or - for standard input")
    prior = model_from(args).fit({}, args.tolerance)
    groups: dict[Any, Any] = {}

    def take(chunk: Any) -> None:
        groups[chunk.group] = groups.get(chunk.group, prior).update(chunk.columns)

    readings = read_files(args.data, request_for(args, prior.primary.rows), take)
    results = [{"group": g, "log_evidence": p.log_evidence, "hyper": p.hyper} for g, p in groups.items()]
    if args.json:
        print_json(account(readings) | ({"groups": results} if args.by or not results else results[0]))
    else:
        print(
            *readings,
            table(["group", "ln evidence"], [[r["group"], r["log_evidence"]] for r in results], 14),
            sep="\n",
        )
    return 0
