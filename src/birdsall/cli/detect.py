"""birdsall detect: the likelihood ratio and the decision."""

from __future__ import annotations

import argparse
from typing import Any

import birdsall
from birdsall.cli.frame.data import account, add_data, read_files, request_for
from birdsall.cli.frame.models import add_pair, pair_from
from birdsall.cli.frame.options import Subparsers, UsageError, add_command, add_json, add_tolerance
from birdsall.cli.frame.output import print_json


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "detect", "compare two models on data: the likelihood ratio")
    add_pair(parser)
    add_data(parser)
    add_tolerance(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    if not args.data:
        raise UsageError("name a DATA file, or - for standard input")
    detector = birdsall.Detector(*pair_from(args), args.tolerance)
    groups: dict[Any, Any] = {}

    def take(chunk: Any) -> None:
        groups[chunk.group] = detector.add(groups.get(chunk.group, detector.empty), chunk.columns)

    readings = read_files(args.data, request_for(args, detector.ratio.rows), take)
    results = [{"group": group, "log_lr": detector.log_lr_at(state)} for group, state in groups.items()]
    if args.json:
        print_json(account(readings) | ({"groups": results} if args.by or not results else results[0]))
    else:
        print(*readings, *(f"ln ℓ = {result['log_lr']:.14g}" for result in results), sep="\n")
    return 0
