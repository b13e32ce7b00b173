"""Past a stated limit, the refusal comes before the memory is asked for."""

import subprocess
import sys

import pytest

SCRIPT = """
import resource, time
import numpy as np, pandas as pd
import bayeseco as be

rng = np.random.default_rng(1)
wide = pd.DataFrame(rng.normal(size=(100, 1000))).add_prefix("x")
tall = pd.DataFrame({"y": rng.normal(size=200_000), "g": np.arange(200_000) // 2})
hens = be.GLMM("eggs ~ breed", be.datasets.load("hens"))
be.AdditiveNetwork(wide.iloc[:, :3]).search(1)
requests = {
    "formula length": lambda: be.GLMM("x0 ~ " + "x1 + " * 1_000_000 + "x2", wide),
    "nesting": lambda: be.GLMM("x0 ~ " + "(" * 20_000 + "x1" + ")" * 20_000, wide),
    "terms": lambda: be.GLMM("x0 ~ " + " * ".join(wide.columns[1:60]), wide),
    "design": lambda: be.GLMM("y ~ factor(g)", tall),
    "draws": lambda: hens.sample(draws=10**9),
    "effects": lambda: be.GLMM("y ~ (1 | g)", tall).sample(),
    "nodes": lambda: be.AdditiveNetwork(wide).search(3),
    "exact search": lambda: be.AdditiveNetwork(wide.iloc[:, :40]).search(3, exact=True),
    "parent sets": lambda: be.AdditiveNetwork(wide.iloc[:, :60]).search(12),
}
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
for name, request in requests.items():
    began = time.perf_counter()
    try:
        request()
    except be.BayesecoError as error:
        print(f"{name}, {time.perf_counter() - began:.2f} s: {error}")
    else:
        raise SystemExit(f"{name} was not refused")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on memory")
def test_refusals_under_a_cap_of_two_gigabytes():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    print(done.stdout)
    assert (done.returncode, done.stderr) == (0, "")
