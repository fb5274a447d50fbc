"""The comment at the top of an export: the models, the formulas, the hash and the command."""

import textwrap
from collections.abc import Iterator

import sympy as sp

from birdsall.derive.printing import text
from birdsall.derive.records import Domains
from birdsall.numeric.export.kernel import Hypothesis, Kernel
from birdsall.numeric.export.names import names_in

FORMAT = 1
REBUILD = "Rebuild with: "
_WIDTH = 100
_KINDS = {"prior_kernel": ", up to a constant", "improper_prior": ", improper"}
_PROMISE = (
    "Each result is a float64 value with a bound on its absolute error. There is no higher precision to fall"
    " back on, so compare the bound with what you need: it grows where terms cancel, and is infinite where"
    " nothing is known. The state holds the statistics in compensated sums, apart from the prior."
)


def header(kernel: Kernel, command: str, usage: list[str]) -> list[str]:
    """Lines of printable text. The command stays on one line, so that it can be copied."""
    lines = [f"A Bayesian kernel written by birdsall (export format {FORMAT}). Do not edit it.", ""]
    lines += [REBUILD + _printable(command), ""]
    for line in (*_description(kernel), "", "Use", *(f"  {line}" for line in usage), ""):
        indent = " " * (len(line) - len(line.lstrip()) + 4)
        wrapped = textwrap.wrap(_printable(line), _WIDTH, subsequent_indent=indent, break_on_hyphens=False)
        lines += wrapped or [""]
    return lines + textwrap.wrap(_PROMISE, _WIDTH)


def without_command(source: str) -> list[str]:
    """The lines that matter in a comparison: paths in the command depend on where it was run."""
    lines = source.splitlines()
    first = next((index for index, line in enumerate(lines[:8]) if REBUILD in line), len(lines))
    return lines[:first] + lines[first + 1 :]


def _printable(words: str) -> str:
    return "".join(char if char.isprintable() else " " for char in words)


def _declared(domains: Domains) -> str:
    return ", ".join(f"{symbol.name} in {domain}" for symbol, domain in domains.items())


def _model(side: Hypothesis) -> Iterator[str]:
    spec = side.derivation.spec
    yield f"{side.suffix[1:].title() or 'Model'}: {spec.name}"
    yield f"  sha256    {spec.digest}"
    yield f"  density   {text(spec.density.xreplace(side.names))}"
    if spec.prior is not None:
        yield f"  prior     {text(spec.prior.xreplace(side.names))}{_KINDS.get(str(spec.prior_key), '')}"
    if spec.unknown:
        yield f"  unknown   {_declared({s: d.xreplace(side.names) for s, d in spec.unknown.items()})}"
    yield ""


def _description(kernel: Kernel) -> Iterator[str]:
    names = names_in(kernel)
    for side in kernel.hypotheses:
        yield from _model(side)
    yield f"Columns: {_declared(kernel.rows)}"
    yield f"Constants: {_declared(kernel.constants) or 'none'}"
    count, *others = kernel.statistics
    yield f"State: {', '.join([f'{names[count]} (rows)', *(f'{names[s]} = {s.name}' for s in others)])}"
    changed = [s for s in (*kernel.rows, *kernel.constants) if names[s] != s.name]
    if changed:
        yield f"Spelled here as: {', '.join(f'{names[s]} for {s.name}' for s in changed)}"
    yield ""
    yield "Formulas"
    for step in kernel.update:
        yield f"  {step.after.name} = {text(step.value)}"
    for quantity in kernel.quantities:
        yield f"  {quantity.name} = {text(sp.S(quantity.shown))}"
