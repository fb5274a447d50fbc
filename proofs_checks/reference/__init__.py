"""The second road: mpmath on the user's own formulas. It shares no code with the derivation or the kernels."""
