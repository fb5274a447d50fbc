"""birdsall catalog: list, search and copy the models that ship with birdsall."""

from __future__ import annotations

import argparse
import os

from birdsall.catalogue import catalog
from birdsall.cli.frame.options import Subparsers, UsageError, add_command, add_json
from birdsall.cli.frame.output import print_json
from birdsall.display import table
from birdsall.files.whole import write_atomically

_EXAMPLES = """
    birdsall catalog
    birdsall catalog censored lifetimes
    birdsall catalog --copy weibull -o my-model.toml
    birdsall check $(birdsall catalog --names)
"""


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "catalog", "list, search or copy the ready-made models", _EXAMPLES)
    parser.add_argument("words", nargs="*", metavar="WORD", help="keep the models that mention every word")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--copy", metavar="NAME", help="print this model's file, as a starting point")
    form.add_argument("--names", action="store_true", help="print the names alone")
    form.add_argument("--table", action="store_true", help="derive and prove them, and print Markdown")
    add_json(form)
    parser.add_argument("-o", "--output", metavar="FILE", help="with --copy: write it to this new file")


def run(args: argparse.Namespace) -> int:
    if args.copy:
        return _copy(args.copy, args.output)
    if args.output:
        raise UsageError("-o goes with --copy NAME")
    entries = catalog(" ".join(args.words))
    if args.json:
        print_json([{"name": entry.name, "description": entry.description} for entry in entries])
    elif args.table:
        from birdsall.catalogue.table import priors_table

        print(priors_table(entries), end="")
    elif args.names:
        print("".join(f"{entry.name}\n" for entry in entries), end="")
    elif entries:
        print(table(["name", "description"], [(entry.name, entry.description) for entry in entries]))
    else:
        print(
            f"No model mentions {' '.join(args.words)!r}. Any density will do: see `birdsall derive --help`."
        )
    return 0


def _copy(name: str, output: str | None) -> int:
    texts = {entry.name: entry.text for entry in catalog()}
    if name not in texts:
        from birdsall.derive.language.formula import suggestion

        raise UsageError(f"the catalogue has no model {name!r}{suggestion(name, texts)}")
    if output is None:
        print(texts[name], end="")
    elif os.path.lexists(output):
        raise UsageError(f"{output} already exists; choose another name, or remove it")
    else:
        write_atomically(output, texts[name])
    return 0
