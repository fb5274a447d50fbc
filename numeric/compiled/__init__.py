"""Large jobs: numba kernels that pass over the data once, in SIMD lanes, with an error bound."""
