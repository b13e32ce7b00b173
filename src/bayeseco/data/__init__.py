"""The only code that opens a user's data: tables, encounter histories and example data sets."""

from bayeseco.data import datasets

__all__ = ["datasets"]
