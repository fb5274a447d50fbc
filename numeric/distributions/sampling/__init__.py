"""Draws from any density, as functions of standard normal deviates."""
