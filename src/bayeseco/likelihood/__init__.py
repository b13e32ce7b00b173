"""Maximum likelihood for a function that you write, and tests between nested fits."""

from .estimate import Estimate
from .maximum import maximize
from .ratio import RatioTest, ratio_test

__all__ = ["Estimate", "RatioTest", "maximize", "ratio_test"]
