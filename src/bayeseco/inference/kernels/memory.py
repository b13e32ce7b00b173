"""How a model's arrays reach compiled code: as records of sizes and addresses behind one pointer."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, njit, types
from numba.core import cgutils
from numba.extending import intrinsic as typed_intrinsic

intrinsic: Any = typed_intrinsic  # Its stub counts the typing context as an argument.

# Sums may be reordered, which lets loops use vector instructions. NaN and infinity keep their meaning.
kernel: Any = njit(  # type: ignore[call-overload]
    error_model="numpy",
    fastmath={"reassoc", "contract", "nsz"},
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)


def _record(integers: str, floats: str = "") -> np.dtype:
    return np.dtype([(name, "i8") for name in integers.split()] + [(name, "f8") for name in floats.split()])


PROBLEM = _record(
    "n_scalars n_coefficients n_linear n_predictors n_processes n_blocks n_dense "
    "scalars processes blocks centre whitening likelihood likelihood_arrays"
)
SCALAR = _record("link", "lower upper location scale df a b rate")
PROCESS = _record("first_row n_rows first_coefficient n_coefficients matrix offset")
BLOCK = _record(
    "first_row n_rows n_runs run_starts run_levels matrix "  # its part in the predictor
    "width n_levels first_effect first_normal first_scalar correlated "  # its parameters
    "information score coupling_starts coupling_columns coupling_values noise",  # what the data say of them
    "log_noise",
)


class Memory:
    """Keeps arrays alive for as long as compiled code may use their addresses."""

    def __init__(self) -> None:
        self._arrays: list[np.ndarray] = []

    def address(self, array: np.ndarray) -> int:
        kind: Any = {"f": np.float64, "V": array.dtype}.get(array.dtype.kind, np.int64)
        self._arrays.append(np.ascontiguousarray(array, dtype=kind))
        return self._arrays[-1].ctypes.data

    def records(self, dtype: Any, rows: list[dict[str, Any]]) -> int:
        """The address of one record for each row, in which arrays are replaced by their addresses."""
        values = [
            tuple(
                self.address(row[name]) if isinstance(row[name], np.ndarray) else row[name]
                for name in dtype.names
            )
            for row in rows
        ]
        return self.address(np.array(values, dtype))


@intrinsic
def pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], cgutils.voidptr_t)

    return types.voidptr(types.int64), generate


@intrinsic
def call_likelihood(_: Any, function: Any, predictors: Any, slopes: Any, arrays: Any) -> Any:
    """Call the model's compiled likelihood by its address, so that this code need not be compiled with it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.IntType(64)] * 3)
        return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])

    return types.float64(*[types.int64] * 4), generate


@kernel
def floats(address: int, shape: Any) -> np.ndarray:
    return carray(pointer(address), shape, np.float64)


@kernel
def integers(address: int, shape: Any) -> np.ndarray:
    return carray(pointer(address), shape, np.int64)


@kernel
def add_scaled(total: np.ndarray, factor: float, values: np.ndarray) -> None:
    for index in range(len(values)):
        total[index] += factor * values[index]


@kernel
def dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@kernel
def assign(target: np.ndarray, values: np.ndarray) -> None:
    """``target[:] = values``, which takes Numba seconds to compile."""
    for index in range(len(values)):
        target[index] = values[index]
