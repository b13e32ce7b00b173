"""Fixtures for the tests and for the examples in docstrings."""

import json
from pathlib import Path

import matplotlib
import pytest

matplotlib.use("Agg")
SHARED = Path(__file__).parent.parent / "shared"


@pytest.fixture(scope="session")
def shared():
    """Find a file of real data or of reference answers, or skip the test when it is absent."""

    def find(name):
        if not (SHARED / name).exists():
            pytest.skip(f"needs {name}, which may not be bundled, in ../shared")
        return SHARED / name

    return find


@pytest.fixture(scope="session")
def reference(shared):
    return lambda name: json.loads(shared(f"reference/{name}.json").read_text())


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
