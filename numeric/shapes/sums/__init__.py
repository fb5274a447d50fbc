"""Sums of outer products over the rows."""
