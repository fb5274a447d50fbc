"""One formula, several number types: a straight-line program, run in float64 with a bound or in Arb."""
