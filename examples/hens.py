"""Does one breed of hen lay more eggs than another? Nine hens, and what was known beforehand."""

from pathlib import Path

import bayeseco as be

Path("figures").mkdir(exist_ok=True)
hens = be.datasets.load("hens")
print(hens.groupby("breed")["eggs"].agg(["count", "mean", "std"]).round(1))

print("\n1. Turn a plausible range into a prior.\n")
print(f"Breed N should average 190 to 210 eggs, which is {be.Normal.from_interval(190, 210)}.")
print("Round that to Normal(200, 5). Breed K should average ten more.\n")
priors = {"breed[K]": be.Normal(210, 5), "breed[N]": be.Normal(200, 5), "sigma": be.HalfStudentT(3, 3)}
# Without an intercept each breed has a mean of its own, and so a prior of its own.
fit = be.GLMM("eggs ~ breed - 1", hens, priors=priors).sample(seed=1, draws=10_000)
print(fit)

print("\n2. The two intervals overlap, but the question is about the difference.\n")
fit = fit.derive("K - N", lambda p: p["breed[K]"] - p["breed[N]"])
print(fit.summary().loc[["K - N"], :"upper"].round(2))
print(f"\nPr(K > N) = {fit.probability('breed[K]', above='breed[N]'):.3f}")
print(f"Pr(K > N by over 10 eggs) = {fit.probability('K - N', above=10):.3f}")
print("K very probably lays more, and almost surely by less than 5%.")

print("\n3. With nine hens the priors matter, so see what the defaults give.\n")
default = be.GLMM("eggs ~ breed - 1", hens).sample(seed=1, draws=10_000)
print(default.summary().loc[:, :"upper"].round(2))
print(f"\nPr(K > N) = {default.probability('breed[K]', above='breed[N]'):.3f}")

both = {"priors from ranges": fit, "default priors": default}
be.plots.trace(fit.thin(4000)).savefig("figures/hens_trace.png", dpi=150)
be.plots.density(fit).savefig("figures/hens_density.png", dpi=150)
be.plots.forest(both, "breed", reference=None).figure.savefig("figures/hens_forest.png", dpi=150)
be.plots.effect(fit, "breed").figure.savefig("figures/hens_breeds.png", dpi=150)
