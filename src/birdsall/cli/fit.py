"""birdsall fit: the posterior and the evidence."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

import birdsall
from birdsall.cli.frame.data import add_data, read_files, request_for
from birdsall.cli.frame.models import add_model, is_typed, model_from
from birdsall.cli.frame.options import Subparsers, add_command, add_json, add_plot, add_tolerance, probability
from birdsall.cli.frame.output import Results, print_json, results_json, sources_text, warn
from birdsall.cli.frame.stored import add_stored, check_stored, save_states, starting_points
from birdsall.cli.frame.sweeps import add_sweep, check_sweep, draw_sweep, sweep_table
from birdsall.display import table_of

if TYPE_CHECKING:
    from birdsall.api.model import Model
    from birdsall.api.posterior import Posterior
    from birdsall.files.datafile import Chunk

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
    add_sweep(group)
    add_plot(group, "draw prior against posterior, or the evidence over a sweep")
    add_tolerance(group)
    add_json(group)


def probabilities(text: str) -> list[float]:
    return [probability(part) for part in text.split(",")]


def run(args: argparse.Namespace) -> int:
    if is_typed(args) and args.model is not None:
        args.model, args.data = None, [args.model, *args.data]
    check_stored(args)
    check_sweep(args)
    model = model_from(args, args.model)
    empty = birdsall.Posterior.before(model, args.tolerance)
    fits: dict[str | None, Posterior] = starting_points(args, empty, model, tolerance=args.tolerance)

    def take(chunk: Chunk) -> int:
        fits[chunk.group] = fits.get(chunk.group, empty).update(chunk.columns)
        return len(chunk.rows)

    readings = read_files(args.data, request_for(args, model._factorisation.rows), take)
    if args.save:
        save_states(fits, args.save)
    results = {group: _result(fit, args) for group, fit in fits.items()}
    if args.json:
        print_json({"model": model.name, "verdict": model.verdict, **results_json(args, readings, results)})
    else:
        blocks = _blocks(results, model, readings[0].columns if readings else {}, args.by)
        swept = [sweep_table(args, results)] if args.sweep else []
        print(sources_text(args, readings, results), *blocks, *swept, sep="\n\n")
    if args.plot and args.sweep:
        draw_sweep(args, results, "log_evidence", "ln evidence")
    elif args.plot:
        figure = birdsall.plots.prior_and_posterior({group or "": fit for group, fit in fits.items()})
        birdsall.plots.save(figure, args.plot)
    return 0


def _result(fit: Posterior, args: argparse.Namespace) -> dict[str, Any]:
    from birdsall.display.posterior import figures_of

    result = figures_of(fit, warn)
    if args.interval:
        result["interval"] = {"mass": args.interval, "ends": fit.interval(args.interval)}
    if args.quantiles:
        result["quantiles"] = {"levels": args.quantiles, "values": fit.quantile(args.quantiles)}
    if args.sweep:
        result["sweep"] = fit.sweep(dict(args.sweep)).rows()
    return result


def _blocks(results: Results, model: Model, columns: dict[str, list[str]], by: str | None) -> list[str]:
    """The one posterior in full, or a table with a line for each group."""
    from birdsall.display.posterior import by_unknown, posterior_blocks

    if None in results:
        return posterior_blocks(results[None], model, columns)
    lines = []
    for group, result in results.items():
        line = {f"by {by}": group, "rows": result["rows"], "ln evidence": result["log_evidence"]}
        for name, figures in by_unknown(result, model, columns).items():
            line |= {f"{title}({name})": value for title, value in figures.items()}
        lines.append(line)
    return [table_of(lines)]
