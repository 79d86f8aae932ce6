"""The native engine: one robot in each SIMD lane, compiled by numba."""
