"""Models from the command line: a file, a catalogue name, or keys typed as options."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import birdsall
from birdsall.cli.frame.options import UsageError, assignment, columns_given
from birdsall.derive.errors import ModelError

if TYPE_CHECKING:
    from birdsall.api.detector import Detector
    from birdsall.api.model import Model

HYPOTHESES = ("signal", "noise")
_DENSITIES = {
    "density": "the density of one observation, in place of MODEL",
    "likelihood": "the same, where it is not normalised over the data",
}
_PRIORS = {
    "prior": "a prior of mass 1; it replaces a model file's",
    "prior_kernel": "a prior known up to a constant",
    "improper_prior": "a prior taken as written",
}
_ROLES = {
    "observed": 'a data column, as in "x=(0,oo)" or "k=0..oo"',
    "covariates": "a known quantity that varies by row",
    "unknown": "a parameter to integrate out",
    "known": "a constant of the density",
}
_HYPER_ALONE = "--hyper declares a constant of a new prior, so give --prior too"
_FILE = "a model file or a catalogue name"


def add_model(parser: argparse.ArgumentParser, *, several: bool = False, against: bool = False) -> None:
    """MODEL (or MODEL..., with `several`), the one-line form, --set, and optionally --against NOISE."""
    parser.add_argument(
        "models" if several else "model", nargs="*" if several else "?", metavar="MODEL", help=_FILE
    )
    if against:
        parser.add_argument("--against", dest="noise", metavar="NOISE", help="compare MODEL with this one")
    group = parser.add_argument_group("a model with no file")
    for key, words in _DENSITIES.items():
        group.add_argument(f"--{key}", metavar="FORMULA", help=words)
    for key, words in _ROLES.items():
        group.add_argument(f"--{key}", type=assignment, action="append", metavar="NAME=DOMAIN", help=words)
    _add_changes(parser, pair=against)


def add_pair(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    """SIGNAL NOISE, with --set and the options that replace a prior."""
    for dest, name in (("model", "SIGNAL"), ("noise", "NOISE")):
        parser.add_argument(dest, nargs=None if required else "?", metavar=name, help=_FILE)
    _add_changes(parser, pair=True)


def _add_changes(parser: argparse.ArgumentParser, pair: bool) -> None:
    scope = 'of two models, name one: --set signal.a=2, --hyper "noise.b=(0,oo)", --prior "noise=FORMULA"'
    group = parser.add_argument_group("values and priors", scope if pair else None)
    setting = "set a constant or a hyperparameter"
    group.add_argument("--set", type=assignment, action="append", metavar="NAME=VALUE", help=setting)
    for key, words in _PRIORS.items():
        group.add_argument(f"--{key.replace('_', '-')}", action="append", metavar="FORMULA", help=words)
    group.add_argument(
        "--hyper", type=assignment, action="append", metavar="NAME=DOMAIN", help="a constant of that prior"
    )


def is_changed(args: argparse.Namespace) -> bool:
    """Whether any option states or changes a model."""
    return any(getattr(args, key) for key in (*_DENSITIES, *_ROLES, *_PRIORS, "hyper", "set", "noise"))


def is_typed(args: argparse.Namespace) -> bool:
    """Whether the model is given by options, so that no MODEL is expected."""
    return any(getattr(args, key, None) is not None for key in _DENSITIES)


def model_from(args: argparse.Namespace, source: str | None) -> Model:
    """The model of this file or name, or else the typed one, with the options' changes."""
    return _build(args, source, "signal", _settings(args))


def subject_from(args: argparse.Namespace) -> Model | Detector:
    """MODEL, or with --against the detector for it."""
    return birdsall.Detector(*pair_from(args)) if args.noise else model_from(args, args.model)


def pair_from(args: argparse.Namespace) -> tuple[Model, Model]:
    """(signal, noise), of `add_pair` or of --against. A bare name in --set applies wherever it occurs."""
    settings = _settings(args)
    bare = {name: value for name, value in settings.items() if not _scope(name)}
    models = []
    for side, source in zip(HYPOTHESES, (args.model, args.noise), strict=True):
        own = _within(side, settings.items(), bare=False)
        model = _build(args, source, side, own)
        shared = {name: bare[name] for name in _constants_of(model) if name in bare and name not in own}
        models.append(model.with_values(shared) if shared else model)
    for name in bare:
        hypotheses_with(name, *models)  # refuses a name that neither has
    if any(not _scope(name) for name, _ in args.hyper or []) and not any(
        getattr(args, key) for key in _PRIORS
    ):
        raise UsageError(_HYPER_ALONE)
    return _with_own_columns(args, models[0], models[1])


def _with_own_columns(args: argparse.Namespace, signal: Model, noise: Model) -> tuple[Model, Model]:
    """Rename the noise's covariate where --column gives each model its own, and restate `args.column`."""
    from birdsall.derive.language.keys import renamed_keys
    from birdsall.derive.statistics import fresh_name

    given = columns_given(args)
    for name in dict.fromkeys(full.partition(".")[2] for full in given if _scope(full)):
        if not all(name in model.spec.source.get("covariates", {}) for model in (signal, noise)):
            raise UsageError(
                f"--column: signal. and noise. are for a covariate of both models, unlike {name!r}"
            )
        own, common = fresh_name({*signal.symbols, *noise.symbols}, f"{name}_0"), given.pop(name, name)
        noise = birdsall.Model(**renamed_keys(noise.spec.source, {name: own}))
        given[name], given[own] = (given.pop(f"{side}.{name}", common) for side in HYPOTHESES)
    args.column = list(given.items())
    return signal, noise


def _constants_of(model: Model) -> list[str]:
    return [symbol.name for symbol in model.spec.constants]


def hypotheses_with(name: str, signal: Model, noise: Model) -> list[str]:
    """The hypotheses whose constant this is: `a` may be in both, and `noise.a` is in one."""
    owned = [
        f"{side}.{own}"
        for side, model in zip(HYPOTHESES, (signal, noise), strict=True)
        for own in _constants_of(model)
    ]
    sides = [_scope(full) for full in owned if name in (full, full.partition(".")[2])]
    if not sides:
        raise ModelError(f"neither model has a constant {name!r}; they have {', '.join(owned) or 'none'}")
    return sides


def _build(args: argparse.Namespace, source: str | None, side: str, values: dict[str, Any]) -> Model:
    prior = _prior_keys(args, side)
    roles: dict[str, Any] = {key: dict(given) for key in _ROLES if (given := getattr(args, key, None))}
    if side == "signal" and is_typed(args):
        if source is not None:
            raise UsageError(f"give either the model {source!r} or --density, not both")
        densities = {key: getattr(args, key) for key in _DENSITIES}
        return birdsall.Model(**densities, **roles, **prior, values=values)
    if source is None:
        raise UsageError(f"name a MODEL ({_FILE}), or type one with --density")
    if roles and side == "signal":
        raise UsageError(f"--{next(iter(roles))} goes with --density; a model file declares its own symbols")
    if prior:
        return birdsall.load(source).with_prior(**prior, values=values)
    return birdsall.load(source, values)


def _prior_keys(args: argparse.Namespace, side: str) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for key in _PRIORS:
        for text in getattr(args, key) or []:
            owner, _, formula = (part.strip() for part in text.partition("="))
            if owner not in HYPOTHESES:
                owner, formula = "signal", text
            if owner == "noise" and getattr(args, "noise", None) is None:
                raise UsageError("a prior for noise is given, but there is only one model")
            if owner == side:
                keys[key] = formula
    is_alone = getattr(args, "noise", None) is None
    if hyper := _within(side, args.hyper or [], bare=bool(keys) or is_alone):
        if not keys:
            raise UsageError(_HYPER_ALONE)
        keys["hyper"] = hyper
    return keys


def _scope(name: str) -> str:
    return name.rpartition(".")[0] if name.rpartition(".")[0] in HYPOTHESES else ""


def _within(side: str, pairs: Iterable[tuple[str, Any]], bare: bool) -> dict[str, Any]:
    scopes = (side, "") if bare else (side,)
    return {name.removeprefix(f"{side}."): value for name, value in pairs if _scope(name) in scopes}


def _settings(args: argparse.Namespace) -> dict[str, Any]:
    return {name: _value(name, text) for name, text in args.set or []}


def _value(name: str, text: str) -> Any:
    try:
        if text.startswith("["):
            return json.loads(text)
        return complex(text) if text.endswith("j") else float(text)
    except (ValueError, RecursionError):
        raise UsageError(
            f"--set {name}: expected a number, or a list such as [0, 1], not {text[:70]!r}"
        ) from None
