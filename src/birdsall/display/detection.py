"""A likelihood ratio, and an ROC, as text."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from birdsall.derive.errors import BirdsallError
from birdsall.display.tables import shown, shown_log, table_of

if TYPE_CHECKING:
    from birdsall.api.comparison import Comparison
    from birdsall.api.detector import Detector
    from birdsall.simulation import Roc


def comparison_text(record: Comparison) -> str:
    try:
        ratio = ratio_text(record.log_lr, record.detector)
    except BirdsallError as error:
        ratio = f"no ln ℓ: {error}"
    return f"{record.count} rows\n{ratio}"


def ratio_text(log_lr: float, detector: Detector) -> str:
    """ln l, and which model it favours."""
    sides = [f"the signal ({shown(detector.signal.name)})", f"the noise ({shown(detector.noise.name)})"]
    ahead, behind = sides if log_lr > 0 else sides[::-1]
    size = abs(log_lr)
    odds = f"{math.exp(size):.4g}" if size < 700 else f"10^{size / math.log(10):.0f}"
    if odds == "1":
        verdict = "The data favour neither model."
    elif size == math.inf:
        verdict = f"The data rule out {behind}."
    else:
        verdict = f"The data favour {ahead} over {behind} by {odds} to 1."
    return f"ln ℓ = {shown_log(log_lr)}\n{verdict}"


def roc_text(curves: Sequence[Roc]) -> str:
    points = [(curve.n, point) for curve in curves for point in curve]
    is_split = any(point.threshold.split != 1 for _, point in points)
    records = [
        {
            "n": n,
            "ln β": point.threshold.log_beta,
            **({"split": point.threshold.split} if is_split else {}),
            "Pfa": point.pfa,
            "Pfa interval": f"{point.pfa_low:.3g} to {point.pfa_high:.3g}",
            "Pd": point.pd,
            "Pd interval": f"{point.pd_low:.4g} to {point.pd_high:.4g}",
            "method": point.method,
        }
        for n, point in points
    ]
    return f"{table_of(records, 6)}\nSimulated. The intervals are at {100 * curves[0].confidence:g}%."
