"""Data files on the command line: the options, the reading, and its progress bar."""

from __future__ import annotations

import argparse
import csv
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from birdsall.cli.frame.options import UsageError, assignment, columns_given
from birdsall.cli.frame.output import HASHES, Reading, warn
from birdsall.display import shown

if TYPE_CHECKING:
    from birdsall.derive.records import Domains
    from birdsall.files.cells import Kind
    from birdsall.files.datafile import Chunk, DataFile
    from birdsall.files.wanted import Request

_MARKS: dict[str, Any] = {"point": ".", "comma": ","}
_PATIENCE = 0.5  # seconds before a progress bar is worth its import


def add_data(parser: argparse.ArgumentParser) -> None:
    """DATA..., and the options that say how to read it."""
    formats = "CSV, TSV, plain text, Parquet, .npy or .xlsx; - for standard input; several make one record"
    parser.add_argument("data", nargs="*", metavar="DATA", help=formats)
    group = parser.add_argument_group("reading the data")
    add_reading(group)
    group.add_argument("--by", metavar="COLUMN", help="give one result for each value of this column")
    hashing = group.add_mutually_exclusive_group()
    algorithm = "the hash to state (default: sha256, but the quicker blake3 for a file above 64 MB)"
    hashing.add_argument("--hash", choices=list(HASHES), default="usual", help=algorithm)
    hashing.add_argument("--no-hash", dest="hash", action="store_const", const=None, help="take no hash")


def add_reading(group: argparse._ActionsContainer) -> None:
    """The options that choose a file's columns and settle what it leaves open."""
    column = (
        "the file's column for a model's: x=hours, x=#2 by position, x=1,a,b or x=lag* for a vector,"
        " noise.x=1,a for one model's"
    )
    group.add_argument("--column", type=assignment, action="append", metavar="NAME=COLUMN", help=column)
    group.add_argument("--decimal", choices=list(_MARKS), help="the decimal mark, if the file leaves it open")
    blank = "pass over blank rows in a table of one column, where they might be missing values"
    group.add_argument("--skip-blank", action="store_true", help=blank)
    group.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")
    group.add_argument("--encoding", metavar="NAME", help="of text with no byte-order mark (default: utf-8)")


def request_for(args: argparse.Namespace, rows: Domains) -> Request:
    """What to ask of a file, for a model whose valid rows are these."""
    from birdsall.derive.shapes.complex_numbers import whole_name
    from birdsall.files.wanted import GROUP, Request, Wanted

    given, wanted = columns_given(args), {}
    for symbol, domain in rows.items():
        name, axes = whole_name(symbol.name), len(domain.shape)
        is_complex = name != symbol.name or getattr(domain, "complex", False)
        kind: Kind = "complex" if is_complex else "label" if domain.labels else "number"
        sources = [given[name]] if name in given else []
        if sources and (axes or is_complex):
            sources = next(csv.reader([" ".join(sources[0].split())], skipinitialspace=True))
        wanted[name] = Wanted(name, tuple(sources), kind, axes)
    for name in sorted(given.keys() - wanted.keys()):
        swapped = f"; did you mean --column {given[name]}={name}?" if given[name] in wanted else ""
        raise UsageError(f"--column: the model has no column {name!r}, only {', '.join(wanted)}{swapped}")
    if (by := getattr(args, "by", None)) is not None:
        wanted[GROUP] = Wanted(GROUP, (by,), "label")
    return Request(
        columns=tuple(wanted.values()),
        decimal=_MARKS.get(args.decimal),
        sheet=args.sheet,
        encoding=args.encoding,
        hashing=getattr(args, "hash", None),
        skip_blank=args.skip_blank,
    )


def read_files(
    paths: list[str], request: Request, take: Callable[[Chunk], int], done: Callable[[], bool] = bool
) -> list[Reading]:
    """Pass each chunk to `take`, which returns how many of its rows it used, until `done()`."""
    from birdsall.files.datafile import open_data

    readings = []
    for path in paths:
        if done():
            break
        count = 0
        with open_data(path, request) as file, _progress(file) as advance:
            for chunk in file:
                with file.placing(chunk):
                    count += take(chunk)
                advance(count)
                if done():
                    break
            readings.append(Reading(file.name, count, file.source.hashes(), file.columns))
        if not count:
            warn(f"{file.name}: there are no rows of data")
    return readings


@contextmanager
def _progress(file: DataFile) -> Iterator[Callable[[int], None]]:
    start, bar = time.monotonic(), None
    with ExitStack() as resources:

        def advance(rows: int) -> None:
            nonlocal bar
            if bar is None and sys.stderr.isatty() and time.monotonic() - start > _PATIENCE:
                bar = resources.enter_context(_bar(file))
            if bar is not None:
                bar.update(bar.task_ids[0], completed=file.source.fraction, rows=rows)

        yield advance


def _bar(file: DataFile) -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    name, rows = TextColumn("{task.description}", markup=False), TextColumn("{task.fields[rows]:,} rows")
    columns = (name, BarColumn(), rows, TimeRemainingColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task(shown(file.name), total=None if file.source.fraction is None else 1, rows=0)
    return bar
