"""Data files: `source` gives the bytes, `formats` the cells, and `datafile` the columns that a model wants."""
