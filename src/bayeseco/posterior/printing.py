"""A summary's numbers as text."""

from collections.abc import Mapping

import numpy as np
import pandas as pd


def as_text(summary: pd.DataFrame, notes: Mapping[str, str]) -> pd.DataFrame:
    """The table to print, with a column of notes if any parameter has one."""
    cells = [
        [*(_figure(x, sd) for x in (mean, sd, lower, upper)), f"{bulk:.0f}", f"{tail:.0f}", f"{r_hat:.3f}"]
        for mean, sd, lower, upper, bulk, tail, r_hat in summary.to_numpy()
    ]
    table = pd.DataFrame(cells, summary.index, summary.columns).replace("nan", "-")
    if any(name in notes for name in table.index):
        table["note"] = [notes.get(name, "") for name in table.index]
    return table


def _figure(value: float, sd: float) -> str:
    """At least three significant digits, and more where they are needed to show two of the sd."""
    if value == 0 or not np.isfinite(value):
        return f"{value:g}"
    size = int(np.floor(np.log10(abs(value))))
    digits = min(max(3, size - int(np.floor(np.log10(sd))) + 2), 15) if 0 < sd < np.inf else 3
    return f"{value:.{max(digits - size - 1, 0)}f}" if -5 < size < 9 else f"{value:.{digits - 1}e}"
