"""The derivation and its checks as a Markdown or LaTeX document."""

import re
from collections.abc import Iterator, Sequence

from birdsall.derive.printing import escape_latex, latex
from birdsall.derive.records import Derivation, Step
from birdsall.proofs_checks.outcome import Report
from birdsall.proofs_checks.reference.points import shown

_SOURCE = (
    "Equation numbers are those of T. G. Birdsall, Adaptive Detection Receivers and Reproducing Densities (1968)."
    " Rows are independent once the unknowns are given; f is the density of a row, q is the prior, and a sum runs"
    " over the rows."
)
# Why each step follows, by the first words of its title.
_REASONS = {
    "Sufficient statistics": "The log density is a sum of products, each of a function of the unknowns and a function"
    " of the row. So the data enter the likelihood only through these statistics.",
    "Natural prior": "A prior whose logarithm is a combination of the same functions of the unknowns keeps its form.",
    "Update": "Add the log likelihood to the log prior, and equate the coefficient of each function of the unknowns"
    " with its coefficient in the prior at new hyperparameters.",
    "Posterior (Eq. 26)": "The posterior is prior times likelihood, divided by the integral of that product.",
    "Evidence (Eq. 15)": "The evidence is prior times likelihood over posterior, in which the unknowns cancel.",
    "Evidence (Eq. 35)": "The evidence is the integral of prior times likelihood, which needs only the statistics.",
    "Predictive": "This is the evidence with one more row, divided by the evidence without it.",
    "Log likelihood ratio": "This is the log evidence under signal and noise, less that under noise alone.",
}
_STATUSES = (
    "Proved: reduced to an identity by exact algebra and a table of integrals, for all values in the domains, or"
    " enclosed by ball arithmetic. Checked numerically: found true at seeded points, to the digits stated; this is"
    " evidence, not proof. Failed: false at the point given. Undecided: none of these was reached."
)


def _opening(derivations: Sequence[Derivation]) -> Iterator[str]:
    for side in derivations:
        values = f" Its values are {shown(side.spec.values)}." if side.spec.values else ""
        yield f"The verdict on {side.spec.name} is {side.verdict}. {side.reason}{values}"
    yield _SOURCE


def _reason(step: Step) -> str:
    return next((words for start, words in _REASONS.items() if step.title.startswith(start)), "")


def _equations(step: Step) -> list[str]:
    return [f"{latex(left)} = {latex(right)}" for left, right in step.equations]


def as_markdown(derivations: Sequence[Derivation], steps: Sequence[Step], report: Report) -> str:
    blocks = [f"# {_plain(report.title)}", *map(_plain, _opening(derivations)), "## Derivation"]
    for step in steps:
        # A space after < keeps a viewer that knows no mathematics from seeing a tag.
        formulas = [f"$$\n{line.replace('<', '< ')}\n$$" for line in _equations(step)]
        blocks += [f"### {_plain(step.title)}", _plain(_reason(step)), *formulas, _plain(step.note)]
    table = ["| Obligation | Statement | Outcome | How |", "|---|---|---|---|"]
    for item in report.obligations:
        table.append(f"| {' | '.join(map(_plain, (item.name, item.statement, item.result, item.detail)))} |")
    blocks += ["## Checks", _STATUSES, "\n".join(table), *map(_plain, (*report.omissions, report.summary))]
    blocks += [f"SHA-256 of {_plain(side.spec.name)}: `{side.spec.digest}`" for side in derivations]
    return "\n\n".join(block for block in blocks if block) + "\n"


def _plain(words: str) -> str:
    words = " ".join(words.replace("\n", "; ").split()).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"([\\`*_\[\]|$#~])", r"\\\1", "".join(filter(str.isprintable, words)))


def as_latex_document(derivations: Sequence[Derivation], steps: Sequence[Step], report: Report) -> str:
    """A whole document, which needs only amsmath and amssymb."""
    words = escape_latex
    preamble = (
        "\\documentclass{article}\n\\usepackage{amsmath,amssymb}\n"
        "\\setlength{\\parindent}{0pt}\\setlength{\\parskip}{6pt}\n"
        "\\addtolength{\\textwidth}{4cm}\\addtolength{\\hoffset}{-2cm}\n"
        "\\addtolength{\\textheight}{3cm}\\addtolength{\\voffset}{-2cm}\n\\begin{document}\n\\raggedright"
    )
    blocks = [preamble, rf"\section*{{{words(report.title)}}}", *map(words, _opening(derivations))]
    blocks.append(r"\section*{Derivation}")
    for step in steps:
        # Set as text, a long formula breaks at its plus and minus signs.
        formulas = [rf"\hangindent=4em\hspace*{{2em}}$\displaystyle {line}$" for line in _equations(step)]
        blocks += [rf"\subsection*{{{words(step.title)}}}", words(_reason(step)), *formulas, words(step.note)]
    items = [
        rf"\item \textbf{{{words(item.name)}}}: {words(item.statement)}. \emph{{{words(item.result.capitalize())}}}"
        + (f" ({words('; '.join(item.detail.splitlines()))})." if item.detail else ".")
        for item in report.obligations
    ]
    blocks += [r"\section*{Checks}", _STATUSES, "\n".join([r"\begin{enumerate}", *items, r"\end{enumerate}"])]
    blocks += map(words, (*report.omissions, report.summary))
    blocks += [
        rf"SHA-256 of {words(side.spec.name)}: \texttt{{\small {side.spec.digest}}}" for side in derivations
    ]
    return "\n\n".join(block for block in [*blocks, r"\end{document}"] if block) + "\n"
