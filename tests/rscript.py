"""Independent answers from R."""

import shutil
import subprocess

import numpy as np
import pytest

MISSING = 77


def run_r(package, code, array, folder):
    """The numbers that ``code`` gives, where ``x`` is ``array`` with its axes reversed."""
    if not shutil.which("Rscript"):
        pytest.skip("needs Rscript")
    np.asarray(array, dtype=float).tofile(folder / "in.bin")
    script = f"""
        if (!require({package})) quit(status = {MISSING})
        x <- array(readBin("in.bin", "double", {array.size}), c({", ".join(map(str, array.shape[::-1]))}))
        writeBin(as.double({{ {code} }}), "out.bin")
    """
    (folder / "script.R").write_text(script)
    done = subprocess.run(["Rscript", "script.R"], cwd=folder, capture_output=True, text=True)
    if done.returncode == MISSING:
        pytest.skip(f"needs the R package {package}")
    assert done.returncode == 0, done.stderr
    return np.fromfile(folder / "out.bin")
