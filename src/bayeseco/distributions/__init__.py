"""Immutable distributions, used both as priors and as the results of conjugate updating."""

from .base import Distribution, Kernel, Prior
from .bounded import Beta, Uniform
from .joint import LKJ, Dirichlet, Horseshoe
from .positive import Exponential, Gamma, HalfNormal, HalfStudentT
from .real import Normal, StudentT

__all__ = [
    "LKJ",
    "Beta",
    "Dirichlet",
    "Distribution",
    "Exponential",
    "Gamma",
    "HalfNormal",
    "HalfStudentT",
    "Horseshoe",
    "Kernel",
    "Normal",
    "Prior",
    "StudentT",
    "Uniform",
]
