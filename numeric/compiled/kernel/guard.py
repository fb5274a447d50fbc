"""Checks a column as it is read, with at most one instruction for each check."""

from __future__ import annotations

import math

import numpy as np

from birdsall.numeric.compiled.kernel.accumulators import Move, Sum
from birdsall.numeric.compiled.kernel.plan import Feed
from birdsall.numeric.compiled.simd.lanes import Lanes, Mask, Variable, floor, fma, lanes, maximum, minimum


class Guard:
    """`carrier` is a sum that can be finite only if the whole column is, which then needs no check for that."""

    def __init__(self, feed: Feed, low: Lanes, high: Lanes, carrier: Sum | Move | None) -> None:
        self.feed, self.low, self.high, self.carrier = feed, low, high, carrier
        self.least, self.most, self.fault = Variable(math.inf), Variable(-math.inf), Variable(0.0)

    def watch(self, value: Lanes) -> None:
        if self.feed.has_low:
            self.least.set(minimum(self.least.get(), value))
        if self.feed.has_high:
            self.most.set(maximum(self.most.get(), value))
        if np.dtype(self.feed.dtype).kind != "f":
            return
        if self.feed.whole:  # either way, the fault is NaN unless the value is finite
            self.fault.set(self.fault.get() + (value - floor(value)))
        elif self.carrier is None:
            self.fault.set(fma(value, lanes(0.0), self.fault.get()))

    def sound(self) -> Mask:
        """Where every value so far is surely valid."""
        sound = self.fault.get() == 0
        sound = sound & (abs(self.carrier.value()) < math.inf) if self.carrier else sound
        sound = sound & (self.least.get() >= self.low) if self.feed.has_low else sound
        return sound & (self.most.get() <= self.high) if self.feed.has_high else sound
