"""GLMM.sample() beside its peers: four chains on two cores, each run in a new process.

The figure is the least bulk ESS among population-level parameters, divided by the wall time from model
construction to result, imports excluded. Each peer with a disk cache gets one short run first, to fill it.

    uv run --group benchmarks benchmarks/sampling.py [--workloads storks plants] [--peers bambi-nutpie jags]

R peers need Rscript with jsonlite and rjags, rstanarm or nimble. NIMBLE_RSCRIPT may name nimble's R.
"""

import argparse
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from peers import python_peers, r_peers
from workloads import WORKLOADS

from bayeseco.diagnostics import diagnose

PEERS = {**python_peers.PEERS, **r_peers.PEERS}
CACHED = ("bayeseco", "bambi-nutpie", "bambi-pymc")


def work(peer, name, seed, draws):
    """Prints one line of JSON. A peer gives a function that returns draws, or draws with its own timing."""
    workload = WORKLOADS[name]
    with tempfile.TemporaryDirectory() as folder:
        run = PEERS[peer](workload, workload.data(), draws, Path(folder))
        if run is None:
            return
        began = time.perf_counter()
        result = run(seed)
        seconds = time.perf_counter() - began
    values, seconds = result if isinstance(result, tuple) else (result, seconds)
    ess, _, r_hat = diagnose(np.asarray(values, dtype=float))
    memory = max(
        resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    print(json.dumps({"seconds": seconds, "ESS": ess.min(), "R-hat": r_hat.max(), "MB": memory / 1024}))


def measure(peer, name, seed, draws, limit):
    command = [sys.executable, __file__, "--work", peer, name, str(seed), str(draws)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        try:
            output, errors = process.communicate(timeout=limit)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return f"stopped after {limit} s"
    if process.returncode:
        return f"failed: {errors.strip()[-300:]}"
    lines = [line for line in output.splitlines() if line.startswith('{"seconds"')]
    return json.loads(lines[-1]) if lines else "cannot fit this model"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=["storks", "plants", "poisson"])
    parser.add_argument(
        "--peers", nargs="*", choices=PEERS, default=["bambi-nutpie", "bambi-pymc", "jags", "rstanarm"]
    )
    parser.add_argument("--repeats", type=int, default=1, help="seeds to take the median of")
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--limit", type=int, default=900, help="seconds after which a run is stopped")
    parser.add_argument("--work", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        work(*options.work[:2], *map(int, options.work[2:]))
        return
    for name in options.workloads:
        print(f"\n{name}: {WORKLOADS[name].formula}, {WORKLOADS[name].family}")
        ours = None
        for peer in dict.fromkeys(["bayeseco", *options.peers]):
            if peer in CACHED:
                measure(peer, name, 0, 10, options.limit)
            runs = [
                measure(peer, name, 1 + seed, options.draws, options.limit) for seed in range(options.repeats)
            ]
            if problem := next((run for run in runs if isinstance(run, str)), None):
                print(f"  {peer:16} {problem}")
                continue
            row = pd.DataFrame(runs).assign(rate=lambda table: table["ESS"] / table["seconds"]).median()
            ours = ours or row["rate"]
            print(
                f"  {peer:16} {row['seconds']:8.3f} s  ESS {row['ESS']:5.0f}  R-hat {row['R-hat']:.3f}  "
                f"{row['MB']:5.0f} MB  {row['rate']:9.1f} ESS/s  ratio {ours / row['rate']:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
