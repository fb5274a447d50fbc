"""Statistics and formulas that hold vectors and matrices, computed with an error bound."""
