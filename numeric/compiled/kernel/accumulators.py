"""One statistic, accumulated in each lane.

A total is the exact sum of a few doubles, its words, to within an error bound. Each word after the first
collects what the additions to the one before it rounded away.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from birdsall.derive.nodes import Indicator, Statistic
from birdsall.numeric.compiled.kernel.arithmetic import TINY, UNIT, Bounded, spread
from birdsall.numeric.compiled.kernel.plan import WIDE, Tier
from birdsall.numeric.compiled.simd import elementary
from birdsall.numeric.compiled.simd.lanes import (
    Lanes,
    Real,
    Variable,
    fma,
    is_constant,
    lanes,
    loosely,
    maximum,
    minimum,
    where,
)
from birdsall.numeric.compiled.simd.pairs import Pair, head, pair, two_sum

Total = tuple[list[Any], Any]  # words, error


@dataclass(frozen=True)
class Setting:
    """What all the accumulators of a group have in common.

    `one` is 1, but the compiler does not know it. Additions that go through it run on the multipliers, which
    would otherwise stand idle while the adders set the pace.
    """

    tier: Tier
    steps: Lanes
    one: Lanes


def _is_tally(statistic: Statistic) -> bool:
    return bool(statistic.term == 1 or isinstance(statistic.term, Indicator))


class Doubts:
    """The errors that the terms bring with them, added up with as little work at each step as will do.

    Beside any error that it is given with, each term may be wrong by `share` of its size.
    """

    def __init__(self, start: Real, share: float, grows: bool) -> None:
        self._total, self._each, self._share, self._grows = Variable(start), 0.0, share, grows

    def add(self, term: Real, error: Real) -> None:
        total = self._total.get()
        if isinstance(error, Lanes):
            total = total + error
        else:
            self._each = float(error)
        self._total.set(total if self._grows else fma(abs(lanes(term)), self._share, total))

    def after(self, steps: Real, size: Real) -> Lanes:
        """The bound for so many terms, of a sum of this size."""
        bound: Lanes = fma(size, self._share * self._grows, fma(steps, self._each, self._total.get()))
        return bound


class Sum:
    """A compensated sum, after `start`."""

    def __init__(self, statistic: Statistic, setting: Setting, start: Total, share: float) -> None:
        self.tier, self.steps, self.one = setting.tier, setting.steps, setting.one
        self.tally = _is_tally(statistic)
        size = 1 if self.tally else self.tier.words
        words, error = start
        self.words = [Variable(word) for word in words[:size]]
        # Every rounding is a share of the word that it falls in, so the sum of their sizes bounds them all.
        self.sizes = Variable(abs(words[0]) if size == 2 else 0.0)
        # A sum that only grows is its own bound, and that saves a quarter of the work.
        self.grows = size < 3 and bool(statistic.term.is_nonnegative)
        self.doubts = Doubts(sum((abs(word) for word in words[size:]), error), share, self.grows)

    def add(self, term: Bounded, factor: Bounded | None = None) -> None:
        if factor is None:
            term = term.rounded() if len(self.words) == 1 else term
            self._add(pair(term.value), term.error)
            return
        first, second, error = _factors(term, factor)
        self.doubts.add(first * second, error)
        if len(self.words) == 1:
            self._keep(fma(first, second, self.words[0].get()))
        else:
            self._keep(self._two_words(first * second, first, second, 0.0))

    def _add(self, term: Pair, error: Real) -> None:
        self.doubts.add(term.high, error)
        if len(self.words) == 2:
            self._keep(self._two_words(term.high, term.high, self.one, term.low))
            return
        total, lost = two_sum(self.words[0].get(), term.high)
        for part in (lost, term.low) if len(self.words) == 3 else ():
            if not is_constant(part, 0):
                second, rest = two_sum(self.words[1].get(), part)
                self.words[1].set(second)
                self.words[2].set(self.words[2].get() + rest)
                self.sizes.set(self.sizes.get() + abs(self.words[2].get()))
        self._keep(total)

    def _two_words(self, product: Real, first: Real, second: Real, low: Real) -> Lanes:
        """`two_sum` with first * second, whose own rounding the fused multiply catches."""
        before = self.words[0].get()
        total = before + product
        taken = total - before
        lost = fma(before - (total - taken), self.one, fma(first, second, -taken))
        self.words[1].set(fma(lost + low, self.one, self.words[1].get()))
        return total

    def _keep(self, total: Lanes) -> None:
        self.words[0].set(total)
        if len(self.words) < 3 and not self.grows:
            self.sizes.set(self.sizes.get() + abs(total))

    def settle(self, steps: Lanes) -> None:
        """Called after each run of steps."""

    def value(self) -> Lanes:
        """The sum so far, roughly."""
        return self.words[0].get()

    def total(self) -> Total:
        words: list[Any] = [word.get() for word in self.words]
        sizes = abs(words[0]) * (self.steps + 1.0) if self.grows else self.sizes.get()
        if self.tally:
            rounding: Real = where(words[0] < 2.0**53, 0.0, sizes * UNIT)
        else:  # the second of two words never exceeds 8 UNIT * sizes
            rounding = sizes * ((self.steps + 2.0) * (8 * UNIT**2) if len(words) == 2 else UNIT)
        error = self.doubts.after(self.steps, abs(words[0])) + rounding
        return words + [0.0] * (self.tier.words - len(words)), error


class LogSum(Sum):
    """A sum of logarithms, as the logarithm of a product of mantissas plus a sum of exponents."""

    def __init__(self, statistic: Statistic, setting: Setting, start: Total, share: float) -> None:
        super().__init__(statistic, setting, start, share)
        self.grows = False
        self.high, self.low, self.exponents = Variable(1.0), Variable(0.0), elementary.ExponentSum()
        self.least, self.doubt = Variable(1.0), Variable(0.0)

    def add(self, term: Bounded, factor: Bounded | None = None) -> None:
        argument = pair(term.value)
        mantissa = self.exponents.take(head(argument))
        product = Pair(self.high.get(), self.low.get()).loose_product(Pair(mantissa))
        least = argument.high
        if not is_constant(term.error, 0) or not is_constant(argument.low, 0):
            inverse = 1.0 / argument.high
            product.low = fma(product.high, argument.low * inverse, product.low)
            # A NaN or an infinite argument must reach the bound, since its mantissa looks sound.
            self.doubt.set(self.doubt.get() + fma(argument.high, UNIT**2, term.error) * inverse)
            least = least - term.error * 2.0
        self.least.set(minimum(least, self.least.get()))
        self.high.set(product.high)
        if self.tier.words > 1:
            self.low.set(product.low)

    def settle(self, steps: Lanes) -> None:
        product, exponent = self.high.get(), self.exponents.result(steps)
        if self.tier.words == 1:
            value, error = elementary.log(product, self.tier.bits, exponent)
            error = fma(steps, UNIT, error)
        else:  # the low part grows by a few UNIT at each step, and is rounded at each
            paired = Pair(*two_sum(product, self.low.get()))
            value, error = elementary.log(paired, max(self.tier.bits, WIDE.bits), exponent)
            error = fma(steps * (steps + 4.0), 4 * UNIT**2, error)
        error = where(self.least.get() >= elementary.SMALLEST, fma(self.doubt.get(), 2.0, error), math.inf)
        self._add(pair(value), error)
        for variable, start in ((self.high, 1.0), (self.low, 0.0), (self.doubt, 0.0)):
            variable.set(start)
        self.exponents.clear()


class Move:
    """How far a sum has moved within a segment, cheaply enough to be read after every step.

    Terms are added plainly, but only for one short run, so that their roundings stay small. The run then
    joins those before it without loss.
    """

    def __init__(self, statistic: Statistic, setting: Setting, start: Total, share: float) -> None:
        self.tally, self.grows = _is_tally(statistic), bool(statistic.term.is_nonnegative)
        self.earlier, self.run, self.peak, self.most, self.rounding = (Variable(0.0) for _ in range(5))
        self.steps, self.doubts = setting.steps, Doubts(0.0, share, self.grows)

    def add(self, term: Bounded, factor: Bounded | None = None) -> None:
        term = term.rounded()
        first, second, error = _factors(term, factor) if factor else (head(term.value), 1.0, term.error)
        run = fma(first, second, self.run.get()) if factor else self.run.get() + first
        self.doubts.add(first * second, error)
        self.run.set(run)
        if not self.grows:
            self.peak.set(maximum(self.peak.get(), abs(run)))

    def settle(self, steps: Lanes) -> None:
        earlier, run = self.earlier.get(), self.run.get()
        if self.tally:
            self.most.set(run)
            return
        # Exact terms that only grow never take the run further from zero than its two ends are.
        slack = (self.doubts.after(self.steps, 0.0) + self.rounding.get()) * 2.0 if self.grows else 0.0
        peak = maximum(self.peak.get(), abs(run)) + slack
        self.rounding.set(fma(steps * UNIT, peak, self.rounding.get()))
        self.most.set(maximum(self.most.get(), abs(earlier) + peak))
        earlier, run = two_sum(earlier, run)
        for variable, value in ((self.earlier, earlier), (self.run, run), (self.peak, abs(run))):
            variable.set(value)

    def value(self) -> Lanes:
        return self.run.get() if self.tally else self.earlier.get() + self.run.get()

    def bounds(self) -> tuple[Lanes, Lanes]:
        """The largest that `value` has been, and the most that it has been wrong by."""
        most = self.most.get()
        return most, fma(most, UNIT, self.rounding.get() + self.doubts.after(self.steps, most))


def _factors(term: Bounded, factor: Bounded) -> tuple[Lanes, Lanes, Real]:
    """Two doubles to multiply, and the error of their exact product."""
    term, factor = term.rounded(), factor.rounded()
    first, second = head(term.value), head(factor.value)
    with loosely():
        return first, second, spread("mul", first * second, [term, factor]) + TINY


class Extreme:
    """A maximum or a minimum. It errs by no more than the worst of its terms."""

    def __init__(self, statistic: Statistic, setting: Setting, start: Total, share: float) -> None:
        self.tier, self.largest = setting.tier, statistic.reduction == "max"
        words, error = start
        self.value, self.error = Variable(words[0]), Variable(sum((abs(word) for word in words[1:]), error))

    def add(self, term: Bounded, factor: Bounded | None = None) -> None:
        value, best = head(term.value), self.value.get()
        self.value.set(where(value > best if self.largest else value < best, value, best))
        error, worst = term.error + abs(pair(term.value).low), self.error.get()
        if not is_constant(error, 0):
            sound = (lanes(error) >= 0) & (value >= -math.inf)
            self.error.set(where(sound, where(worst < error, error, worst), math.inf))

    def settle(self, steps: Lanes) -> None:
        """Nothing is pending."""

    def total(self) -> Total:
        return [self.value.get(), *[0.0] * (self.tier.words - 1)], self.error.get()


Accumulator = Sum | Move | Extreme


def as_number(total: Total, paired: bool) -> Bounded:
    """A total as one double, or as a pair of them."""
    (first, *rest), error = total
    rest = [word for word in rest if not is_constant(word, 0)]
    if not rest:
        return Bounded(Pair(first) if paired else first, error)
    if not paired:
        value = lanes(first) + rest[0]
        return Bounded(value, fma(abs(value), UNIT, error))
    high, low = two_sum(first, rest[0])
    if len(rest) == 2:
        low, lost = two_sum(low, rest[1])
        (high, low), error = two_sum(high, low), error + abs(lost)
    return Bounded(Pair(high, low), error)
