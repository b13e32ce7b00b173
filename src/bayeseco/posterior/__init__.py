"""Summaries of draws, whichever sampler made them."""

from .draws import Posterior, interval

__all__ = ["Posterior", "interval"]
