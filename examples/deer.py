"""Winter survival of radio-tagged deer: one posterior by three methods, four priors, and a control group."""

from math import log
from pathlib import Path

import pandas as pd

import bayeseco as be

Path("figures").mkdir(exist_ok=True)
deer = be.datasets.load("deer").set_index("group")
print(deer)
survived, total = deer.loc["tagged"]
tagged = {"successes": survived, "trials": total}
flat = be.Beta(1, 1)


def log_likelihood(survival):
    return survived * log(survival) + (total - survived) * log(1 - survival)


exact = flat.update(**tagged)
integrated = be.conjugate.integrate(log_likelihood, {"survival": flat})
# Under a flat prior the log posterior is the log-likelihood.
sampled = be.metropolis.sample(
    log_likelihood, {"survival": 0.5}, bounds={"survival": (0, 1)}, draws=10_000, seed=1
)

print(f"\nWith a flat prior the posterior is {exact}. Three ways to reach it:")
columns = ["mean", "sd", "lower", "upper"]
methods = {
    "conjugate": [exact.mean, exact.sd, *exact.interval()],
    "integration": integrated.summary().loc["survival", columns].tolist(),
    "Metropolis": sampled.summary().loc["survival", columns].tolist(),
}
print(pd.DataFrame(methods, index=columns).T.round(3))
be.plots.prior_posterior(flat, "survival", **tagged).figure.savefig("figures/deer_posterior.png", dpi=150)
be.plots.trace(sampled).savefig("figures/deer_trace.png", dpi=150)

print(
    "\nHow much does the prior matter? Only one that is both strong and far from the data moves the answer:"
)
priors = [flat, be.Beta(0.5, 0.5), be.Beta(2, 2), be.Beta(20, 1)]
print(be.conjugate.sensitivity(priors, **tagged).round(3))
be.plots.sensitivity(priors, "survival", **tagged).figure.savefig("figures/deer_sensitivity.png", dpi=150)

control = flat.update(successes=deer.loc["control", "survived"], trials=deer.loc["control", "total"])
print(f"\nThe control group's posterior is {control}.")
print(
    f"Pr(tagged deer survive better than controls) = {be.conjugate.probability_greater(exact, control):.3f}"
)
print(f"Pr(they survive worse by over 0.1) = {be.conjugate.probability_greater(control, exact, by=0.1):.3f}")
print("There is no sign of a difference, but groups this small cannot rule out a sizeable one.")

lower, upper = be.conjugate.predictive(exact, trials=30).interval()
print(f"\nOf 30 more tagged deer in such a winter, expect {lower} to {upper} to survive (95%).")
