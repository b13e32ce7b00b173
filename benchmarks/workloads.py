"""The mixed models that are timed. All but the storks and the plants are simulated."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

import bayeseco as be


@dataclass(frozen=True)
class Workload:
    formula: str
    family: str
    data: Callable[[], pd.DataFrame]
    zero_inflation: str | None = None
    centred: bool = True  # How a skilled user of a hand-written sampler would write the group effects.

    def model(self, data):
        return be.GLMM(self.formula, data, self.family, zero_inflation=self.zero_inflation)


def simulate(family, rows, groups, others=1, correlation=0.0, inflated=False, seed=1):
    """Groups ``g`` lie within ``top`` and are crossed with ``h``. With one level, these have no effect."""
    rng = np.random.default_rng(seed)
    g, h = rng.permutation(rows) % groups, rng.integers(others, size=rows)
    x = np.sqrt(1 - correlation) * rng.normal(size=(rows, 4)) + np.sqrt(correlation) * rng.normal(
        size=(rows, 1)
    )
    eta = 0.5 + x[:, :2] @ [0.3, -0.2] + rng.normal(0, 0.5, groups)[g] * (groups > 1)
    eta += (others > 1) * (rng.normal(0, 0.3, others)[h] + rng.normal(0, 0.3, others)[g % others])
    mean, chance = np.exp(eta), special.expit(eta)
    y = {
        "gaussian": lambda: rng.normal(eta),
        "student": lambda: eta + rng.standard_t(4, rows),
        "bernoulli": lambda: rng.binomial(1, chance),
        "beta_binomial": lambda: rng.binomial(20, rng.beta(8 * chance, 8 * (1 - chance))),
        "poisson": lambda: rng.poisson(mean) * rng.binomial(1, 0.7 if inflated else 1, rows),
        "negative_binomial": lambda: rng.poisson(rng.gamma(2, mean / 2)),
        "gamma": lambda: rng.gamma(4, mean / 4),
        "beta": lambda: rng.beta(8 * chance, 8 * (1 - chance)),
    }[family]()
    columns = {f"x{number + 1}": column for number, column in enumerate(x.T)}
    return pd.DataFrame({"y": y, "n": 20, **columns, "g": g, "h": h, "top": g % others})


def storks():
    table = be.datasets.load("storks").rename(columns={"nbchicks": "y", "nbpairs": "n"})
    return table.assign(x1=standard(table["temp"]), x2=standard(table["rain"]))


def plants():
    table = be.datasets.load("plants")
    return pd.DataFrame({"y": np.log(table["NGrTotest"]), "x1": standard(table["Vm"]), "g": table["Sp"]})


def standard(column):
    return (column - column.mean()) / column.std()


def simulated(terms, family, *sizes, centred=True, inflated=False, **options):
    response = "cbind(y, n - y)" if family == "beta_binomial" else "y"
    return Workload(
        f"{response} ~ x1 + x2 + {terms}",
        family,
        lambda: simulate(family, *sizes, inflated=inflated, **options),
        "~ 1" if inflated else None,
        centred,
    )


WORKLOADS = {
    "storks": Workload("cbind(y, n - y) ~ x1 + x2", "binomial", storks),
    "plants": Workload("y ~ x1 + (1 | g) + (0 + x1 | g)", "gaussian", plants),
    "poisson": simulated("(1 | g)", "poisson", 20_000, 400),
    "tiny-groups": simulated("(1 | g)", "bernoulli", 3000, 1000, centred=False),
    "huge-groups": simulated("(1 | g)", "gamma", 5000, 5),
    "crossed": simulated("(1 | g) + (1 | h)", "negative_binomial", 3000, 100, 20),
    "nested": simulated("(1 | top) + (1 | g)", "gaussian", 5000, 250, 20),
    "correlated": simulated("x3 + x4", "bernoulli", 5000, 1, correlation=0.99),
    "student": simulated("(1 | g)", "student", 2000, 50),
    "beta": simulated("(1 | g)", "beta", 2000, 50),
    "beta-binomial": simulated("(1 | g)", "beta_binomial", 2000, 50),
    "zero-inflated": simulated("(1 | g)", "poisson", 2000, 50, inflated=True),
}
