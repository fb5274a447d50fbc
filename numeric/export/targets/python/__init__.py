"""The Python and JAX targets. They differ only in their imports and in how they treat bad input."""
