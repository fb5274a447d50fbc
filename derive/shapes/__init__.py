"""Vectors, matrices and complex numbers: what each stage of the one engine needs in order to handle them."""
