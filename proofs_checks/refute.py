"""A certified witness that a density is not an exponential family of low order.

With L[i][j] = ln f(row i | unknown j), a family of order k gives L[i][j] - L[i][0] - L[0][j] + L[0][0] a rank
of at most k. So a 13 x 13 determinant of it that is not zero rules out every order up to 12.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import sympy as sp

from birdsall.derive.algebra.logs import split_log
from birdsall.derive.errors import AccuracyError
from birdsall.derive.printing import text
from birdsall.derive.records import Derivation, Spec
from birdsall.derive.shapes.expand import expanded_spec
from birdsall.derive.stages.factor import factorise
from birdsall.derive.stages.support import Blocked
from birdsall.derive.time_limit import TimeUp, time_limit
from birdsall.proofs_checks.grids import SIZE, Grid, grids
from birdsall.proofs_checks.outcome import Outcome
from birdsall.proofs_checks.reference.arithmetic import Arithmetic
from birdsall.proofs_checks.reference.calculator import Calculator
from birdsall.proofs_checks.reference.points import Point, Sampler, shown
from birdsall.proofs_checks.shapes.points import small_sizes

ORDER = SIZE - 2
SECONDS = 8.0
PRECISIONS = (256, 1024)  # bits


@dataclass(frozen=True)
class Witness:
    """The points, and the determinant there as a ball that does not contain zero."""

    rows: tuple[Point, ...]
    unknowns: tuple[Point, ...]
    constants: Point
    determinant: str  # "[midpoint +/- radius]"
    bits: int
    term: sp.Expr | None = None  # of ln f, which ties an unknown to the data
    # Each smallest set of unknowns that, once known, lets the rest factor.
    remedies: tuple[tuple[str, ...], ...] = ()
    at_values: bool = True  # False if the model's own values gave no witness
    sizes: Mapping[sp.Expr, int] = field(default_factory=dict)  # at which a model with arrays was written out

    def __str__(self) -> str:
        where = f" (with {shown(self.constants)})" if self.constants else ""
        sentences = [
            (
                f"The density is not an exponential family of order {ORDER} or less, so no smooth statistic of that"
                " size is sufficient."
            ),
            (
                f"Witness: on {SIZE} rows and {SIZE} values of the unknowns{where}, the doubly centred log density has"
                f" the {SIZE - 1} x {SIZE - 1} determinant {self.determinant}, which is not zero."
            ),
        ]
        if self.term is not None:
            sentences.append(f"The term at fault is {text(self.term)}.")
        if self.remedies:
            choices = " or ".join(" and ".join(names) for names in self.remedies)
            sentences.append(f"If {choices} were known, the rest would have a conjugate prior.")
        if not self.at_values:
            sentences.append("The values given may be a special case: try them as numbers in the formula.")
        return (f"At {shown(self.sizes)}: " if self.sizes else "") + " ".join(sentences)

    def to_json(self) -> dict[str, Any]:
        def named(point: Mapping[sp.Symbol, float]) -> dict[str, float]:
            return {symbol.name: value for symbol, value in point.items()}

        return {
            "rows": list(map(named, self.rows)),
            "unknowns": list(map(named, self.unknowns)),
            "constants": named(self.constants),
            "determinant": self.determinant,
        }


def refute(derivation: Derivation) -> Witness | None:
    """A witness for a density that would not factor, if one is found in time.

    A model with arrays is written out in scalars, at its smallest dimensions.
    """
    spec, term, witness = derivation.spec, derivation.blocking_term, None
    sizes = small_sizes(spec, 0, staggered=False)
    with suppress(TimeUp, AccuracyError), time_limit(SECONDS):
        if spec.holds_arrays:
            spec = _written_out(spec, sizes)
            if (blocked := _blockage(spec)) is None:
                return None
            term = blocked.term
        if spec.unknown and (witness := _search(spec)) is not None:
            witness = replace(witness, term=term, sizes=sizes)
            witness = replace(witness, remedies=_remedies(spec))  # apart, since the time may run out here
    return witness


def _written_out(spec: Spec, sizes: Mapping[sp.Expr, int]) -> Spec:
    return replace(expanded_spec(spec, sizes)[0], prior=None, prior_key=None, hyper={})


def _blockage(spec: Spec) -> Blocked | None:
    try:
        factorise(spec)
    except Blocked as blocked:
        return blocked
    return None


def _search(spec: Spec) -> Witness | None:
    ranges = (*spec.unknown.values(), *spec.columns.values())
    used = spec.density.free_symbols.union(*(domain.free_symbols for domain in ranges))
    log_density = split_log(spec.density, spec.domains)
    for values in (spec.values, {}) if used & set(spec.values) else (spec.values,):
        point = Sampler().point(spec.constants, values, "moderate") or {}
        constants = {symbol: value for symbol, value in point.items() if symbol in used}
        for grid in grids(spec, constants) if len(point) == len(spec.constants) else ():
            for bits in PRECISIONS:
                if (ball := _determinant(log_density, grid, constants, bits)) is not None:
                    rows, unknowns = map(tuple, grid)
                    return Witness(rows, unknowns, constants, ball, bits, at_values=values is spec.values)
    return None


def _determinant(log_density: sp.Expr, grid: Grid, constants: Point, bits: int) -> str | None:
    """The determinant, if Arb pins down its sign and several digits."""
    from flint import arb, arb_mat

    from birdsall.numeric.formulas.balls import ball_function, precision

    symbols = [*constants, *grid[0][0], *grid[1][0]]
    function = ball_function([log_density], symbols)
    with precision(bits):
        points = [[constants | row | unknown for unknown in grid[1]] for row in grid[0]]
        logs = [[function(*(arb(point[s]) for s in symbols))[0] for point in line] for line in points]
        ball = arb_mat(_centred(logs)).det()
        is_known = ball.is_finite() and not ball.is_zero() and ball.rel_accuracy_bits() > 30
        return str(ball.str(6)) if is_known else None


def _centred(logs: list[list[Any]]) -> list[list[Any]]:
    first = logs[0]
    return [[line[j] - line[0] - first[j] + first[0] for j in range(1, SIZE)] for line in logs[1:]]


def _remedies(spec: Spec) -> tuple[tuple[str, ...], ...]:
    for size in range(1, len(spec.unknown)):
        found = [fixed for fixed in combinations(spec.unknown, size) if _factors_without(spec, fixed)]
        if found:
            return tuple(tuple(symbol.name for symbol in fixed) for fixed in found)
    return ()


def _factors_without(spec: Spec, fixed: tuple[sp.Symbol, ...]) -> bool:
    rest = {symbol: domain for symbol, domain in spec.unknown.items() if symbol not in fixed}
    known = {symbol: spec.unknown[symbol] for symbol in fixed}
    if any(domain.free_symbols & set(rest) for domain in known.values()):
        return False
    return not _blockage(replace(spec, known={**spec.constants, **known}, hyper={}, unknown=rest, prior=None))


def recomputed(witness: Witness, spec: Spec) -> Outcome:
    """The same determinant by mpmath, from the density as the user wrote it."""
    density = (_written_out(spec, witness.sizes) if spec.holds_arrays else spec).density
    calculator = Calculator(Arithmetic(witness.bits // 2))
    mp = calculator.arithmetic.mp
    points = [[witness.constants | row | unknown for unknown in witness.unknowns] for row in witness.rows]
    logs = [[mp.log(calculator.value(density, point)) for point in line] for line in points]
    value = mp.det(mp.matrix(_centred(logs)))
    stated = mp.mpf(witness.determinant.strip("[]").partition("+/-")[0].strip())
    if abs(value - stated) > 1e-5 * abs(stated):
        return Outcome("failed", f"mpmath gives {mp.nstr(value, 6)}, and Arb {witness.determinant}")
    return Outcome("checked numerically", "to the digits shown", 5)
