"""From formulas to numbers with a stated accuracy."""
