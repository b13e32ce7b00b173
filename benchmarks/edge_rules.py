"""Recall and false edges of each rule, on simulated networks the size of the Sysdimet trial.

106 subjects with four visits, 22 predictors correlated 0.3, and five targets. Each target has an sd of about
one, two typical effects of 0.3, one of 0.3 with a personal sd of 0.3, and one personal sd of 0.3 alone.

    uv run benchmarks/edge_rules.py [networks]
"""

import sys

import numpy as np
import pandas as pd

import bayeseco as be

SUBJECTS, VISITS, PREDICTORS, TARGETS, STRONG = 106, 4, 22, 5, 0.3


def simulate(seed, subjects=SUBJECTS, targets=TARGETS):
    rng = np.random.default_rng(seed)
    subject = np.repeat(np.arange(subjects), VISITS)
    x = 0.7**0.5 * rng.normal(size=(len(subject), PREDICTORS)) + 0.3**0.5 * rng.normal(size=(len(subject), 1))
    table, edges = pd.DataFrame(x).add_prefix("x"), set()
    predictors = list(table)
    for target in range(targets):
        acting = rng.choice(PREDICTORS, 4, replace=False)
        typical = STRONG * rng.choice([-1, 1], 4) * [1, 1, 1, 0]
        slopes = rng.normal(typical, [0, 0, STRONG, STRONG], (subjects, 4))
        mean = rng.normal(0, 0.55, subjects)[subject] + np.vecdot(x[:, acting], slopes[subject])
        table[f"y{target}"] = rng.normal(mean, 0.5)
        edges |= {(f"x{column}", f"y{target}") for column in acting}
    return be.MixedEffectsNetwork(
        table.assign(id=subject), predictors, table.columns[PREDICTORS:], "id"
    ), edges


if __name__ == "__main__":
    counts = []
    for seed in range(int(sys.argv[1]) if sys.argv[1:] else 6):
        network, true = simulate(seed)
        fit = network.sample(seed)
        for rule in ("credible", "projection", "published"):
            kept = set(fit.select(rule).graph().edges)
            counts.append({"rule": rule, "true": len(true), "kept": len(kept), "found": len(kept & true)})
    total = pd.DataFrame(counts).groupby("rule").sum()
    print(total.assign(recall=total["found"] / total["true"], false=1 - total["found"] / total["kept"]))
