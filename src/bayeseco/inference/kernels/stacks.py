"""Algebra on stacks of small matrices, one for each group.

The group is the last axis, so the innermost loop is long and uses vector instructions.
"""

import math

import numpy as np

from bayeseco.inference.kernels.memory import add_scaled, kernel


@kernel
def accumulate(total: np.ndarray, sign: float, left: np.ndarray, right: np.ndarray) -> None:
    for group in range(len(total)):
        total[group] += sign * left[group] * right[group]


@kernel
def transposed(stack: np.ndarray) -> np.ndarray:
    rows, columns, groups = stack.shape
    if rows == 1 or columns == 1:
        return stack.reshape((columns, rows, groups))
    result = np.zeros((columns, rows, groups))
    for row in range(rows):
        for column in range(columns):
            add_scaled(result[column, row], 1.0, stack[row, column])
    return result


@kernel
def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Either side may be a stack of one, which all groups share."""
    groups = max(left.shape[2], right.shape[2])
    result = np.zeros((left.shape[0], right.shape[1], groups))
    for row in range(left.shape[0]):
        for column in range(right.shape[1]):
            for inner in range(left.shape[1]):
                if left.shape[2] < groups:
                    add_scaled(result[row, column], left[row, inner, 0], right[inner, column])
                elif right.shape[2] < groups:
                    add_scaled(result[row, column], right[inner, column, 0], left[row, inner])
                else:
                    accumulate(result[row, column], 1.0, left[row, inner], right[inner, column])
    return result


@kernel
def inverse_root(stack: np.ndarray) -> np.ndarray:
    """The inverse of the lower Cholesky factor of I + ``stack``, which is overwritten."""
    width, _, groups = stack.shape
    inverse = np.zeros((width, width, groups))
    for column in range(width):
        pivot = inverse[column, column]
        for group in range(groups):
            pivot[group] = 1 / math.sqrt(1 + stack[column, column, group])
        for inner in range(column):
            for group in range(groups):
                inverse[column, inner, group] *= pivot[group]
        for row in range(column + 1, width):
            for group in range(groups):
                stack[row, column, group] *= pivot[group]
            for inner in range(column + 1, row + 1):
                accumulate(stack[row, inner], -1.0, stack[row, column], stack[inner, column])
            for inner in range(column + 1):
                accumulate(inverse[row, inner], -1.0, stack[row, column], inverse[column, inner])
    return inverse


@kernel
def sum_of_logs(values: np.ndarray) -> float:
    """For values in (0, 1]. One logarithm serves a whole run of them."""
    total, running = 0.0, 1.0
    for value in values:
        running *= value
        if running < 1e-150:
            total += math.log(running)
            running = 1.0
    return total + math.log(running)
