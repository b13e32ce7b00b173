"""The posterior density and its gradient in Numba, compiled once for all models."""
