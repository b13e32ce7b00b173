"""Simulated tables that several test files share."""

import numpy as np
import pandas as pd
from scipy import special


def survey(rows=120, sites=12, seed=0):
    """One response of each kind, all driven by 0.4 + 0.5 x and a site effect with sd 0.6."""
    rng = np.random.default_rng(seed)
    site = rng.integers(sites, size=rows)
    x = rng.normal(size=rows)
    eta = 0.4 + 0.5 * x + rng.normal(0, 0.6, sites)[site]
    chance, mean = special.expit(eta), np.exp(eta)
    return pd.DataFrame(
        {
            "site": [f"s{number}" for number in site],
            "region": [f"r{number % 3}" for number in site],
            "year": rng.choice(list("abcde"), rows),
            "x": x,
            "z": rng.normal(3, 2, rows),
            "habitat": rng.choice(["bog", "fen", "wood"], rows),
            "normal": rng.normal(eta, 0.7),
            "heavy": eta + 0.7 * rng.standard_t(4, rows),
            "present": rng.binomial(1, chance),
            "hits": rng.binomial(12, chance),
            "clumped_hits": rng.binomial(12, rng.beta(6 * chance, 6 * (1 - chance))),
            "count": rng.poisson(mean),
            "clumped": rng.poisson(rng.gamma(2, mean / 2)),
            "inflated": rng.poisson(mean) * rng.binomial(1, 0.7, rows),
            "mass": rng.gamma(5, mean / 5),
            "cover": rng.beta(8 * chance, 8 * (1 - chance)),
        }
    )
