"""Proofs of what was derived, and cross-checks by a second road."""
