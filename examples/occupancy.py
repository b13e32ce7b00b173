"""Which ponds hold newts, when a night's search can miss them? The data are simulated."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import bayeseco as be

SEED = 1
Path("figures").mkdir(exist_ok=True)
print("These data are simulated: newts favour wooded ponds, where weeds also make them hard to find.\n")
rng = np.random.default_rng(1)
names = pd.Index([f"pond {number}" for number in range(1, 201)], name="site")
ponds = pd.DataFrame({"woodland": rng.uniform(0, 100, 200).round()}, names)
warmth = pd.DataFrame(rng.normal(10, 3, (200, 4)).round(1), names, ["night1", "night2", "night3", "night4"])
occupied = rng.random(200) < expit(-1.2 + 0.03 * ponds["woodland"].to_numpy())
chance = expit(-2 + 0.25 * warmth).mul(1 - ponds["woodland"] / 150, axis=0)
seen = (chance.gt(rng.random((200, 4))) & occupied[:, None]).astype(int).mask(rng.random((200, 4)) < 0.1)
print(seen.head(), "\n\nAn empty cell is a night on which the pond was not searched.")

print("\n1. Which covariates matter, and to which process? Lower is better.\n")
formulas = {
    "constant": ("~ 1", "~ 1"),
    "woodland for occupancy": ("~ scale(woodland)", "~ scale(warmth)"),
    "woodland for both": ("~ scale(woodland)", "~ scale(warmth) + scale(woodland)"),
}
fits = {
    name: be.Occupancy(seen, *pair, sites=ponds, visits={"warmth": warmth}).sample(seed=SEED)
    for name, pair in formulas.items()
}
print(be.compare(fits, "loo").round(2).to_string())
fit = fits["woodland for both"]
print(f"\n{fit}\n\n{fit.check()[['passed', 'finding']].to_string()}")

print("\n2. How many ponds hold newts?\n")
found = seen.max(axis=1) == 1
chances = fit.predict_draws(kind="occupied")
lower, middle, upper = np.quantile((rng.random(chances.shape) < chances).sum(axis=-1), [0.025, 0.5, 0.975])
print(f"Found in {found.sum()}; estimated {middle:.0f} ({lower:.0f} to {upper:.0f}); truly {occupied.sum()}.")

print("\n3. Of the ponds where none was found, these most deserve another look.\n")
print(ponds.join(fit.predict(kind="occupied"))[~found].nlargest(5, "mean").round(2))

print("\n4. How many nights give a 95% chance of finding newts that are there, at 50% woodland?\n")
nights = pd.DataFrame({"warmth": [6, 10, 14], "woodland": 50})
nights["detection"] = fit.predict(nights, "detection")["mean"]
print(nights.assign(nights=np.ceil(np.log(0.05) / np.log1p(-nights["detection"]))).round(2))

be.plots.effect(fit, "woodland").figure.savefig("figures/occupancy_woodland.png", dpi=150)
be.plots.effect(fit, "warmth", kind="detection").figure.savefig("figures/occupancy_detection.png", dpi=150)
print("\nThe figures are in figures/.")
