"""metropolis.sample beside emcee, on the same Python function in 1 and 10 dimensions.

The figure is the least bulk ESS divided by the time of the whole call, warm-up included and imports excluded.
emcee runs its default move with 32 walkers, which start in the target distribution and count as chains.

    uv run benchmarks/metropolis.py [--seeds 3] [--no-times]
"""

import argparse
import time

import emcee
import numpy as np
import pandas as pd

from bayeseco import metropolis
from bayeseco.diagnostics import diagnose

WALKERS = 32
EMCEE_STEPS = {1: 2000, 10: 8000}  # About 50 autocorrelation times, as its manual asks.


class Gaussian:
    """A normal density whose neighbouring parameters have correlation 0.9, and that counts its calls."""

    def __init__(self, dimensions):
        places = np.arange(dimensions)
        self.covariance = 0.9 ** abs(places[:, None] - places)
        self.precision = np.linalg.inv(self.covariance)
        self.calls = 0

    def log_density(self, x):
        self.calls += 1
        return -0.5 * (x @ self.precision @ x)


def run_bayeseco(target, dimensions, seed):
    return metropolis.sample(target.log_density, {"x": np.ones(dimensions)}, seed=seed, progress=False).values


def run_emcee(target, dimensions, seed):
    rng, steps = np.random.RandomState(seed), EMCEE_STEPS[dimensions]
    start = rng.multivariate_normal(np.zeros(dimensions), target.covariance, WALKERS)
    sampler = emcee.EnsembleSampler(WALKERS, dimensions, target.log_density)
    sampler.run_mcmc(emcee.State(start, random_state=rng.get_state()), steps)
    return sampler.get_chain().T


def measure(run, dimensions, seed):
    target = Gaussian(dimensions)
    began = time.perf_counter()
    draws = run(target, dimensions, seed)
    seconds = time.perf_counter() - began
    ess = diagnose(draws).ess_bulk.min()
    return {"ESS": ess, "ESS per 1000 calls": 1000 * ess / target.calls, "ESS/s": ess / seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3, help="runs to take the median of")
    parser.add_argument("--no-times", action="store_true", help="leave out ESS/s, on a busy machine")
    options = parser.parse_args()
    for dimensions in EMCEE_STEPS:
        runs = {
            name: pd.DataFrame(measure(run, dimensions, seed) for seed in range(options.seeds)).median()
            for name, run in {"bayeseco": run_bayeseco, "emcee": run_emcee}.items()
        }
        table = pd.DataFrame(runs).drop(["ESS/s"] if options.no_times else [])
        table["ratio"] = table["bayeseco"] / table["emcee"]
        print(f"\nDimensions: {dimensions}\n{table.round(1)}")


if __name__ == "__main__":
    main()
