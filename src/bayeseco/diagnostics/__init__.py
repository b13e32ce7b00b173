"""Arrays in, numbers out: convergence, information criteria and model weights."""

from .convergence import Convergence, autocorrelation, diagnose

__all__ = ["Convergence", "autocorrelation", "diagnose"]
