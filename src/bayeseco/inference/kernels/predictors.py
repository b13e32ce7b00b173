"""Linear predictors from coefficients and group effects, and derivatives back again."""

from typing import Any

import numpy as np

from bayeseco.inference.kernels.memory import add_scaled, assign, dot, floats, integers, kernel

TILE = 1024  # Rows worked on together, so that they stay in the processor's cache across columns.


@kernel
def set_fixed(process: Any, linear: np.ndarray, predictors: np.ndarray) -> None:
    matrix = floats(process.matrix, (process.n_coefficients, process.n_rows))
    offset = floats(process.offset, process.n_rows)
    for start in range(0, process.n_rows, TILE):
        rows = predictors[process.first_row + start :]
        assign(rows, offset[start : start + TILE])
        for column in range(process.n_coefficients):
            add_scaled(rows, linear[process.first_coefficient + column], matrix[column][start : start + TILE])


@kernel
def fixed_slopes(process: Any, d_predictors: np.ndarray, d_linear: np.ndarray) -> None:
    matrix = floats(process.matrix, (process.n_coefficients, process.n_rows))
    for start in range(0, process.n_rows, TILE):
        rows = d_predictors[process.first_row + start :]
        for column in range(process.n_coefficients):
            d_linear[process.first_coefficient + column] += dot(matrix[column][start : start + TILE], rows)


@kernel
def _runs(block: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Runs of rows in the same group. Unsigned row numbers spare Numba its check for negative indices."""
    starts = integers(block.run_starts, block.n_runs + 1).view(np.uint64)
    return starts, integers(block.run_levels, block.n_runs), floats(block.matrix, (block.width, block.n_rows))


@kernel
def add_grouped(block: Any, linear: np.ndarray, predictors: np.ndarray) -> None:
    starts, levels, matrix = _runs(block)
    rows = predictors[block.first_row :]
    for column in range(block.width):
        effects, covariate = linear[block.first_effect + column * block.n_levels :], matrix[column]
        for run in range(block.n_runs):
            effect = effects[levels[run]]
            for row in range(starts[run], starts[run + 1]):
                rows[row] += effect * covariate[row]


@kernel
def grouped_slopes(block: Any, d_predictors: np.ndarray, d_linear: np.ndarray) -> None:
    starts, levels, matrix = _runs(block)
    rows = d_predictors[block.first_row :]
    for column in range(block.width):
        d_effects, covariate = d_linear[block.first_effect + column * block.n_levels :], matrix[column]
        for run in range(block.n_runs):
            total = 0.0
            for row in range(starts[run], starts[run + 1]):
                total += rows[row] * covariate[row]
            d_effects[levels[run]] += total
