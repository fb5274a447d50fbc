"""birdsall fit: the posterior and the evidence."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import birdsall
from birdsall.cli.frame.data import add_data, read_files, request_for
from birdsall.cli.frame.models import add_model, is_typed, model_from
from birdsall.cli.frame.options import Subparsers, add_command, add_json, add_plot, add_tolerance, probability
from birdsall.cli.frame.output import print_json, shown, shown_log, table, table_of, warn
from birdsall.cli.frame.stored import add_stored, check_stored, sources_json, sources_text, starting_point
from birdsall.derive.errors import BirdsallError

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
_LONGEST_ARRAY = 16  # entries of a hyperparameter that a line of text has room for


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
    start = starting_point(
        args, birdsall.Posterior.prior_of(model, args.tolerance), model, tolerance=args.tolerance
    )
    fits: dict[str | None, Posterior] = {} if args.by is not None else {None: start}

    def take(chunk: Chunk) -> int:
        fits[chunk.group] = fits.get(chunk.group, start).update(chunk.columns)
        return len(chunk.rows)

    readings = read_files(args.data, request_for(args, start.primary.rows), take)
    if args.save:
        fits[None].save(args.save)
    results = {group: _result(fit, args) for group, fit in fits.items()}
    rows = sum(fit.count for fit in fits.values())
    if args.json:
        head = {"model": model.name, "verdict": model.verdict, "rows": rows, **sources_json(args, readings)}
        groups = [{"group": group, **result} for group, result in results.items()]
        print_json(head | (results.get(None) or {"by": args.by, "groups": groups}))
    else:
        blocks = _single(results[None], model) if None in results else [_by_group(results, args.by, model)]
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
    def optional(name: str, compute: Callable[[], Any]) -> Any:
        try:
            return compute()
        except BirdsallError as error:  # what is missing need not cost the user the rest
            warn(f"no {name}: {error}")
            return None

    # A summary may fix the posterior and leave the evidence open. Any other failure of it is fatal.
    evidence = optional("evidence", lambda: fit.log_evidence) if fit.undetermined else fit.log_evidence
    result = {
        "rows": fit.count,
        "log_evidence": evidence,
        "hyper": optional("hyperparameters", lambda: fit.hyper) or {},
        "mean": optional("means", lambda: fit.mean) or {},
        "sd": optional("standard deviations", lambda: fit.sd) or {},
    }
    if fit.undetermined:
        result["undetermined"] = list(fit.undetermined)
    atoms = optional("point masses", lambda: fit.point_masses) if result["mean"] else None
    if atoms := {name: masses for name, masses in (atoms or {}).items() if masses}:
        result["point_masses"] = atoms
    if args.interval:
        result["interval"] = {"mass": args.interval, "ends": fit.interval(args.interval)}
    if args.quantiles:
        result["quantiles"] = {"levels": args.quantiles, "values": fit.quantile(args.quantiles)}
    if args.sweep:
        result["sweep"] = fit.sweep(**dict(args.sweep)).rows()
    return result


def _entry(name: str, index: tuple[int, ...], model: Model) -> str:
    """An entry of an unknown, by its label along each axis that has labels."""
    shape = next((domain.shape for symbol, domain in model.spec.unknown.items() if symbol.name == name), ())
    axes = [model.spec.source.get("values", {}).get(str(size)) for size in shape]
    places = [str(axis[i] if isinstance(axis, list) else i) for axis, i in zip(axes, index, strict=False)]
    return f"{name}[{', '.join(places)}]" if places else name


def _unknowns(result: dict[str, Any], model: Model) -> dict[str, dict[str, Any]]:
    """The figures for each unknown, or for each entry of one that is an array."""
    import numpy as np

    figures = {"mean": result["mean"], "sd": result["sd"]}
    if interval := result.get("interval"):
        for side, sign in enumerate((-1, 1)):
            figures[f"{50 + 50 * sign * interval['mass']:.10g}%"] = {
                k: v[side] for k, v in interval["ends"].items()
            }
    if quantiles := result.get("quantiles"):
        for place, level in enumerate(quantiles["levels"]):
            figures[f"{100 * level:.10g}%"] = {k: v[place] for k, v in quantiles["values"].items()}
    lines: dict[str, dict[str, Any]] = {}
    for title, values in figures.items():
        for name, value in values.items():
            for entry, number in np.ndenumerate(value):
                lines.setdefault(_entry(name, entry, model), {})[title] = number
    return lines


def _brief(value: Any) -> Any:
    import numpy as np

    return (
        value if np.size(value) <= _LONGEST_ARRAY else f"{' x '.join(map(str, np.shape(value)))} (see --json)"
    )


def _single(result: dict[str, Any], model: Model) -> list[str]:
    from birdsall.derive.shapes.complex_numbers import joined

    evidence = "not determined" if result["log_evidence"] is None else shown_log(result["log_evidence"])
    blocks = [f"ln evidence = {evidence}"]
    if model.verdict == "conjugate" and result["hyper"]:
        rows = [
            [name, _brief(joined(model.values).get(name)), _brief(value)]
            for name, value in result["hyper"].items()
        ]
        blocks.append(table(["hyperparameter", "prior", "posterior"], rows))
    if unknowns := _unknowns(result, model):
        blocks.append(table_of([{"unknown": name, **figures} for name, figures in unknowns.items()]))
    for name, atoms in result.get("point_masses", {}).items():
        blocks += [f"P({name} = {shown(value)}) = {shown(mass)}" for value, mass in atoms.items()]
    return blocks


def _by_group(results: dict[str | None, dict[str, Any]], by: str, model: Model) -> str:
    records = []
    for group, result in results.items():
        figures = {
            f"{title}({name})": v
            for name, line in _unknowns(result, model).items()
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
