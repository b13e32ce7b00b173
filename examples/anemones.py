"""At what temperature are sea anemones most abundant? Simulated counts on 10 transects of 20 segments."""

from pathlib import Path

import pandas as pd

import bayeseco as be

Path("figures").mkdir(exist_ok=True)
anemones = be.datasets.load("anemones")
print("These data are simulated, with a true optimum of 20 degrees.\n")
print(anemones.head(3))

linear, square = "scale(temperature)", "I(scale(temperature)^2)"
# The very wide priors of a JAGS tutorial. Leave them out for the defaults.
wide = {"Intercept": be.Normal(0, 1000**0.5), "coefficients": be.Normal(0, 1000**0.5)}
grouped = {**wide, "sd": be.Uniform(0, 100)}
models = {
    "quadratic": be.GLMM(
        f"anemones ~ {linear} + {square} + (1 | transect)", anemones, family="poisson", priors=grouped
    ),
    "linear": be.GLMM(f"anemones ~ {linear} + (1 | transect)", anemones, family="poisson", priors=grouped),
    "no transects": be.GLMM(f"anemones ~ {linear} + {square}", anemones, family="poisson", priors=wide),
}

print("\n1. Poisson counts, with a hump in temperature and an intercept for each transect.\n")
fits = {name: model.sample(seed=1) for name, model in models.items()}
fit = fits["quadratic"]
print(fit, be.compare(fits).round(1).to_string(), sep="\n\n")

print("\n2. The top of the hump, back in degrees, has a posterior of its own.\n")
mean, sd = anemones["temperature"].agg(["mean", "std"])
fit = fit.derive("optimum", lambda p: mean - sd * p[linear] / (2 * p[square]))
print(fit.summary().loc[["optimum"], :"upper"].round(2))

print("\n3. Counts at 20 degrees: on a typical transect, and in one segment of a transect not yet visited.\n")
new = {"temperature": [20]}
predictions = [fit.predict(new, groups="none"), fit.predict(new, "observation", groups="new")]
print(pd.concat(predictions).set_axis(["typical mean", "a new count"]).round(1))

print("\n4. The same models by maximum likelihood, as lme4's glmer fits them.\n")
estimates = {name: model.mle() for name, model in models.items()}
print(estimates["quadratic"], be.compare(estimates).round(2).to_string(), sep="\n\n")
print("\nThe coefficients agree. The sd is lower, as is usual for maximum likelihood with few groups.")

be.plots.trace(fits["quadratic"]).savefig("figures/anemones_trace.png", dpi=150)
be.plots.density(fit).savefig("figures/anemones_density.png", dpi=150)
be.plots.forest(fit, "Intercept|transect").figure.savefig("figures/anemones_forest.png", dpi=150)
be.plots.effect(fit, "temperature").figure.savefig("figures/anemones_temperature.png", dpi=150)
be.plots.group_lines(fits, "temperature", "transect").savefig("figures/anemones_transects.png", dpi=150)
be.plots.shrinkage(fit).figure.savefig("figures/anemones_shrinkage.png", dpi=150)
