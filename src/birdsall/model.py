"""A model: one hypothesis, with all that follows from it."""

from __future__ import annotations

import numbers
import os
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sympy as sp

from birdsall.build import TIME_LIMIT, build
from birdsall.derive.errors import ModelError
from birdsall.derive.explain import describe, explain
from birdsall.derive.language.formula import suggestion
from birdsall.derive.language.keys import PRIOR_KEYS, plain_keys, renamed_keys
from birdsall.derive.nodes import Statistic
from birdsall.derive.printing import as_json, as_latex, as_text, text
from birdsall.derive.records import Derivation, Factorisation, Family, Formulas, Spec, Step, Verdict
from birdsall.derive.shapes.declarations import plain_value
from birdsall.derive.shapes.nodes import Size
from birdsall.derive.stages.discover import natural_family
from birdsall.derive.statistics import fresh_name
from birdsall.derive.time_limit import TimeUp, time_limit
from birdsall.listing import CATALOGUE

if TYPE_CHECKING:
    from birdsall.posterior import Posterior
    from birdsall.proofs_checks.check import Report
    from birdsall.proofs_checks.refute import Witness

LARGEST_FILE = 1 << 26  # bytes; room for a prior's matrix in dimension 1000


class Model:
    """A density, and perhaps a prior. The keys are those of a model file; formulas may be SymPy expressions.

    >>> model = Model(density="rate*exp(-rate*x)", observed={"x": "(0, oo)"}, unknown={"rate": "(0, oo)"})
    >>> model.verdict, model.update
    ('conjugate', {'a': a + n, 'b': b + Σx})

    `time_limit` is in seconds. A derivation that passes it stops, and the verdict is `undecided`.
    """

    derivation: Derivation
    witness: Witness | None  # present if the verdict is `none`
    time_limit: float

    def __init__(self, density: Any = None, *, time_limit: float = TIME_LIMIT, **keys: Any) -> None:
        if not (isinstance(time_limit, numbers.Real) and time_limit > 0):
            raise ModelError(f"time_limit must be a number of seconds above 0, not {time_limit!r}")
        self.time_limit = float(time_limit)
        self.derivation, self.witness = build({"density": density, **keys}, self.time_limit)

    @property
    def spec(self) -> Spec:
        return self.derivation.spec

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def verdict(self) -> Verdict:
        return self.derivation.verdict

    @property
    def reason(self) -> str:
        """The verdict, explained."""
        offered = self._offered
        return self.derivation.reason + (f" {describe(offered)}" if offered else "")

    @property
    def values(self) -> dict[str, Any]:
        return {symbol.name: value for symbol, value in self.spec.values.items()}

    @property
    def symbols(self) -> dict[str, sp.Symbol]:
        """The symbols and statistics that the formulas use, by name."""
        factorisation = self.derivation.factorisation
        return {s.name: s for s in (*self.spec.domains, *(factorisation.statistics if factorisation else ()))}

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        return self._derived()[0].statistics

    @property
    def update(self) -> dict[str, sp.Expr]:
        """Each hyperparameter after the data (Eq. 14), in the statistics and the prior's constants."""
        formulas = self._derived()[1]
        values = {step.before: formulas.inline(step.value) for step in formulas.update}
        return {symbol.name: values[symbol] for symbol in self.spec.hyper if symbol in values}

    @property
    def log_evidence(self) -> sp.Expr:
        return self._derived()[1].inline(self._derived()[1].log_evidence)

    @property
    def log_posterior(self) -> sp.Expr:
        return self._derived()[1].inline(self._derived()[1].log_posterior)

    @property
    def log_predictive(self) -> sp.Expr:
        return self._derived()[1].inline(self._derived()[1].log_predictive)

    @cached_property
    def natural_prior(self) -> Family | None:
        """The conjugate family that the density calls for, whatever prior was given."""
        derivation = self.derivation
        if derivation.natural is None and derivation.factorisation is not None and self.spec.unknown:
            with suppress(TimeUp), time_limit(self.time_limit):
                return natural_family(self.spec, derivation.factorisation)
        return derivation.natural

    @property
    def _offered(self) -> Family | None:
        return self.natural_prior if self.verdict == "reweighted" else None

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        return explain(self.derivation, self._offered)

    def _derived(self) -> tuple[Factorisation, Formulas]:
        if self.derivation.factorisation is None or self.derivation.formulas is None:
            raise ModelError(f"the verdict on {self.name} is {self.verdict}. {self.reason}")
        return self.derivation.factorisation, self.derivation.formulas

    def fit(self, data: Any, tolerance: float = 1e-10) -> Posterior:
        """The posterior after the data: a mapping or a data frame with a column for each name."""
        from birdsall.posterior import Posterior

        self._derived()
        return Posterior.prior_of(self, tolerance).update(data)

    def check(self) -> Report:
        """Prove what was derived, and cross-check it at 50 digits."""
        from birdsall.proofs_checks.check import check

        return check(self.derivation)

    def with_values(self, values: Mapping[str, Any] | None = None, /, **more: Any) -> Model:
        """The same model with other numbers for some of its constants."""
        source = self.spec.source
        return self._with({"values": {**source.get("values", {}), **(values or {}), **more}})

    def with_prior(self, prior: Any = None, **keys: Any) -> Model:
        """The same density with another prior: one prior key, and perhaps `hyper`, `values` and `unknown`.

        `prior` may also be a frozen scipy.stats distribution, a log-density function or `Points`.
        """
        if not (prior is None or isinstance(prior, (str, sp.Basic, int, float))):
            from birdsall.secondary.priors import with_prior

            return with_prior(self, prior, **keys)
        keys["prior"] = prior
        for key in keys.keys() - {*PRIOR_KEYS, "hyper", "values", "unknown"}:
            raise ModelError(
                f"a new prior takes the keys {', '.join(PRIOR_KEYS)}, hyper, values and unknown, not {key!r}"
            )
        source = self.spec.source
        known = {
            name: value for name, value in source.get("values", {}).items() if name in source.get("known", {})
        }
        merged = {
            "values": known | dict(keys.get("values") or {}),
            "unknown": {**source.get("unknown", {}), **(keys.get("unknown") or {})},
        }
        return self._with(dict.fromkeys((*PRIOR_KEYS, "hyper", "claim")) | keys | merged)

    def apart_from(self, other: Model) -> Model:
        """This model, with a name of its own for each dimension that it shares with the other by name alone."""
        shared = [domain for column, domain in self.spec.columns.items() if column.name in other.symbols]
        tied = set().union(*(domain.free_symbols for domain in shared))
        clashing = [
            s.name
            for s in self.spec.known
            if isinstance(s, Size) and s.name in other.symbols and s not in tied
        ]
        names = {name: fresh_name({*self.symbols, *other.symbols}, f"{name}_0") for name in clashing}
        return Model(time_limit=self.time_limit, **renamed_keys(self.spec.source, names)) if names else self

    def _with(self, changes: Mapping[str, Any]) -> Model:
        return Model(time_limit=self.time_limit, **{**self.spec.source, **changes})

    def to_json(self) -> dict[str, Any]:
        """The verdict and the formulas, as plain data."""
        result = {"name": self.name, "hash": self.spec.digest, "verdict": self.verdict, "reason": self.reason}
        if (formulas := self.derivation.formulas) is None:
            return result | {"steps": as_json(self.steps)}
        return result | {
            "statistics": [
                {"name": s.name, "reduction": s.reduction, "term": text(s.term)} for s in self.statistics
            ],
            "update": {step.after.name: text(step.value) for step in formulas.update},
            "log_evidence": text(formulas.log_evidence),
            "log_predictive": text(formulas.log_predictive),
            "values": {name: plain_value(value, name) for name, value in self.values.items()},
            "steps": as_json(self.steps),
        }

    def to_latex(self) -> str:
        return as_latex(self.steps)

    def _repr_latex_(self) -> str:
        return f"$${as_latex([Step(f'Verdict: {self.verdict}'), *self.steps])}$$"

    def __str__(self) -> str:
        return f"Verdict: {self.verdict}. {self.reason}\n\n{as_text(self.steps)}"

    def __repr__(self) -> str:
        return f"<Model {self.name}: {self.verdict}>"


def load(
    source: str | os.PathLike[str], values: Mapping[str, Any] | None = None, time_limit: float = TIME_LIMIT
) -> Model:
    """The model in a TOML file, or the catalogue's model of that name. `values` overrides the file's."""
    if not isinstance(source, (str, os.PathLike)):
        raise ModelError(
            f"load takes a file or a catalogue name, not {type(source).__name__}; for keys use Model(**keys)"
        )
    path = _located(Path(source))
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise ModelError(f"a model file may have at most {LARGEST_FILE} bytes")
        keys = plain_keys(
            {"name": path.name.removesuffix(".toml")} | tomllib.loads(path.read_text("utf-8-sig"))
        )
        return Model(time_limit=time_limit, **keys | {"values": {**keys.get("values", {}), **(values or {})}})
    except OSError as error:
        raise ModelError(f"{source}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ModelError(f"{source}: this is not UTF-8 text; save the model as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ModelError(f"{source}: this is not valid TOML: {error}") from None
    except ModelError as error:
        raise ModelError(f"{source}: {error}") from None


def _located(path: Path) -> Path:
    if os.path.exists(path) and not os.path.isdir(path):
        return path
    names = {file.stem: file for file in CATALOGUE.glob("*.toml")}
    if str(path) in names:
        return names[str(path)]
    nearby = [str(path.with_name(file.name)) for file in path.parent.glob("*.toml")] if path.name else []
    raise ModelError(
        f"{path}: no such model file or catalogue name{suggestion(str(path), [*nearby, *names])}"
    )
