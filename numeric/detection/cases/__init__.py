"""The classes and functions that `birdsall.signals` offers."""
