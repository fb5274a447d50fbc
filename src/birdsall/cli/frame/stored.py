"""Statistics in place of data: saved states, and published summaries."""

from __future__ import annotations

import argparse
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from birdsall.cli.frame.options import UsageError, number, output_path

_SUFFIX = ".state"  # of each group's file in a folder of states


def add_stored(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("statistics in place of data")
    save = "write the statistics, which serve any prior; with --by, a new folder of them"
    group.add_argument("--save", type=output_path, metavar="STATE", help=save)
    resume = "start from saved statistics; several are merged"
    group.add_argument("--resume", action="append", default=[], metavar="STATE", help=resume)
    summary = "start from a published figure, as in n=10, mean=1.2, sd(x)=0.3"
    group.add_argument(
        "--summary", type=_figure, action="append", default=[], metavar="NAME=VALUE", help=summary
    )


def check_stored(args: argparse.Namespace) -> None:
    if not (args.data or args.resume or args.summary):
        models = " and ".join(filter(None, (args.model, getattr(args, "noise", None))))
        after = f" after the model{'s' * hasattr(args, 'noise')} {models}" if models else ""
        raise UsageError(f"name a DATA file (- for standard input){after}, or give --resume or --summary")
    if len(dict(args.summary)) < len(args.summary):
        raise UsageError("--summary gives a figure twice; to join two summaries, --save one and --resume it")
    if args.by is not None and args.summary:
        raise UsageError("a summary is of one record, so it cannot go with --by")
    if args.by is not None and args.save and os.path.lexists(args.save):
        raise UsageError(f"with --by, --save makes a new folder of states, but {args.save} exists")
    for path in args.resume:
        if os.path.exists(path) and os.path.isdir(path) != (args.by is not None):
            raise UsageError(f"--resume {path}: a folder of states goes with --by, and one state without it")
    if args.save and _is_one_of(args.save, [*args.data, args.model, getattr(args, "noise", None)]):
        raise UsageError(f"--save would overwrite {args.save}, which is an input")


def _is_one_of(path: str, others: list[str | None]) -> bool:
    return os.path.realpath(path) in {os.path.realpath(other) for other in others if other}


def starting_points(
    args: argparse.Namespace, empty: Any, subject: Any, **settings: Any
) -> dict[str | None, Any]:
    """By group, `empty` (a Posterior or a Comparison of `subject`) with the states and the summary merged in."""
    paths: dict[str | None, list[str]] = {}
    for path in args.resume:
        for group, file in {None: path}.items() if args.by is None else _states_in(path).items():
            paths.setdefault(group, []).append(file)
    starts = {group: type(empty).load(subject, *files, **settings) for group, files in paths.items()}
    if args.summary:
        summarised = type(empty).from_summary(subject, dict(args.summary), **settings)
        return {None: starts[None].merge(summarised) if starts else summarised}
    return starts or ({None: empty} if args.by is None else {})


def _states_in(folder: str) -> dict[str, str]:
    names = sorted(name for name in os.listdir(folder) if name.endswith(_SUFFIX))
    if not names:
        raise UsageError(f"--resume: {folder} holds no {_SUFFIX} files")
    return {unquote(name.removesuffix(_SUFFIX)): os.path.join(folder, name) for name in names}


def save_states(records: Mapping[str | None, Any], path: str) -> None:
    """One record's state, or a new folder with a state for each group. It appears whole or not at all."""
    if None in records:
        records[None].save(path)
        return
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(dir=Path(path).parent, prefix=".") as scratch:
        (folder := Path(scratch, "groups")).mkdir()
        for group, record in records.items():
            if (file := folder / (quote(str(group), safe=" ") + _SUFFIX)).exists():
                raise UsageError(f"--save: this disk cannot tell {group!r} from a group in another case")
            record.save(file)
        folder.rename(path)


def _figure(text: str) -> tuple[str, float]:
    try:
        name, value = text.rsplit("=", 1)  # the name may hold a comparison
        return name.strip(), number(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected NAME=NUMBER, not {text!r}") from None
