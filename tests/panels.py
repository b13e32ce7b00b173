"""Simulated repeated measurements with known typical and personal effects."""

import numpy as np
import pandas as pd


def panel(typical, personal, subjects=80, visits=(3, 4, 5, 9), noise=0.5, correlation=0.0, seed=0):
    """Returns the table, with predictors x0, x1, ... and a predictor ``eta``, and each subject's slopes."""
    rng = np.random.default_rng(seed)
    subject = np.repeat(np.arange(subjects), rng.choice(visits, subjects))
    shape = (len(subject), len(typical))
    x = np.sqrt(1 - correlation) * rng.normal(size=shape) + np.sqrt(correlation) * rng.normal(
        size=(shape[0], 1)
    )
    slopes = rng.normal(typical, personal, (subjects, len(typical)))
    eta = rng.normal(0, 0.5, subjects)[subject] + np.vecdot(x, slopes[subject])
    table = pd.DataFrame(x).add_prefix("x")
    table = table.assign(id=[f"s{each}" for each in subject], eta=eta, y=rng.normal(eta, noise))
    return table.assign(visit=table.groupby("id").cumcount()), slopes
