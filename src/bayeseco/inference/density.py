"""The density that is sampled: a model's reduced rows, laid out for the compiled kernels."""

import ctypes
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayeseco import compiled
from bayeseco.inference.graph import Likelihood
from bayeseco.inference.kernels import memory, posterior
from bayeseco.inference.ops import NUMPY
from bayeseco.inference.process import DOMAINS, Block, Scalar
from bayeseco.inference.protocol import Model
from bayeseco.inference.reduction import reduced

DOUBLES = "CPointer(float64)"
CALL = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, *[ctypes.c_void_p] * 4)


@dataclass(frozen=True)
class PlacedBlock:
    """A block of the reduced rows, with its places among the scalars and the linear parameters."""

    process: str
    number: int
    block: Block
    columns: np.ndarray
    first_scalar: int
    first_effect: int

    @property
    def scalars(self) -> slice:
        return slice(self.first_scalar, self.first_scalar + len(self.block.scalars))

    @property
    def effects(self) -> slice:
        return slice(self.first_effect, self.first_effect + self.block.size)


@dataclass(frozen=True)
class Guide:
    """A quadratic guess at the log-likelihood of a block's effects: see `kernels.effects`."""

    information: np.ndarray
    score: np.ndarray
    coupling: Any
    log_noise: float  # The log sigma at which the guess is exact, or NaN if it is not.


class Density:
    """The parameters of a model in the kernels' order: coefficients, then blocks from coarse to fine."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.gaussian = model.gaussian
        self.likelihood = Likelihood(model, reduced(model))
        processes = self.likelihood.rows.processes
        self.columns = {name: _columns(process) for name, process in processes.items()}
        self.scalars: list[Scalar] = []
        self.coefficients: dict[str, slice] = {}
        for name, process in processes.items():
            self.coefficients[name] = slice(len(self.scalars), len(self.scalars) + len(process.coefficients))
            self.scalars += process.coefficients
        self.n_coefficients = self.n_linear = len(self.scalars)
        self.noise = self.coefficients["sigma"].start if self.gaussian else -1

        self.blocks: list[PlacedBlock] = []
        blocks = [(name, *each) for name, process in processes.items() for each in enumerate(process.blocks)]
        for name, number, block in sorted(blocks, key=lambda each: each[2].size):
            self.blocks.append(
                PlacedBlock(name, number, block, _columns(block), len(self.scalars), self.n_linear)
            )
            self.scalars += block.scalars
            self.n_linear += block.size
        self.n_free = len(self.scalars) + self.n_linear - self.n_coefficients
        self.size = self.n_free - (self.blocks[-1].block.size if self.gaussian and self.blocks else 0)
        """How many free coordinates are sampled. The rest are integrated out."""

    def free(self, values: np.ndarray) -> np.ndarray:
        """The free coordinates of the scalars' values, which are not finite outside their bounds."""
        lower, upper = np.array([scalar.bounds for scalar in self.scalars]).T
        with np.errstate(invalid="ignore", divide="ignore"):
            between = special.logit((values - lower) / (upper - lower))
            return np.where(
                np.isinf(lower), values, np.where(np.isinf(upper), np.log(values - lower), between)
            )

    def factors(self, values: np.ndarray) -> list[np.ndarray]:
        """Each block's covariance factor, from the scalars' values along the last axis."""
        return [placed.block.factor_of(NUMPY, values[..., placed.scalars]) for placed in self.blocks]

    def report(self, values: np.ndarray, linear: np.ndarray) -> np.ndarray:
        """The user's parameters as (parameter, draw), from values and linear parameters with draws first."""
        rows = self.model.rows
        result = np.empty((sum(process.size for process in rows.processes.values()), len(values)))
        parts = {
            name: process.split(own)
            for name, (process, own) in zip(rows.processes, rows.split(result), strict=True)
        }
        for name, process in rows.processes.items():
            parts[name][0][:] = process.basis @ values[:, self.coefficients[name]].T
        for placed, factor in zip(self.blocks, self.factors(values), strict=True):
            block = rows.processes[placed.process].blocks[placed.number]
            _, spreads, effects = parts[placed.process]
            spreads[placed.number][:] = block.spread_of(factor)
            centred = linear[:, placed.effects].T.reshape(block.width, -1)
            np.matmul(block.basis, centred, out=effects[placed.number].reshape(block.width, -1))
        return result


class Target:
    """A density with its guides and whitening fixed, which compiled code can evaluate.

    The first ``len(centre)`` free coordinates are ``centre + whitening @ position``. The rest are
    the position's own.
    """

    def __init__(
        self,
        density: Density,
        guides: list[Guide],
        centre: Any = (),
        whitening: Any = (),
    ) -> None:
        centre, whitening = np.array(centre), np.reshape(whitening, (len(centre),) * 2)
        self.density, self.guides, self.centre, self.whitening = density, guides, centre, whitening
        signature = f"int64(int64, {DOUBLES}, {DOUBLES}, {DOUBLES}, voidptr)"
        self.function = compiled.cached(posterior.log_posterior, signature, callback=True).address
        self._memory = memory.Memory()
        likelihood = density.likelihood
        processes = [
            {
                "first_row": likelihood.first_rows[name],
                "n_rows": process.offset.size,
                "first_coefficient": density.coefficients[name].start,
                "n_coefficients": len(process.coefficients),
                "matrix": density.columns[name],
                "offset": process.offset,
            }
            for name, process in likelihood.rows.processes.items()
        ]
        blocks = [
            _block(density, placed, guide) for placed, guide in zip(density.blocks, guides, strict=True)
        ]
        problem = {
            "n_scalars": len(density.scalars),
            "n_coefficients": density.n_coefficients,
            "n_linear": density.n_linear,
            "n_predictors": likelihood.size,
            "n_processes": len(processes),
            "n_blocks": len(blocks),
            "n_dense": len(centre),
            "scalars": self._memory.records(memory.SCALAR, [_scalar(scalar) for scalar in density.scalars]),
            "processes": self._memory.records(memory.PROCESS, processes),
            "blocks": self._memory.records(memory.BLOCK, blocks),
            "centre": centre,
            "whitening": whitening,
            "likelihood": likelihood.address,
            "likelihood_arrays": likelihood.arrays,
        }
        self.problem = self._memory.records(memory.PROBLEM, [problem])

    def __call__(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Log densities and gradients at each row. Coordinates past the rows' length are held at zero."""
        positions = np.ascontiguousarray(positions, dtype=float)
        if positions.shape[1] < len(self.centre):
            raise ValueError("A position must cover all whitened coordinates.")
        totals, gradients = np.empty(len(positions)), np.empty_like(positions)
        call, (count, size) = CALL(self.function), positions.shape
        position, gradient, total = positions.ctypes.data, gradients.ctypes.data, totals.ctypes.data
        for row in range(count):
            if call(
                size, position + 8 * size * row, gradient + 8 * size * row, total + 8 * row, self.problem
            ):
                totals[row] = -math.inf
        return totals, gradients

    def expand(
        self, positions: np.ndarray, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Scalars' values and linear parameters. Missing coordinates are drawn, given ``rng``."""
        density, (count, size) = self.density, positions.shape
        free = np.zeros((count, density.n_free))
        free[:, :size] = positions
        free[:, : len(self.centre)] = self.centre + positions[:, : len(self.centre)] @ self.whitening.T
        if rng is not None:
            free[:, size:] = rng.standard_normal((count, density.n_free - size))
        result = np.empty((count, len(density.scalars) + density.n_linear))
        compiled.cached(posterior.expand, "void(int64, float64[:, ::1], float64[:, ::1])")(
            self.problem, free, result
        )
        return result[:, : len(density.scalars)], result[:, len(density.scalars) :]


def _columns(part: Any) -> np.ndarray:
    """The columns that the priors describe, one after another in memory."""
    matrix = part.matrix.reshape(math.prod(part.matrix.shape[:-1]), -1 if part.matrix.size else 0)
    return np.ascontiguousarray(part.basis.T @ matrix.T)


def _scalar(scalar: Scalar) -> dict[str, Any]:
    lower, upper = scalar.bounds
    return {
        "link": list(DOMAINS).index(scalar.link),
        "lower": lower,
        "upper": upper,
        **scalar.prior.kernel._asdict(),
    }


def _block(density: Density, placed: PlacedBlock, guide: Guide) -> dict[str, Any]:
    block, index = placed.block, placed.block.index.ravel()
    starts = np.flatnonzero(np.diff(index, prepend=-1))
    return {
        "first_row": density.likelihood.first_rows[placed.process],
        "n_rows": len(index),
        "n_runs": len(starts),
        "run_starts": np.append(starts, len(index)),
        "run_levels": index[starts],
        "matrix": placed.columns,
        "width": block.width,
        "n_levels": len(block.levels),
        "first_effect": placed.first_effect,
        "first_normal": len(density.scalars) + placed.first_effect - density.n_coefficients,
        "first_scalar": placed.first_scalar,
        "correlated": block.correlated,
        "information": guide.information,
        "score": guide.score,
        "coupling_starts": guide.coupling.indptr,
        "coupling_columns": guide.coupling.indices,
        "coupling_values": guide.coupling.data,
        "noise": -1 if math.isnan(guide.log_noise) else density.noise,
        "log_noise": guide.log_noise,
    }
