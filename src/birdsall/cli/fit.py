"""birdsall fit: the posterior and the evidence."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

import birdsall
from birdsall.cli.frame.data import add_data, read_files, request_for
from birdsall.cli.frame.models import add_model, is_typed, model_from
from birdsall.cli.frame.options import Subparsers, add_command, add_json, add_plot, add_tolerance, probability
from birdsall.cli.frame.output import print_json, warn
from birdsall.cli.frame.stored import (
    add_stored,
    check_stored,
    save_states,
    sources_json,
    sources_text,
    starting_points,
)
from birdsall.display import by_unknown, figures_of, posterior_blocks, table_of

if TYPE_CHECKING:
    from birdsall.files.datafile import Chunk
    from birdsall.model import Model
    from birdsall.posterior import Posterior

_EXAMPLES = """
    birdsall fit model.toml data.csv --column x=hours --interval 0.95 --plot posterior.png
    birdsall fit --density "Poisson(rate=r)" counts.xlsx --by site
    birdsall fit model.toml tuesday.csv --resume monday.state --save both.state
    birdsall fit model.toml --resume both.state --prior "LogNormal(mu=0, sigma=1)"
"""


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "fit", "fit a model to data: the posterior and the evidence", _EXAMPLES)
    add_model(parser)
    add_data(parser)
    add_stored(parser)
    group = parser.add_argument_group("results")
    group.add_argument(
        "--interval", type=probability, metavar="MASS", help="central credible intervals, as in 0.95"
    )
    group.add_argument("--quantiles", type=probabilities, metavar="P,P,...", help="posterior quantiles")
    add_plot(group, "draw prior against posterior, or the evidence over a sweep")
    add_tolerance(group)
    add_json(group)


def probabilities(text: str) -> list[float]:
    return [probability(part) for part in text.split(",")]


def run(args: argparse.Namespace) -> int:
    if is_typed(args) and args.model is not None:
        args.model, args.data = None, [args.model, *args.data]
    check_stored(args)
    model = model_from(args)
    empty = birdsall.Posterior.prior_of(model, args.tolerance)
    fits: dict[str | None, Posterior] = starting_points(args, empty, model, tolerance=args.tolerance)

    def take(chunk: Chunk) -> int:
        fits[chunk.group] = fits.get(chunk.group, empty).update(chunk.columns)
        return len(chunk.rows)

    readings = read_files(args.data, request_for(args, empty.primary.rows), take)
    if args.save:
        save_states(fits, args.save)
    results = {group: _result(fit, args) for group, fit in fits.items()}
    rows = sum(fit.count for fit in fits.values())
    if args.json:
        head = {"model": model.name, "verdict": model.verdict, "rows": rows, **sources_json(args, readings)}
        groups = [{"group": group, **result} for group, result in results.items()]
        print_json(head | (results.get(None) or {"by": args.by, "groups": groups}))
    else:
        columns = readings[0].columns if readings else {}
        if None in results:
            blocks = posterior_blocks(results[None], model, columns)
        else:
            blocks = [_by_group(results, args.by, model, columns)]
        if args.sweep:
            swept = [
                ({f"by {args.by}": group} if args.by else {}) | row
                for group, r in results.items()
                for row in r["sweep"]
            ]
            blocks.append(table_of(swept))
        print(sources_text(args, readings, rows), *blocks, sep="\n\n")
    if args.plot:
        _draw(fits, results, args)
    return 0


def _result(fit: Posterior, args: argparse.Namespace) -> dict[str, Any]:
    result = figures_of(fit, warn)
    if args.interval:
        result["interval"] = {"mass": args.interval, "ends": fit.interval(args.interval)}
    if args.quantiles:
        result["quantiles"] = {"levels": args.quantiles, "values": fit.quantile(args.quantiles)}
    if args.sweep:
        result["sweep"] = fit.sweep(**dict(args.sweep)).rows()
    return result


def _by_group(
    results: dict[str | None, dict[str, Any]], by: str, model: Model, columns: dict[str, list[str]]
) -> str:
    records = []
    for group, result in results.items():
        figures = {
            f"{title}({name})": v
            for name, line in by_unknown(result, model, columns).items()
            for title, v in line.items()
        }
        records.append(
            {f"by {by}": group, "rows": result["rows"], "ln evidence": result["log_evidence"], **figures}
        )
    return table_of(records)


def _draw(
    fits: dict[str | None, Posterior], results: dict[str | None, Any], args: argparse.Namespace
) -> None:
    from birdsall import plots

    if args.sweep:
        curves = {group or "": [row["log_evidence"] for row in r["sweep"]] for group, r in results.items()}
        name, values = args.sweep[0]
        figure = plots.bayes_factor(name, values, curves, up="ln evidence")
    else:
        figure = plots.prior_and_posterior({group or "": fit for group, fit in fits.items()})
    plots.save(figure, args.plot)
