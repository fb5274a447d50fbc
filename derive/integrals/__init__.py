"""Integration by a table of rules."""
