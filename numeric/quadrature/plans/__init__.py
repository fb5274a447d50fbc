"""The algebra that prepares an integral for the rules: once for each formula, whatever the numbers."""
