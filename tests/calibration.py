"""Simulation-based calibration (Talts et al. 2018), for any sampler or model.

Draw parameters from the prior, simulate data from them, and fit. If all is right, each true value's rank
among the posterior draws is uniform.
"""

import numpy as np
from scipy.stats import chisquare

KEPT = 99  # Draws to rank among, far enough apart to be nearly independent.
BINS = 10
FALSE_ALARM = 0.001


def calibration_p_values(replicate, replicates=200, seed=1):
    """A p-value for each parameter. ``replicate(rng)`` returns ``({name: true value}, posterior)``."""
    ranks = {}
    for rng in np.random.default_rng(seed).spawn(replicates):
        truth, posterior = replicate(rng)
        for name, value in truth.items():
            ranks.setdefault(name, []).append(rank(value, posterior.draws(name), rng))
    return {name: uniformity_p_value(each) for name, each in ranks.items()}


def rank(value, draws, rng):
    """From 0 to KEPT, with ties broken at random."""
    kept = draws.ravel()[np.linspace(0, draws.size - 1, KEPT).astype(int)]
    return (kept < value).sum() + rng.integers((kept == value).sum() + 1)


def uniformity_p_value(ranks):
    return float(chisquare(np.bincount(np.array(ranks) * BINS // (KEPT + 1), minlength=BINS)).pvalue)


def is_calibrated(p_values):
    """False for a correct sampler once in a thousand studies, however many parameters it has."""
    return min(p_values.values()) > FALSE_ALARM / len(p_values)
