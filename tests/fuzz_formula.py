"""Random formulas on an awkward table: only our own errors may come out, and no warning.

A long run by hand: python tests/fuzz_formula.py 200000
"""

import random
import sys
import warnings

import numpy as np
import pandas as pd

from bayeseco import BayesecoError
from bayeseco.formula import build_design, parse
from bayeseco.formula.functions import SIGNATURES

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "x": RNG.normal(size=24),
        "z": RNG.gamma(2, size=24),
        "k": pd.array(RNG.integers(3, size=24), dtype="Int64"),
        "f": RNG.choice(list("abc"), 24),
        "g": pd.Categorical(RNG.choice([1, 2], 24), [2, 1, 3]),
        "wet": RNG.random(24) < 0.5,
        "day": pd.to_datetime(RNG.integers(4, size=24), unit="D"),
        "gap": pd.to_timedelta(RNG.integers(4, size=24), unit="h"),
        "huge": RNG.normal(size=24) * 4e307,
        "tiny": RNG.normal(size=24) * 1e-310,
        "one": 1,
        "mixed": [1, "1", 2.5, "n.d.", True, pd.Timestamp(0)] * 4,
        "lists": [[1], [2]] * 12,
    }
)
ATOMS = [
    *DATA,
    *"xzkfg" * 5,
    "0",
    "1",
    "1",
    "2",
    "0.5",
    "1e999",
    "Inf",
    "pi",
    "TRUE",
    "FALSE",
    "'a'",
    "`x`",
    ".",
]
MARKS = [*"+++++**::/-^|&<>", "**", "%in%", "||", "==", "!="]
KEYWORDS = [""] * 12 + ["raw=", "ref=", "base=", "center=", "scale=", "right=", "levels=", "labels=", "x="]
SCRAPS = [*"()~,=`'\"\\[]{};$@#%.\n\0é²", "__import__('os')", "lambda", "1e", "()", "c()"]


def expression(choose, depth):
    shape = choose.random()
    if depth == 0 or shape < 0.25:
        return choose.choice(ATOMS)
    first, second = expression(choose, depth - 1), expression(choose, depth - 1)
    if shape < 0.55:
        return f"{first} {choose.choice(MARKS)} {second}"
    if shape < 0.68:
        return choose.choice([f"({first})", f"({first} | {second})", f"-{first}", f"I(!{first})"])
    if shape < 0.73:
        return choose.choice([f"poly({first}, 2)", f"cut({first}, c(-Inf, {second}, Inf))"])
    more = choose.choice(["", "", f", {choose.choice(KEYWORDS)}{second}"])
    return f"{choose.choice(list(SIGNATURES))}({first}{more})"


def random_formula(choose):
    text = f"{choose.choice(['', expression(choose, 2)])} ~ {expression(choose, choose.randint(1, 4))}"
    at = choose.randrange(len(text))
    return text[:at] + choose.choice(SCRAPS) + text[at + 1 :] if choose.random() < 0.1 else text


def exercise(text):
    """Whether the formula gave a design, which must be finite and the same when built for new rows."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            formula = parse(text)
            design = build_design(formula, DATA, check_rank=len(text) % 2 == 0)
            if formula.response is not None:
                assert np.isfinite(formula.response_values(DATA, two_levels=True)).all()
        except BayesecoError:
            return False
        again = design.new(DATA[5:9])
    assert all(np.isfinite(array).all() for array in (design.matrix, design.centring, design.offset))
    assert np.allclose(again.matrix, design.matrix[5:9])
    for new, fitted in zip(again.groups, design.groups, strict=True):
        assert (new.index == fitted.index[5:9]).all() and np.allclose(new.matrix, fitted.matrix[5:9])
    return True


if __name__ == "__main__":
    choose, built, faults = random.Random(0), 0, 0
    for _ in range(int(sys.argv[1]) if len(sys.argv) > 1 else 200_000):
        text = random_formula(choose)
        try:
            built += exercise(text)
        except Exception as error:
            faults += 1
            print(f"{text!r}: {error!r}")
    print(f"{built} designs built, {faults} faults")
    sys.exit(faults > 0)
