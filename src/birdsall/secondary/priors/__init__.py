"""A prior in each form that it may take: a formula, a SciPy distribution, a function or points."""
