"""Formulas in arrays. One walk over a formula serves two number types: Arb's matrices, and doubles with bounds."""
