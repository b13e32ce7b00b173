"""Do heavier plants set more seed, and alike in all species? Pooling, varying slopes and a species' trait.

By default the data are simulated. With --published they are measurements of Mediterranean plants.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import bayeseco as be


def simulated_plants(species=24):
    """Species differ in size, in seed number and in how fast that rises. Some have very few plants."""
    rng = np.random.default_rng(1)
    index = np.repeat(np.arange(species), rng.choice([2, 3, 5, 12, 20, 30], species))
    size = rng.lognormal(1.5, 0.4, species)
    intercept, slope = rng.multivariate_normal([5.3, 0.8], [[1.0, 0.25], [0.25, 0.25]], species).T
    biomass = size[index] * rng.gamma(4, 1 / 4, len(index))
    log_seeds = rng.normal(intercept[index] + slope[index] * (biomass - biomass.mean()) / biomass.std(), 0.7)
    return pd.DataFrame(
        {"Sp": [f"SP{n + 1:02}" for n in index], "NGrTotest": np.exp(log_seeds), "Vm": biomass}
    )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--published", action="store_true", help="use the real measurements")
if parser.parse_args().published:
    plants = be.datasets.load("plants")
else:
    print("These data are simulated. Use --published for the real ones.\n")
    plants = simulated_plants()
Path("figures").mkdir(exist_ok=True)
plants = plants.rename(columns={"Sp": "species", "NGrTotest": "seeds", "Vm": "biomass"})
plants["species_biomass"] = plants.groupby("species")["biomass"].transform("mean")
print(f"{len(plants)} plants of {plants['species'].nunique()} species.")


def model(terms):
    """With the very wide priors of a JAGS tutorial. Leave them out for the defaults."""
    wide, flat = be.Normal(0, 1000**0.5), be.Uniform(0, 100)
    priors = {"coefficients": wide, "sigma": flat}
    if not terms.startswith("0"):
        priors["Intercept"] = wide
    if "|" in terms:
        priors["sd"] = flat
    return be.GLMM(f"log(seeds) ~ scale(biomass) + {terms}", plants, priors=priors)


print("\n1. One intercept for all species, one for each, or one for each from a common distribution?\n")
terms = {"complete pooling": "1", "no pooling": "0 + species", "partial pooling": "(1 | species)"}
pooling = {name: model(each).sample(seed=1) for name, each in terms.items()}
partial = pooling["partial pooling"]
print(partial, be.compare(pooling).round(1).to_string(), sep="\n\n")
print("\nSpecies matter. Only partial pooling also says how much they vary, and predicts for a new one.")
be.plots.group_lines(pooling, "biomass", "species", share=False).savefig(
    "figures/plants_pooling.png", dpi=150
)
be.plots.shrinkage(partial).figure.savefig("figures/plants_shrinkage.png", dpi=150)

print("\n2. Let the slope vary too, independently of the intercept or correlated with it.\n")
varying = {
    "intercepts": model("(1 | species)"),
    "independent slopes": model("(scale(biomass) || species)"),
    "correlated slopes": model("(scale(biomass) | species)"),
}
fits = {name: each.sample(seed=1) for name, each in varying.items()}
for name in ("independent slopes", "correlated slopes"):
    print(name, fits[name].summary().round(2).to_string(index_names=False), "", sep="\n")
print(be.compare(fits).round(1).to_string())
slopes = fits["correlated slopes"]
be.plots.trace(slopes).savefig("figures/plants_trace.png", dpi=150)
be.plots.density(slopes).savefig("figures/plants_density.png", dpi=150)
be.plots.forest(fits).figure.savefig("figures/plants_forest.png", dpi=150)
be.plots.effect(slopes, "biomass", by="species").figure.savefig("figures/plants_slopes.png", dpi=150)

print("\n3. A predictor for whole species: at equal biomass, do plants of larger species set more seed?\n")
trait = model("scale(species_biomass) + (1 | species)").sample(seed=1)
print(trait.summary().loc[:, :"upper"].round(2))
print(f"\nPr(they do) = {trait.probability('scale(species_biomass)', above=0):.2f}")
print("The interval is wide because the evidence is one value for each species, not for each plant.")

print("\n4. The same models by maximum likelihood, as lme4 fits them with REML=FALSE.\n")
estimates = {name: each.mle() for name, each in varying.items()}
print(estimates["correlated slopes"], be.compare(estimates).round(2).to_string(), sep="\n\n")
sides = {
    "maximum likelihood": estimates["intercepts"].summary()["estimate"],
    "posterior mean": partial.summary()["mean"],
}
print("\nWith varying intercepts alone, the two approaches differ mainly in the sd between species:\n")
print(pd.DataFrame(sides).round(3))
