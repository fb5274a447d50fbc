"""A derivation's steps, as a terminal and a notebook show them."""

from birdsall.derive.printing import as_latex, as_text
from birdsall.derive.records import Step


class Steps(tuple[Step, ...]):
    def __repr__(self) -> str:
        return as_text(self)

    def _repr_latex_(self) -> str:
        return f"$${as_latex(self)}$$"
