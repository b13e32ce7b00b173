"""Simulated surveys, written apart from the models, and the script that gave unmarked's answers for them.

`python tests/survey_cases.py RSCRIPT` prints the figures that the tests quote, from unmarked 1.5.1.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

STATE, DETECTION = "~ forest + habitat", "~ wind + forest"
UNMARKED = """
suppressMessages(library(unmarked))
read <- function(name) read.csv(paste0(name, ".csv"), row.names = 1, stringsAsFactors = TRUE)
tables <- function(name) list(y = as.matrix(read(name)), siteCovs = read("sites"),
                              obsCovs = list(wind = as.matrix(read("wind"))))
formula <- ~ wind + forest ~ forest + habitat
exact <- list(reltol = 1e-13, maxit = 1000)
show <- function(fit) cat(sprintf("%.4f", c(-fit@negLogLike, coef(fit))), "\\n  se", sprintf("%.4f", SE(fit)),
                          "\\n  sites", sprintf("%.4f", bup(ranef(fit))[1:4]), "\\n")
show(occu(formula, do.call(unmarkedFrameOccu, tables("occupancy")), control = exact))
for (name in c("P", "NB"))
  show(pcount(formula, do.call(unmarkedFramePCount, tables(name)), K = 300, mixture = name, control = exact))
"""


def survey(kind, n_sites=150, n_visits=4, seed=1):
    """Observations, sites and wind, from the coefficients in `truth`."""
    rng = np.random.RandomState(seed)  # NumPy promises that this stream will never change.
    index = pd.Index([f"s{number}" for number in range(n_sites)], name="site")
    forest, wet = rng.normal(size=n_sites), rng.uniform(size=n_sites) < 0.4
    wind = rng.normal(size=(n_sites, n_visits))
    missed = rng.uniform(size=wind.shape) < 0.15
    missed[missed.all(axis=1), 0] = False
    eta = 0.5 + 0.7 * forest - 0.6 * wet
    if kind == "occupancy":
        state = rng.binomial(1, expit(eta))
    else:
        state = rng.poisson(
            np.exp(eta) * (rng.gamma(2, 1 / 2, n_sites) if kind == "negative_binomial" else 1)
        )
    y = rng.binomial(state[:, None], expit(-0.5 * wind + 0.3 * forest[:, None]))
    columns = [f"y{visit + 1}" for visit in range(n_visits)]
    return (
        pd.DataFrame(np.where(missed, np.nan, y), index, columns),
        pd.DataFrame({"forest": forest, "habitat": np.where(wet, "wet", "dry")}, index),
        pd.DataFrame(np.where(missed, np.nan, wind), index, columns),
    )


def truth(state):
    names = [f"{state}.{name}" for name in ("Intercept", "forest", "habitat[wet]")]
    names += [f"detection.{name}" for name in ("Intercept", "wind", "forest")]
    return pd.Series([0.5, 0.7, -0.6, 0, -0.5, 0.3], names)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name, kind in {"occupancy": "occupancy", "P": "poisson", "NB": "negative_binomial"}.items():
            for file, table in zip((name, "sites", "wind"), survey(kind), strict=True):
                table.to_csv(Path(folder) / f"{file}.csv")
        subprocess.run([sys.argv[1], "-"], input=UNMARKED, text=True, cwd=folder, check=True)
