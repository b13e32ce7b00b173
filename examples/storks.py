"""Does the weather decide how well white storks breed? 23 years of counts from Baden-Württemberg."""

from pathlib import Path

import numpy as np

import bayeseco as be

Path("figures").mkdir(exist_ok=True)
storks = be.datasets.load("storks")
print(storks.head(3))
print("\nThe first run on a machine compiles each kind of model. Later runs reuse that work.")


def fitted(terms, family="binomial"):
    """With the very wide priors of a JAGS tutorial. Leave out priors= and draws= for the defaults."""
    formula = f"cbind(nbchicks, nbpairs - nbchicks) ~ {' + '.join(terms) or '1'}"
    priors = {name: be.Normal(0, 1000**0.5) for name in ["Intercept", *terms]}
    return be.GLMM(formula, storks, family=family, priors=priors).sample(seed=1, draws=10_000)


print("\n1. Breeding success against temperature and rainfall.\n")
temp, rain = "scale(temp)", "scale(rain)"
terms = {"both": [temp, rain], "temp": [temp], "rain": [rain], "null": []}
fits = {name: fitted(each) for name, each in terms.items()}
both = fits["both"]
print(both)
print(f"\nPr(rain effect < 0) = {both.probability(rain, below=0):.3f}")
print(f"Pr(temperature effect < 0) = {both.probability(temp, below=0):.3f}")

print("\n2. Any function of the parameters has a posterior too.\n")
derived = both.derive("rain^2 + cos(temp)", lambda p: p[rain] ** 2 + np.cos(p[temp]))
derived = derived.derive("odds ratio for 1 sd of rain", lambda p: np.exp(p[rain]))
print(derived.summary().iloc[-2:, :4].round(3))

print("\n3. Which predictors earn their place? Lower WAIC is better.\n")
print(be.compare(fits).round(2).to_string())
print("\nRain alone comes first, but its lead over no predictor at all is well within its standard error.")

print("\n4. Could this model have produced these data?\n")
print(both.check())
print("\nThe years differ far more than a binomial allows, so the intervals above are too narrow.")

print("\n5. The beta-binomial lets each year have a success rate of its own.\n")
wider = fitted(terms["both"], "beta_binomial")
families = {"binomial": both, "beta-binomial": wider}
print(wider.summary().iloc[:, :4].round(3), be.compare(families).round(2).to_string(), sep="\n\n")
print(f"\nPr(rain effect < 0) falls to {wider.probability(rain, below=0):.2f}.")
print("This model predicts much better, and in it the harm of rain is likely but not established.")

be.plots.trace(both.thin(4000)).savefig("figures/storks_trace.png", dpi=150)
be.plots.density(families, [temp, rain]).savefig("figures/storks_density.png", dpi=150)
be.plots.forest(families, [temp, rain]).figure.savefig("figures/storks_forest.png", dpi=150)
be.plots.effect(wider, "rain").figure.savefig("figures/storks_rain.png", dpi=150)
print("\nThe figures are in figures/.")
