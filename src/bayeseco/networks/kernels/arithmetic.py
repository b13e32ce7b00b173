"""Small numerical pieces, written as loops that the compiler can turn into vector instructions."""

import math

import numpy as np
from numba import njit
from numpy import ndarray

# Sums may be reordered, but infinities keep their meaning.
kernel = njit(fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")


@njit(fastmath={"contract"}, forceinline=True)
def exp(x: float) -> float:
    """To 13 digits, and saturating near the ends of the range. The C library's is not vectorised."""
    x = x if x > -700.0 else -700.0
    x = x if x < 600.0 else 600.0
    power = np.floor(x * 1.4426950408889634 + 0.5)
    r = x - power * 0.6931471805599453
    series = 1 / 40320 + r * (1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800)))
    series = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * series)))
    series = 1.0 + r * (1.0 + r * (0.5 + r * (1 / 6 + r * series)))
    return series * np.int64((np.int32(power) + 1023) << 52).view(np.float64)


@kernel
def count_bits(word: np.uint64) -> int:
    """The compiler knows this idiom, and emits one instruction for it."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))  # type: ignore[return-value]


@kernel
def factorise(matrix: ndarray, vector: ndarray, size: int, least_pivot: float) -> float:
    """Overwrite a lower triangle by its Cholesky factor L, and the vector by L⁻¹ vector; give |L⁻¹ vector|².

    Pivots that rounding has pushed under their known lower bound are put back on it.
    """
    square = 0.0
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = rest / matrix[j, j] if j < i else math.sqrt(max(rest, least_pivot))
        for k in range(i):
            vector[i] -= matrix[i, k] * vector[k]
        vector[i] /= matrix[i, i]
        square += vector[i] * vector[i]
    return square


@kernel
def back_substitute(factor: ndarray, vector: ndarray, size: int) -> None:
    """Finish the solve that ``factorise`` began."""
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            vector[i] -= factor[k, i] * vector[k]
        vector[i] /= factor[i, i]


@kernel
def half_log_determinant(factor: ndarray, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += math.log(factor[i, i])
    return total
