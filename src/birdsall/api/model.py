"""A model: one hypothesis, with all that follows from it."""

from __future__ import annotations

import io
import numbers
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sympy as sp

from birdsall.api.build import TIME_LIMIT, build
from birdsall.catalogue import CATALOGUE
from birdsall.derive.errors import DataError, ModelError
from birdsall.derive.explain import describe, explain
from birdsall.derive.language.formula import suggestion
from birdsall.derive.language.keys import plain_keys
from birdsall.derive.nodes import Statistic
from birdsall.derive.printing import as_json, as_latex, as_text, text
from birdsall.derive.records import Derivation, Factorisation, Family, Formulas, Spec, Step, Update, Verdict
from birdsall.derive.shapes.declarations import plain_value
from birdsall.derive.stages.discover import natural_family
from birdsall.derive.time_limit import TimeUp, time_limit
from birdsall.display.steps import Steps
from birdsall.files.whole import read_whole

if TYPE_CHECKING:
    from birdsall.api.posterior import Posterior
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
    _declared: Model | None = None  # the model as it was before a distribution brought its own support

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
        return self._factorisation.statistics

    @property
    def update(self) -> dict[str, sp.Expr]:
        """Each hyperparameter after the data (Eq. 14), in the statistics and the prior's constants."""
        formulas = self._formulas
        values = {step.before: formulas.inline(step.value) for step in formulas.update}
        return {symbol.name: values[symbol] for symbol in self.spec.hyper if symbol in values}

    @property
    def log_evidence(self) -> sp.Expr:
        return self._formulas.inline(self._formulas.log_evidence)

    @property
    def log_posterior(self) -> sp.Expr:
        return self._formulas.inline(self._formulas.log_posterior)

    @property
    def log_predictive(self) -> sp.Expr:
        return self._formulas.inline(self._formulas.log_predictive)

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
    def steps(self) -> Steps:
        return Steps(explain(self.derivation, self._offered))

    @property
    def _formulas(self) -> Formulas:
        if self.derivation.formulas is None:
            raise ModelError(f"the verdict on {self.name} is {self.verdict}. {self.reason}")
        return self.derivation.formulas

    @property
    def _factorisation(self) -> Factorisation:
        assert self._formulas and self.derivation.factorisation  # the first refuses a model that has none
        return self.derivation.factorisation

    def fit(self, data: Any, tolerance: float = 1e-10) -> Posterior:
        """The posterior after the data: a mapping or a data frame with a column for each name."""
        from birdsall.api.posterior import Posterior

        return Posterior.before(self, tolerance).update(data)

    def check(self) -> Report:
        """Prove what was derived, and cross-check it at 50 digits."""
        from birdsall.proofs_checks.check import check

        return check(self.derivation)

    def with_values(self, values: Mapping[str, Any] | None = None, /, **more: Any) -> Model:
        """The same model with other numbers for some of its constants."""
        return self._with({"values": {**self.spec.source.get("values", {}), **(values or {}), **more}})

    def with_prior(self, prior: Any = None, **keys: Any) -> Model:
        """The same density with another prior: one prior key, and perhaps `hyper`, `values` and `unknown`.

        `prior` may also be a frozen scipy.stats distribution, a log-density function or `Points`.
        """
        from birdsall.secondary.priors.forms import with_prior

        return with_prior(self, prior, **keys)

    def _with(self, changes: Mapping[str, Any]) -> Model:
        """The model of these keys in place of its own."""
        return Model(time_limit=self.time_limit, **{**self.spec.source, **changes})

    def to_json(self) -> dict[str, Any]:
        """The verdict and the formulas, as plain data."""
        result = {"name": self.name, "hash": self.spec.digest, "verdict": self.verdict, "reason": self.reason}
        if (formulas := self.derivation.formulas) is None:
            return result | {"steps": as_json(self.steps)}
        return result | {
            **update_as_json(self.statistics, formulas.update),
            "log_evidence": text(formulas.log_evidence),
            "log_predictive": text(formulas.log_predictive),
            "values": {name: plain_value(value, name) for name, value in self.values.items()},
            "steps": as_json(self.steps),
        }

    def to_latex(self) -> str:
        return as_latex(self.steps)

    def _repr_latex_(self) -> str:
        return f"$${as_latex([Step(f'Verdict: {self.verdict}'), *self.steps])}$$"

    def _repr_markdown_(self) -> str:
        """A notebook prefers this to the LaTeX, in which the reason could not wrap."""
        reason = re.sub(r"[*_<]", r"\\\g<0>", self.reason)
        return f"**Verdict: {self.verdict}.** {reason}\n\n$${self.to_latex()}$$"

    def __str__(self) -> str:
        return f"Verdict: {self.verdict}. {self.reason}\n\n{as_text(self.steps)}"

    def __repr__(self) -> str:
        return f"<Model {self.name}: {self.verdict}>"


def update_as_json(statistics: Iterable[Statistic], update: Iterable[Update]) -> dict[str, Any]:
    return {
        "statistics": [{"name": s.name, "reduction": s.reduction, "term": text(s.term)} for s in statistics],
        "update": {step.after.name: text(step.value) for step in update},
    }


def require_model(given: Any, role: str = "the model") -> None:
    if not isinstance(given, Model):
        raise ModelError(f"{role} must be a Model, not {type(given).__name__}: use birdsall.load")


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
        file = io.TextIOWrapper(io.BytesIO(read_whole(path, LARGEST_FILE)), "utf-8-sig")  # any line ends
        keys = plain_keys({"name": re.sub(r"(?i)\.toml$", "", path.name)} | _parsed(file.read()))
        return Model(time_limit=time_limit, **keys | {"values": {**keys.get("values", {}), **(values or {})}})
    except UnicodeDecodeError:
        raise ModelError(f"{source}: this is not UTF-8 text; save the model as UTF-8") from None
    except (DataError, ModelError) as error:
        raise ModelError(f"{source}: {error}") from None


def _parsed(toml: str) -> dict[str, Any]:
    try:
        return tomllib.loads(toml)
    except (ValueError, RecursionError) as error:
        # The line shows what the parser's words do not: a curly quote, a hard space or a decimal comma.
        place = re.search(r"\(at line (\d+), column \d+\)$", str(error))
        line = ": " + repr(toml.split("\n")[int(place[1]) - 1][:100]) if place else ""
        raise ModelError(f"this is not valid TOML: {error}{line}") from None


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
