"""The signals that are not known exactly: their ratios, their ROCs and their indices."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import sympy as sp

from birdsall.derive.detection import cases
from birdsall.derive.detection.record import d, m, n, snr, t, y
from birdsall.numeric.detection.cases.energy import Broadband, NoiseLike, UnknownPhase
from birdsall.numeric.detection.cases.ensembles import Orthogonal, OrthogonalUnknownPhase, PulseTrain
from birdsall.proofs_checks.reports.peterson_1953.judge import channels, compared, function, mp, proved
from birdsall.proofs_checks.reports.peterson_1953.lattice import operating_point
from birdsall.proofs_checks.reports.row import Row

_QUADRATURE = "mpmath quadrature"
_D = 3.0
_LINE, _HALF_LINE = (-12, -4, 0, 4, 8, 18), (0, 4, 16, 50, 120)


def rows() -> Iterator[Row]:
    yield from _averages()
    yield from _closed_forms()
    yield from _sums()
    yield from _indices()


def _integral(integrand: Callable[[Any], Any], *points: Any) -> Any:
    return mp.quad(integrand, points, method="gauss-legendre")


def _ratio(record: Any, signal: Any) -> Any:
    """f_N(x - s)/f_N(x), from the densities."""
    return mp.fprod(
        mp.npdf(sample, mean) / mp.npdf(sample) for sample, mean in zip(record, signal, strict=True)
    )


def _over_phase(record: Any, energy: Any) -> Any:
    size = mp.sqrt(energy)
    phases = mp.linspace(0, 2 * mp.pi, 40, endpoint=False)  # for a periodic function the plain mean is best
    return mp.fsum(_ratio(record, (size * mp.cos(phase), size * mp.sin(phase))) for phase in phases) / 40


def _averages() -> Iterator[Row]:
    first, second, size = (0.75, -1.5), (2.0, 0.25), mp.sqrt(_D)
    energies = [(u * u + v * v) / 2 for u, v in (first, second)]

    def one_sample(sample: float) -> Any:
        return _integral(lambda s: _ratio([sample], [s]) * mp.npdf(s, 0, size), *_LINE)

    def at_share(share: Any) -> Any:  # of a uniform direction's energy, the first pair's share is uniform
        return _over_phase(first, _D * share) * _over_phase(second, _D * (1 - share))

    averages = {
        "unknown phase": (
            function(cases.unknown_phase().log_lr, d, y)(_D, energies[0]),
            _over_phase(first, _D),
        ),
        "noise-like signal": (
            function(cases.noise_like().log_lr, n, snr, y)(2, _D, energies[0]),
            mp.fprod(map(one_sample, first)),
        ),
        "broad-band": (
            function(cases.broadband().log_lr, m, d, y)(2, _D, sum(energies)),
            _integral(at_share, 0, 1),
        ),
        "pulse train": (channels(cases.pulse_train().log_lr, _D, energies), at_share(0.5)),
        "M signals": (
            channels(cases.orthogonal().log_lr, _D, first),
            (_ratio(first, (size, 0)) + _ratio(first, (0, size))) / 2,
        ),
        "M unknown phases": (
            channels(cases.orthogonal_unknown_phase().log_lr, _D, energies),
            (_over_phase(first, _D) + _over_phase(second, _D)) / 2,
        ),
    }
    for name, (derived, average) in averages.items():
        statement = f"{name}: l is the mean of known-signal l"
        yield compared("3.7-3.9", statement, "mpmath, on the densities", [(mp.exp(derived), average)])


def _closed_forms() -> Iterator[Row]:
    phase, radius = cases.unknown_phase(), sp.Symbol("r", positive=True)
    printed = sp.log(sp.besseli(0, radius * sp.sqrt(d))) - d / 2
    yield proved("§4.3", "l = exp(-d/2) I0(r sqrt d)", (phase.log_lr.subs(y, radius**2 / 2), printed))
    yield proved(
        "4.22", "Pfa = exp(-r^2/2)", (sp.S(phase.pfa).subs(t, radius**2 / 2), sp.exp(-(radius**2) / 2))
    )

    for equation, statement, case, formulas in (
        ("4.26", "Pd is Marcum's Q1(sqrt d, r)", UnknownPhase(_D), phase),
        ("Part II", "broad-band: chi-square against noncentral", Broadband(3, _D), cases.broadband()),
    ):
        level, density = case.threshold(1e-3), function(formulas.signal_density, m, d, y)
        derived = _integral(partial(density, case.m, _D), *(level + step for step in _HALF_LINE))
        mixture = mp.fsum(_poisson(k, _D / 2) * _gamma_tail(case.m + k, level) for k in range(40))
        pairs = [(_gamma_tail(case.m, level), 1e-3), (case.pd(1e-3), mixture), (derived, mixture)]
        yield compared(equation, statement, "mpmath: quadrature and the Poisson series", pairs)

    noisy, formulas = NoiseLike(7, _D), cases.noise_like()
    level = noisy.threshold(1e-3) / 2
    printed = [sp.uppergamma(n / 2, t / scale) / sp.gamma(n / 2) for scale in (1, 1 + snr)]
    yield proved(
        "§4.4",
        "noise-like: chi-square against (1 + S/N) times it",
        *zip((formulas.pfa, formulas.pd), printed, strict=True),
    )
    pairs = [(_gamma_tail(3.5, level), 1e-3), (noisy.pd(1e-3), _gamma_tail(3.5, level / (1 + _D)))]
    yield compared("§4.4", "its Pfa and Pd", "NoiseLike against mpmath", pairs)


def _poisson(count: int, mean: float) -> Any:
    return mp.exp(-mean) * mp.mpf(mean) ** count / mp.factorial(count)


def _gamma_tail(shape: float, level: Any) -> Any:
    return mp.gammainc(shape, level, regularized=True)


def _sums() -> Iterator[Row]:
    for case in (PulseTrain(10, 16), Orthogonal(1000, 16), OrthogonalUnknownPhase(10, 16)):
        pd = case.pd(0.01)
        pfa, miss = operating_point(case.name, case.m, case.d, float(case.log_beta(0.01)))
        statement = f"{case.name}, M {case.m}, d 16, Pfa 0.01: Pd {pd:.6f}"
        yield compared(
            "Part II", statement, "convolution by FFT on a lattice", [(pfa, 0.01), (pd, 1 - miss)], 6
        )


def _indices() -> Iterator[Row]:
    # E_N[l^2] for one channel, from the definition.
    def phase_square(energy: float) -> Any:
        return _integral(
            lambda v: mp.exp(-energy - v) * mp.besseli(0, mp.sqrt(2 * energy * v)) ** 2, *_HALF_LINE
        )

    known = _integral(lambda v: _ratio([v], [mp.sqrt(_D)]) ** 2 * mp.npdf(v), *_LINE)
    phase = phase_square(_D)
    noisy = _integral(lambda v: mp.npdf(v, 0, mp.sqrt(1.25)) ** 2 / mp.npdf(v), *_LINE)
    broad = _integral(lambda v: mp.exp(-_D - v) * v * mp.hyp0f1(2, _D * v / 2) ** 2, *_HALF_LINE)

    def against(case: Any, square: Any) -> list[tuple[Any, Any]]:
        formula = function(case.formulas.index, m, n, d, snr)
        values = (getattr(case, name, math.nan) for name in ("m", "n", "d", "snr"))
        return [(case.index, mp.log(square)), (formula(*values), mp.log(square))]

    pairs = [
        *against(UnknownPhase(_D), phase),
        *against(NoiseLike(3, 0.25), noisy**3),
        *against(Broadband(2, _D), broad),
    ]
    infinite = NoiseLike(3, 1).index == math.inf and cases.noise_like().index.subs(snr, 1) == sp.oo
    yield compared("4.94", "the index is ln(1 + Var_N l)", _QUADRATURE, pairs, holds=bool(infinite))
    pairs = against(PulseTrain(5, _D), phase_square(_D / 5) ** 5)
    yield compared("4.71", "a pulse train's index is M ln I0(d/M)", _QUADRATURE, pairs)

    priors = (0.5, 0.25, 0.125, 0.125)
    for equations, name, kind, single, square in (
        (("4.102", "4.103"), "exp(d)", Orthogonal, sp.exp(d), known),
        (("4.117", "4.118"), "I0(d)", OrthogonalUnknownPhase, sp.besseli(0, d), phase),
    ):
        case = kind(4, _D)
        yield proved(
            equations[0], f"Var_N l = ({name} - 1)/M", (sp.exp(case.formulas.index) - 1, (single - 1) / m)
        )
        pairs = against(case, _mixture_square((0.25,) * 4, square))
        yield compared(equations[1], f"the index is ln(1 - 1/M + {name}/M)", _QUADRATURE, pairs)
        pairs = [(kind.index_with_priors(_D, priors), mp.log(_mixture_square(priors, square)))]
        yield compared(equations[1], "unequal priors put the sum of p^2 for 1/M", _QUADRATURE, pairs)


def _mixture_square(priors: tuple[float, ...], square: Any) -> Any:
    """E[(sum of p l)^2] for independent l, each with mean 1."""
    return mp.fsum(
        p * q * (square if j == k else 1) for j, p in enumerate(priors) for k, q in enumerate(priors)
    )
