"""Every equation of Birdsall's 1968 report that the system rests on."""

from birdsall.proofs_checks.reports.birdsall_1968 import any_prior, appendices, receiver
from birdsall.proofs_checks.reports.row import Row


def rows() -> list[Row]:
    return [*receiver.rows(), *any_prior.rows(), *appendices.rows()]
