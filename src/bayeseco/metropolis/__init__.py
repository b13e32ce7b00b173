"""Random-walk Metropolis-Hastings for any log density. Read ``chain.py`` first: it is the algorithm."""

from .chain import step
from .result import MetropolisPosterior
from .sampler import sample

__all__ = ["MetropolisPosterior", "sample", "step"]
