"""Maximum likelihood by hand: a proportion, a normal sample, and a test between two models."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import bayeseco as be

Path("figures").mkdir(exist_ok=True)

print("Three successes in ten trials.")
share = be.likelihood.maximize(
    lambda p: 3 * np.log(p) + 7 * np.log(1 - p), {"p": 0.5}, bounds={"p": (0, 1)}, n=10
)
print(share)
print("The curve is lopsided, so the profile interval is the better one:")
print(share.summary(method="profile").round(3))

fig, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
be.plots.likelihood_curve(share, log=False, ax=left)
be.plots.likelihood_curve(share, ax=right)
fig.savefig("figures/likelihood_curve.png", dpi=150)

print("\nSimulated heights of 60 plants, in cm: mean 50 in the shade and 56 in the sun, sd 8.")
sun = np.repeat([0, 1], 30)
height = np.random.default_rng(1).normal(50 + 6 * sun, 8)


def log_likelihood(mean, sd, sun_effect=0):
    return be.Normal(mean, sd).log_density(height - sun_effect * sun).sum()


bounds = {"sd": (0, None)}
pooled = be.likelihood.maximize(log_likelihood, {"mean": 0, "sd": 1}, bounds, n=height.size)
print(pooled)
print(f"These are the sample's mean, {height.mean():.3f}, and its sd with divisor n, {height.std():.3f}.")
be.plots.likelihood_surface(pooled).figure.savefig("figures/likelihood_surface.png", dpi=150)

print("\nDoes sunlight matter?")
apart = be.likelihood.maximize(log_likelihood, {"mean": 0, "sd": 1, "sun_effect": 0}, bounds, n=height.size)
print(apart)
print(be.likelihood.ratio_test(pooled, apart))
