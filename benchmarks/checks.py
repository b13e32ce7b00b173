"""How often ``fit.check()`` flags right models, and how often it catches wrong ones.

Run with ``python benchmarks/checks.py [data sets] [part of a name]``. All data are simulated. It prints the
Markdown tables of docs/checking.md.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy import special

import bayeseco as be

MIXED = "y ~ x + (1 | site)"
HITS = "cbind(y, 12 - y) ~ x"
# Name: formula, family, the response's law, and how the survey differs from the usual one.
RIGHT = {
    "Gaussian": ("y ~ x + z + habitat", "gaussian", "normal", {}),
    "Gaussian, 20 rows": ("y ~ x", "gaussian", "normal", {"rows": 20}),
    "Gaussian, 10 sites": (MIXED, "gaussian", "normal", {"sites": 10}),
    "Gaussian, 300 sites of 4": (MIXED, "gaussian", "normal", {"rows": 1200, "sites": 300}),
    "Student t": ("y ~ x", "student", "heavy", {}),
    "Bernoulli": ("y ~ x + z", "bernoulli", "present", {}),
    "Binomial, 10 sites": (f"{HITS} + (1 | site)", "binomial", "hits", {"sites": 10}),
    "Poisson": ("y ~ x + z + habitat", "poisson", "count", {}),
    "Poisson, 10 sites": (MIXED, "poisson", "count", {"sites": 10}),
    "Negative binomial": ("y ~ x", "negative_binomial", "clumped", {}),
    "Gamma": ("y ~ x", "gamma", "mass", {}),
    "Beta": ("y ~ x", "beta", "cover", {}),
}
# The same, and the row that should fail.
WRONG = {
    "Poisson for negative binomial, θ = 2": ("y ~ x", "poisson", "clumped", {}, "dispersion"),
    "The same with 10 sites": (MIXED, "poisson", "clumped", {"sites": 10}, "dispersion"),
    "Binomial for beta-binomial, precision 10": (HITS, "binomial", "clumped_hits", {}, "dispersion"),
    "Poisson with 30% extra zeros": ("y ~ x", "poisson", "inflated", {}, "zeros"),
    "Gaussian for Student t, 3 df": ("y ~ x", "gaussian", "heavy", {}, "residuals"),
    "Gaussian for gamma": ("y ~ x", "gaussian", "mass", {}, "residuals vs fitted"),
    "Gaussian without 0.3 x²": ("y ~ x", "gaussian", "normal", {"curve": 0.3}, "residuals vs x"),
    "Poisson without −0.3 x²": ("y ~ x", "poisson", "count", {"curve": -0.3}, "residuals vs x"),
    "Bernoulli without −0.8 x²": ("y ~ x", "bernoulli", "present", {"curve": -0.8}, "residuals vs x"),
    "Gaussian with AR(1) errors, 0.5": ("y ~ x", "gaussian", "serial", {}, "autocorrelation"),
    "Gaussian with a spatial wave": ("y ~ x", "gaussian", "normal", {"wave": 0.8}, "spatial autocorrelation"),
}


def survey(rng, law, rows=100, sites=0, curve=0.0, wave=0.0):
    """The predictor is 0.8 + 0.5 x, and site effects have sd 0.6."""
    x, z = rng.normal(size=(2, rows))
    east, north = rng.random((2, rows))
    site = np.arange(rows) * max(sites, 1) // rows
    eta = 0.8 + 0.5 * x + curve * x**2 + wave * np.sin(6 * east) * np.cos(6 * north)
    eta += rng.normal(0, 0.6, sites)[site] if sites else 0
    mean, chance, lags = np.exp(eta), special.expit(eta), np.arange(rows)
    laws = {
        "normal": lambda: rng.normal(eta, 0.7),
        "heavy": lambda: eta + 0.7 * rng.standard_t(3, rows),
        "serial": lambda: rng.multivariate_normal(eta, 0.49 * 0.5 ** abs(lags - lags[:, None])),
        "present": lambda: rng.binomial(1, chance),
        "hits": lambda: rng.binomial(12, chance),
        "clumped_hits": lambda: rng.binomial(12, rng.beta(10 * chance, 10 * (1 - chance))),
        "count": lambda: rng.poisson(mean),
        "clumped": lambda: rng.poisson(rng.gamma(2, mean / 2)),
        "inflated": lambda: rng.poisson(mean) * rng.binomial(1, 0.7, rows),
        "mass": lambda: rng.gamma(5, mean / 5),
        "cover": lambda: rng.beta(8 * chance, 8 * (1 - chance)),
    }
    columns = {"x": x, "z": z, "east": east, "north": north, "site": site, "y": laws[law]()}
    return pd.DataFrame(columns).assign(habitat=rng.choice(["bog", "fen", "wood"], rows))


def flags(formula, family, law, design, count):
    """For each data set, whether each row failed, and whether any test of misfit did."""
    found = []
    for rng in np.random.default_rng(1).spawn(count):
        data = survey(rng, law, **design)
        fit = be.GLMM(formula, data, family).sample(rng, progress=False)
        table = fit.check(time=data.index, coordinates=data[["east", "north"]], seed=rng)
        failed = ~table["passed"]
        found.append({**failed, "misfit": failed[table["p_value"].notna()].any(), "any": failed.any()})
    return pd.DataFrame(found).astype(float).mean()


def main(count=200, only=""):
    warnings.simplefilter("ignore", be.ConvergenceWarning)
    print(
        "| Right model | Misfit | Influence | Prior sensitivity | Information | Any row |",
        "|---" * 6 + "|",
        sep="\n",
    )
    for name, case in RIGHT.items():
        if only in name:
            rates = flags(*case, int(count))[
                ["misfit", "influence", "prior sensitivity", "information", "any"]
            ]
            print(f"| {name} |", *(f"{rate:.1%} |" for rate in rates), flush=True)
    print("\n| Wrong model | Row | That row | Any misfit |", "|---" * 4 + "|", sep="\n")
    for name, (*case, row) in WRONG.items():
        if only in name:
            rates = flags(*case, int(count))
            print(f"| {name} | `{row}` | {rates[row]:.0%} | {rates['misfit']:.0%} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
