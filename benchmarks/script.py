"""A whole script (start, read the storks, fit, print) in bayeseco, Bambi and JAGS, with cold and warm caches.

uv run --group benchmarks benchmarks/script.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STORKS = Path(__file__).parent.parent / "data" / "storks.csv"
OURS = """
import bayeseco as be
formula = "cbind(nbchicks, nbpairs - nbchicks) ~ scale(temp) + scale(rain)"
print(be.GLMM(formula, FILE, family="binomial").sample(seed=1))
"""
BAMBI = """
import arviz, bambi, pandas
formula = "p(nbchicks, nbpairs) ~ scale(temp) + scale(rain)"
model = bambi.Model(formula, pandas.read_csv(FILE), family="binomial")
fit = model.fit(chains=4, cores=2, random_seed=1, inference_method=SAMPLER, progressbar=False)
print(arviz.summary(fit))
"""
JAGS = """
library(rjags)
d <- read.csv(FILE)
text <- "model {
  for (i in 1:length(y)) { y[i] ~ dbin(ilogit(b[1] + b[2] * temp[i] + b[3] * rain[i]), n[i]) }
  for (j in 1:3) { b[j] ~ dnorm(0, 0.16) }
}"
data <- list(y = d$nbchicks, n = d$nbpairs, temp = c(scale(d$temp)), rain = c(scale(d$rain)))
model <- jags.model(textConnection(text), data, n.chains = 4, n.adapt = 500, quiet = TRUE)
print(summary(coda.samples(model, "b", 1000, progress.bar = "none")))
"""
SCRIPTS = {
    "bayeseco": (sys.executable, OURS),
    **{
        f"bambi-{name}": (sys.executable, BAMBI.replace("SAMPLER", repr(name))) for name in ("nutpie", "pymc")
    },
    "jags": ("Rscript", JAGS),
}

for name, (program, text) in SCRIPTS.items():
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "script")
        script.write_text(text.replace("FILE", repr(str(STORKS))))
        caches = {
            "BAYESECO_CACHE_DIR": folder,
            "NUMBA_CACHE_DIR": folder,
            "PYTENSOR_FLAGS": f"base_compiledir={folder}",
        }
        seconds = []
        for _ in range(4):
            began = time.perf_counter()
            subprocess.run([program, script], env=os.environ | caches, check=True, capture_output=True)
            seconds.append(time.perf_counter() - began)
    print(f"{name:14} cold {seconds[0]:6.2f} s   warm {statistics.median(seconds[1:]):6.2f} s", flush=True)
