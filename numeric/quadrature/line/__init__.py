"""Integrals of exp(g(u)) over the whole real line, for many records at once. No SymPy is used here."""
