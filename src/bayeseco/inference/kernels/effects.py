"""Group effects from standard normal coordinates.

Near the mode the log-likelihood of one group's effects u is b'u - u'Au/2, where the score b falls linearly
with the coefficients and with coarser groups' effects. With prior covariance LL', and RR' = I + L'AL,

    u = L R^-T (R^-1 L'b + v)

makes v nearly standard normal whatever the other parameters are. Groups with much data are thereby centred
and groups with little are non-centred. The map is a bijection, so a poor A or b costs speed, never accuracy.
For a Gaussian response it is exact: leaving v out integrates the effects out, and it is drawn afterwards.
"""

import math
from typing import Any

import numpy as np

from bayeseco.inference.kernels.memory import add_scaled, dot, floats, integers, kernel
from bayeseco.inference.kernels.scalars import covariance_factor, covariance_slopes
from bayeseco.inference.kernels.stacks import accumulate, inverse_root, product, sum_of_logs, transposed


@kernel
def _coupling(block: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    starts = integers(block.coupling_starts, block.width * block.n_levels + 1)
    return starts, integers(block.coupling_columns, starts[-1]), floats(block.coupling_values, starts[-1])


@kernel
def _precision(block: Any, linear: np.ndarray) -> float:
    """A and b of a Gaussian response scale with the residual precision."""
    return math.exp(-2 * (linear[block.noise] - block.log_noise)) if block.noise >= 0 else 1.0


@kernel
def set_effects(block: Any, values: np.ndarray, normals: np.ndarray, linear: np.ndarray) -> tuple[float, Any]:
    """Write the effects into ``linear``. Returns their log prior with the Jacobian, and the steps taken."""
    width, groups = block.width, block.n_levels
    size = width * groups
    factor = covariance_factor(block, values).reshape((width, width, 1))
    precision = _precision(block, linear)

    score = np.empty(size)
    starts, columns, coupling = _coupling(block)
    free_score = floats(block.score, size)
    for effect in range(size):
        total = free_score[effect]
        for entry in range(starts[effect], starts[effect + 1]):
            total -= coupling[entry] * linear[columns[entry]]
        score[effect] = precision * total

    scaled = np.zeros((width, width, 1))
    add_scaled(scaled.reshape(-1), precision, factor.reshape(-1))
    informed = product(floats(block.information, (width, width, groups)), scaled)
    root = inverse_root(product(transposed(factor), informed))
    mean = product(root, product(transposed(factor), score.reshape((width, 1, groups))))
    shifted = mean.copy()
    add_scaled(shifted.reshape(-1), 1.0, normals[block.first_normal : block.first_normal + size])
    standard = product(transposed(root), shifted)
    add_scaled(linear[block.first_effect :], 1.0, product(factor, standard).reshape(-1))

    total = -0.5 * dot(standard.reshape(-1), standard.reshape(-1))
    for effect in range(width):
        total += sum_of_logs(root[effect, effect])
    return total, (factor, score.reshape((width, 1, groups)), informed, root, mean, shifted, standard)


@kernel
def effect_slopes(
    block: Any,
    steps: Any,
    values: np.ndarray,
    linear: np.ndarray,
    d_values: np.ndarray,
    d_normals: np.ndarray,
    d_linear: np.ndarray,
) -> None:
    """Carry derivatives back through `set_effects`. ``d_x`` is the log density's derivative by ``x``."""
    factor, score, informed, root, mean, shifted, standard = steps
    width, groups = block.width, block.n_levels
    size = width * groups
    d_effects = d_linear[block.first_effect : block.first_effect + size].reshape((width, 1, groups))
    d_standard = product(transposed(factor), d_effects)
    add_scaled(d_standard.reshape(-1), -1.0, standard.reshape(-1))
    d_shifted = product(root, d_standard)
    add_scaled(d_normals[block.first_normal :], 1.0, d_shifted.reshape(-1))
    d_pull = product(transposed(root), d_shifted)
    d_score = product(factor, d_pull).reshape(-1)

    # The derivative through a Cholesky factor, as in Murray (2016), arXiv:1602.07527.
    inner = np.zeros((width, width, groups))
    for row in range(width):
        for column in range(width):
            high, low = max(row, column), min(row, column)
            accumulate(inner[row, column], -1.0, shifted[high, 0], d_shifted[low, 0])
            accumulate(inner[row, column], -1.0, d_shifted[high, 0], mean[low, 0])
        for group in range(groups):
            inner[row, row, group] -= 1
    through_root = product(informed, product(transposed(root), product(inner, root)))

    d_factor = np.zeros((width, width))
    d_log_precision = dot(d_score, score.reshape(-1))
    for row in range(width):
        for column in range(row + 1):
            summed = through_root[row, column].sum()
            d_log_precision += 0.5 * summed * factor[row, column, 0]
            d_factor[row, column] = (
                summed + dot(d_effects[row, 0], standard[column, 0]) + dot(score[row, 0], d_pull[column, 0])
            )
    covariance_slopes(block, values, factor.reshape((width, width)), d_factor, d_values)

    precision = _precision(block, linear)
    starts, columns, coupling = _coupling(block)
    for effect in range(size):
        for entry in range(starts[effect], starts[effect + 1]):
            d_linear[columns[entry]] -= precision * coupling[entry] * d_score[effect]
    if block.noise >= 0:
        d_linear[block.noise] -= 2 * d_log_precision
