"""The obligations of a model that holds vectors or matrices."""
