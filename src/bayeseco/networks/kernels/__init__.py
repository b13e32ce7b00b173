"""Numba kernels that score and search networks. They see only arrays."""
