"""What does a positive test mean? Bayes' rule for a test with sensitivity 0.9 and specificity 0.95."""

from pathlib import Path

import numpy as np
import pandas as pd

import bayeseco as be
from bayeseco.plots import style

SENSITIVITY, SPECIFICITY = 0.9, 0.95
positive_test = {"infected": SENSITIVITY, "healthy": 1 - SPECIFICITY}

print("One animal in 1,000 is infected, and this one tests positive:")
first = be.conjugate.bayes_rule({"infected": 0.001, "healthy": 0.999}, positive_test)
print(first.round(4))
print("It is still almost surely healthy: false positives far outnumber true ones.")

print("\nThat posterior is the prior for a second, independent test, also positive:")
print(be.conjugate.bayes_rule(first["posterior"], positive_test).round(4))


def chance_of_infection(prevalences):
    return pd.DataFrame(
        {
            result: [be.conjugate.screening(each, SENSITIVITY, SPECIFICITY, positive) for each in prevalences]
            for result, positive in {"after a positive test": True, "after a negative test": False}.items()
        },
        index=pd.Index(prevalences, name="prevalence"),
    )


print("\nThe same result means more where the infection is common:")
print(chance_of_infection([0.001, 0.01, 0.1, 0.5]).round(4))

ax = style.axes(None)
chance_of_infection(np.geomspace(0.0005, 0.99, 80)).plot(
    ax=ax, logx=True, color=style.COLOURS, ylabel="probability of infection"
)
Path("figures").mkdir(exist_ok=True)
ax.figure.savefig("figures/screening.png", dpi=150)
