"""Signs, logarithms, linear independence and proofs of zero."""
