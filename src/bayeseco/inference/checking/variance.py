"""How much of the variation a model explains, and which of its terms do."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeseco.errors import ModelError, suggest
from bayeseco.inference import units
from bayeseco.inference.ops import NUMPY
from bayeseco.inference.process import Process
from bayeseco.inference.protocol import Model
from bayeseco.inference.rows import Arrays, Rows
from bayeseco.posterior import summarised

if TYPE_CHECKING:
    from bayeseco.inference.fit import Fit

CELLS = 10_000_000  # Draws by units. With many units the result is so sure that few draws describe it.
LEAST_DRAWS = 100
STEP = 1e-3  # Of the process's scale, for the likelihood's curvature.


def r2(fit: "Fit", level: float) -> pd.DataFrame:
    found, rows = units.mean_response(fit.model), fit.model.rows
    if found is None:
        raise ModelError("R² needs a model that predicts one mean for each row. Try variance_shares().")
    (query, observed), values = found, _draws(fit)
    kinds = {"conditional": "known", "marginal": "none"} if rows.effect_names else {"r2": "known"}
    shares = []
    for groups in kinds.values():
        explained, left = _variances(query.evaluate(rows, values, 0, groups), observed, query.rows.weights)
        shares.append(explained / (explained + left))
    return summarised(pd.DataFrame(index=list(kinds)), [np.transpose(shares)], level)


def shares(fit: "Fit", name: str | None, level: float) -> pd.DataFrame:
    found, values = units.mean_response(fit.model), _draws(fit)
    rows = found[0].rows if found else fit.model.rows  # Those for prediction depend on no other row.
    name = name or next(iter(rows.processes))
    if name not in rows.processes:
        raise ModelError(f"This model has no process {name!r}. {suggest(name, rows.processes)}")
    process, own = dict(zip(rows.processes, rows.split(values), strict=True))[name]
    if not process.blocks and np.ptp(process.matrix, axis=tuple(range(len(process.shape)))).max() == 0:
        raise ModelError(f"{name!r} has no predictors or group terms, so there is no variance to share out.")
    coefficients, spreads, _ = process.split(own)
    weights = _cell_weights(process, rows.weights)
    matrix = process.matrix.reshape(len(weights), -1)
    centred = matrix - weights @ matrix
    parts = {"fixed": np.sum(coefficients * ((centred.T * weights) @ centred @ coefficients), axis=0)}
    for block, spread in zip(process.blocks, spreads, strict=True):
        columns, root = block.matrix.reshape(len(weights), -1), block.root_of(spread)
        parts[block.factor] = np.sum(root * ((columns.T * weights) @ columns @ root), axis=(1, 2))
    if process.offset.size == len(rows):
        parts["residual"] = 1 / _information(fit.model, rows, name, values)
    if len(parts) < 2:
        raise ModelError(f"{name!r} has only fixed terms and no residual, so there is nothing to share out.")
    variances = np.column_stack(list(parts.values()))
    labels = pd.DataFrame({"variance": np.median(variances, axis=0)}, pd.Index(list(parts), name="source"))
    table = summarised(labels, [variances / variances.sum(axis=1, keepdims=True)], level)
    return table[["mean", "lower", "upper", "variance"]]


def _draws(fit: "Fit") -> np.ndarray:
    return fit.thin(max(CELLS // len(fit.model.rows), LEAST_DRAWS)).parameters


def _variances(blocks: Iterable[np.ndarray], observed: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each draw, the variance over units of the means and of the residuals."""
    weights = weights / weights.sum()
    centre, start = weights @ observed, 0
    first: Any = 0.0
    second: Any = 0.0
    for block in blocks:
        own = slice(start, start := start + block.shape[1])
        both = np.array([block - centre, observed[own] - block])
        first, second = first + both @ weights[own], second + both**2 @ weights[own]
    return np.maximum(second - first**2, 0)


def _cell_weights(process: Process, weights: np.ndarray) -> np.ndarray:
    own = np.ones(1) if 0 in process.shared else weights
    return np.repeat(own / own.sum(), occasions := process.offset.size // len(own)) / occasions


def _information(model: Model, rows: Rows, name: str, values: np.ndarray) -> np.ndarray:
    """For each draw, the curvature of a unit's log-likelihood in its predictor, averaged over units."""
    step = STEP * rows.processes[name].scale

    def curvature(eta: Arrays, data: Arrays) -> np.ndarray:
        low, mid, high = (
            model.log_likelihood(NUMPY, {**eta, name: eta[name] + shift}, data) for shift in (-step, 0, step)
        )
        return (2 * mid - low - high) / step**2

    total, start = np.zeros(values.shape[1]), 0
    for block in rows.evaluate(curvature, values):
        total += block @ rows.weights[start : (start := start + block.shape[1])]
    return np.maximum(total / rows.weights.sum(), np.finfo(float).tiny ** 0.5)
