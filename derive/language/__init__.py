"""The model language: formulas, domains and the keys of a model."""
