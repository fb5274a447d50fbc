"""Summaries of a posterior that holds arrays."""
