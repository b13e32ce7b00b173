"""The entry points: the log posterior with its gradient, and the parameters that a position stands for.

A position is whitened into *free* coordinates: one for each scalar parameter, then a standard normal for each
group effect. These give the scalars' *values*, then the *linear* parameters (coefficients, then effects),
then the predictors, which the model's own compiled likelihood takes.
"""

import math
from typing import Any

import numpy as np
from numba import carray

from bayeseco.inference.kernels.effects import effect_slopes, set_effects
from bayeseco.inference.kernels.memory import (
    BLOCK,
    PROBLEM,
    PROCESS,
    SCALAR,
    add_scaled,
    assign,
    call_likelihood,
    dot,
    floats,
    kernel,
    pointer,
)
from bayeseco.inference.kernels.predictors import add_grouped, fixed_slopes, grouped_slopes, set_fixed
from bayeseco.inference.kernels.scalars import constrain, link, log_prior


@kernel
def _parameters(problem: Any, free: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, Any]:
    scalars = carray(pointer(problem.scalars), problem.n_scalars, SCALAR)
    blocks = carray(pointer(problem.blocks), problem.n_blocks, BLOCK)
    values, linear = np.empty(problem.n_scalars), np.zeros(problem.n_linear)
    total = 0.0
    for index in range(problem.n_scalars):
        values[index], stretch, _ = constrain(scalars[index], free[index])
        total += log_prior(scalars[index], values[index])[0] + math.log(stretch)
        if index < problem.n_coefficients:
            linear[index] = link(scalars[index], values[index])[0]
    steps = []
    for index in range(problem.n_blocks):
        log_density, taken = set_effects(blocks[index], values, free, linear)
        total += log_density
        steps.append(taken)
    return total, values, linear, steps


@kernel
def _log_likelihood(problem: Any, linear: np.ndarray, d_linear: np.ndarray) -> float:
    processes = carray(pointer(problem.processes), problem.n_processes, PROCESS)
    blocks = carray(pointer(problem.blocks), problem.n_blocks, BLOCK)
    predictors = np.empty(problem.n_predictors)
    for index in range(problem.n_processes):
        set_fixed(processes[index], linear, predictors)
    for index in range(problem.n_blocks):
        add_grouped(blocks[index], linear, predictors)
    # The derivatives take the place of the predictors.
    place = np.int64(predictors.ctypes.data)
    total = call_likelihood(problem.likelihood, place, place, problem.likelihood_arrays)
    for index in range(problem.n_processes):
        fixed_slopes(processes[index], predictors, d_linear)
    for index in range(problem.n_blocks):
        grouped_slopes(blocks[index], predictors, d_linear)
    return total


@kernel
def log_posterior(size: int, position_at: Any, gradient_at: Any, result_at: Any, problem_at: Any) -> int:
    """In the form that nutpie calls. A positive return value marks a point of zero density."""
    problem = carray(problem_at, 1, PROBLEM)[0]
    scalars = carray(pointer(problem.scalars), problem.n_scalars, SCALAR)
    blocks = carray(pointer(problem.blocks), problem.n_blocks, BLOCK)
    position, gradient = carray(position_at, size), carray(gradient_at, size)
    dense = problem.n_dense
    centre, whitening = floats(problem.centre, dense), floats(problem.whitening, (dense, dense))

    n_free = problem.n_scalars + problem.n_linear - problem.n_coefficients
    free = np.zeros(n_free)
    assign(free, position)
    for row in range(dense):
        free[row] = centre[row] + dot(whitening[row], position)

    total, values, linear, steps = _parameters(problem, free)
    d_free, d_values, d_linear = np.zeros(n_free), np.zeros(problem.n_scalars), np.zeros(problem.n_linear)
    total += _log_likelihood(problem, linear, d_linear)
    for index in range(problem.n_blocks - 1, -1, -1):
        effect_slopes(blocks[index], steps[index], values, linear, d_values, d_free, d_linear)
    for index in range(problem.n_scalars):
        slope = d_values[index] + log_prior(scalars[index], values[index])[1]
        if index < problem.n_coefficients:
            slope += d_linear[index] * link(scalars[index], values[index])[1]
        _, stretch, d_jacobian = constrain(scalars[index], free[index])
        d_free[index] = slope * stretch + d_jacobian

    for index in range(size):
        gradient[index] = 0.0 if index < dense else d_free[index]
    for row in range(dense):
        add_scaled(gradient, d_free[row], whitening[row])
    result_at[0] = total
    return 0 if math.isfinite(total + dot(gradient, gradient)) else 1


@kernel
def keep_position(size: int, _: int, position_at: Any, kept_at: Any, problem_at: Any) -> int:
    """What nutpie stores of each draw."""
    assign(carray(kept_at, size), carray(position_at, size))
    return 0


@kernel
def expand(problem_address: int, free: np.ndarray, result: np.ndarray) -> None:
    """For each row of free coordinates: the scalars' values, then the linear parameters."""
    problem = carray(pointer(problem_address), 1, PROBLEM)[0]
    for draw in range(len(free)):
        _, values, linear, _ = _parameters(problem, free[draw])
        assign(result[draw], values)
        assign(result[draw][len(values) :], linear)
