"""Reading data files, and writing results safely."""
