"""Scalar parameters: their bounds, priors and links, and the covariance factors that they make."""

import math
from typing import Any

import numpy as np

from bayeseco.inference.kernels.memory import integers, kernel

LINKS = IDENTITY, LOG, LOGIT = range(3)


@kernel
def constrain(scalar: Any, free: float) -> tuple[float, float, float]:
    """The value within its bounds, its derivative, and the derivative of the log Jacobian."""
    if math.isinf(scalar.upper):
        if math.isinf(scalar.lower):
            return free, 1.0, 0.0
        distance = math.exp(free)
        return scalar.lower + distance, distance, 1.0
    below, above = 1 / (1 + math.exp(-free)), 1 / (1 + math.exp(free))
    span = scalar.upper - scalar.lower
    return scalar.lower + span * below, span * below * above, above - below


@kernel
def log_prior(scalar: Any, value: float) -> tuple[float, float]:
    """`Distribution.kernel` at ``value``, and its derivative."""
    total, slope = -scalar.rate * value, -scalar.rate
    z = (value - scalar.location) / scalar.scale
    if math.isinf(scalar.df):
        total -= 0.5 * z * z
        slope -= z / scalar.scale
    else:
        total -= 0.5 * (scalar.df + 1) * math.log1p(z * z / scalar.df)
        slope -= (scalar.df + 1) * z / (scalar.df + z * z) / scalar.scale
    if scalar.a != 0:
        total += scalar.a * math.log(value)
        slope += scalar.a / value
    if scalar.b != 0:
        total += scalar.b * math.log1p(-value)
        slope -= scalar.b / (1 - value)
    return total, slope


@kernel
def link(scalar: Any, value: float) -> tuple[float, float]:
    """The coefficient that a parameter on its natural scale stands for, and its derivative."""
    if scalar.link == LOG:
        return math.log(value), 1 / value
    if scalar.link == LOGIT:
        return math.log(value / (1 - value)), 1 / (value * (1 - value))
    return value, 1.0


@kernel
def covariance_factor(block: Any, values: np.ndarray) -> np.ndarray:
    """`Block.factor_of`, for one draw."""
    width = block.width
    correlated = integers(block.correlated, (width, width))
    factor = np.zeros((width, width))
    partial = block.first_scalar + width
    for row in range(width):
        remaining = values[block.first_scalar + row]
        for column in range(row):
            if correlated[row, column]:
                correlation = 2 * values[partial] - 1
                factor[row, column] = remaining * correlation
                remaining *= math.sqrt(1 - correlation * correlation)
                partial += 1
        factor[row, row] = remaining
    return factor


@kernel
def covariance_slopes(
    block: Any, values: np.ndarray, factor: np.ndarray, d_factor: np.ndarray, d_values: np.ndarray
) -> None:
    """Carry derivatives back through `covariance_factor`."""
    width = block.width
    correlated = integers(block.correlated, (width, width))
    partial = block.first_scalar + width
    for row in range(width):
        remaining = values[block.first_scalar + row]
        later = 0.0
        for column in range(row + 1):
            later += d_factor[row, column] * factor[row, column]
        d_values[block.first_scalar + row] += later / remaining
        for column in range(row):
            if correlated[row, column]:
                correlation = 2 * values[partial] - 1
                rest = 1 - correlation * correlation
                later -= d_factor[row, column] * factor[row, column]
                d_values[partial] += 2 * (d_factor[row, column] * remaining - later * correlation / rest)
                remaining *= math.sqrt(rest)
                partial += 1
