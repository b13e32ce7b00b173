"""Bayesian updating without simulation: exact where the prior is conjugate, by integration otherwise."""

from .difference import probability_greater
from .hypotheses import bayes_rule, screening
from .integration import NumericalPosterior, integrate
from .marginal import Marginal
from .predictions import BetaBinomial, DirichletMultinomial, NegativeBinomial, predictive
from .updating import Update, sensitivity, update

__all__ = [
    "BetaBinomial",
    "DirichletMultinomial",
    "Marginal",
    "NegativeBinomial",
    "NumericalPosterior",
    "Update",
    "bayes_rule",
    "integrate",
    "predictive",
    "probability_greater",
    "screening",
    "sensitivity",
    "update",
]
