"""How much a parameter's posterior owes to its prior, from the draws alone."""

import numpy as np
from scipy.special import ndtri


def power_scaling(draws: np.ndarray, log_prior: np.ndarray) -> float:
    """How fast the posterior changes as the prior is raised to a power (Kallioinen et al. 2024).

    The derivative of any posterior mean by the power is its covariance with the log prior. The result joins
    those of the location, in sds, and of the log sd. It is 0 for a flat prior, and 0.5 for a normal prior
    that the data do not change. Draws count by their normal scores, so that heavy tails do no harm.

    Examples
    --------
    >>> draws = np.random.default_rng(1).normal(size=4000)
    >>> round(power_scaling(draws, -(draws**2) / 2), 1)
    0.5
    """
    scores = ndtri((np.arange(len(draws)) + 0.5) / len(draws))
    centred = (log_prior - log_prior.mean())[draws.argsort()]
    return float(np.hypot(scores @ centred, scores**2 @ centred / 2) / len(draws))
