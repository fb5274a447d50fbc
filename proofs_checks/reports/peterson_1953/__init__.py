"""Peterson and Birdsall's 1953 report, equation by equation."""

from birdsall.proofs_checks.reports.peterson_1953 import approximate, ensembles, known, part_one
from birdsall.proofs_checks.reports.row import Row


def rows() -> list[Row]:
    return [*part_one.rows(), *known.rows(), *ensembles.rows(), *approximate.rows()]
