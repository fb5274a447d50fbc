"""From a density to formulas, with SymPy alone. `pipeline.derive` names the stages."""
