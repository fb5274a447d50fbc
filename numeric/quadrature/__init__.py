"""The secondary processor's integrals and sums, in log space, with an estimate of their error."""
