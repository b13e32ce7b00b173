"""WAIC and leave-one-out cross-validation (Vehtari, Gelman and Gabry 2017), a few observations at a time."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from ..errors import ModelError
from ..threads import mapped
from .pareto import body_length, pareto_limit, smooth_tail
from .weights import frequencies

BLOCK = 2**17  # Log-likelihoods worked on at once, however large the blocks that arrive.
MOST_WAIC_PENALTY = 0.4


@dataclass(frozen=True, eq=False, repr=False)
class Criterion:
    """An estimate of predictive error on the deviance scale: lower is better.

    Attributes
    ----------
    name
        ``"WAIC"`` or ``"LOO"``.
    pointwise, pointwise_penalty
        The value and the effective number of parameters for one observation of each column.
    weights
        How many observations each column stands for.
    draws
        The number of posterior draws behind it.
    pareto_k
        For LOO, the Pareto shape of each column's importance ratios; 0 where its value is exact.
    groups
        Each column's group, when whole groups were left out. Standard errors then count groups.
    """

    name: str
    pointwise: np.ndarray
    pointwise_penalty: np.ndarray
    weights: np.ndarray
    draws: int
    pareto_k: np.ndarray | None = None
    groups: np.ndarray | None = None

    def __post_init__(self) -> None:
        for array in vars(self).values():
            if isinstance(array, np.ndarray):
                array.flags.writeable = False

    @property
    def value(self) -> float:
        """-2 times ``elpd``."""
        return float(self.weights @ self.pointwise)

    @property
    def se(self) -> float:
        """The standard error of ``value``."""
        return _total_se(self.pointwise, self.weights, self.groups)

    @property
    def penalty(self) -> float:
        """The effective number of parameters."""
        return float(self.weights @ self.pointwise_penalty)

    @property
    def elpd(self) -> float:
        """The expected log predictive density."""
        return -self.value / 2

    @property
    def unreliable(self) -> np.ndarray:
        """The positions of the columns whose Pareto k (LOO) or penalty (WAIC) is too high."""
        figures = self.pointwise_penalty if self.pareto_k is None else self.pareto_k
        return np.flatnonzero((figures > self._limit) & (self.weights > 0))

    def spread(self, columns: np.ndarray, weights: np.ndarray) -> Self:
        """A copy with the values of these columns, which may repeat, under new weights."""
        return dataclasses.replace(
            self,
            pointwise=self.pointwise[columns],
            pointwise_penalty=self.pointwise_penalty[columns],
            weights=frequencies(weights, len(columns)),
            pareto_k=None if self.pareto_k is None else self.pareto_k[columns],
        )

    def with_refits(self, columns: ArrayLike, elpd: ArrayLike) -> Self:
        """A copy in which some columns have the exact log predictive density of a fit made without them."""
        columns = np.asarray(columns, dtype=int)
        pointwise = self.pointwise.copy()
        pointwise[columns] = -2 * np.asarray(elpd, dtype=float)
        penalty = self.pointwise_penalty + (pointwise - self.pointwise) / 2
        k = None if self.pareto_k is None else self.pareto_k.copy()
        if k is not None:
            k[columns] = 0
        return dataclasses.replace(self, pointwise=pointwise, pointwise_penalty=penalty, pareto_k=k)

    @property
    def _limit(self) -> float:
        return MOST_WAIC_PENALTY if self.pareto_k is None else pareto_limit(self.draws)

    def __repr__(self) -> str:
        total, doubtful = self.weights.sum(), self.weights[self.unreliable].sum()
        text = (
            f"{self.name} {self.value:.1f} (se {self.se:.1f}), with {self.penalty:.1f} effective parameters, "
            f"from {total:.0f} observations and {self.draws} draws."
        )
        if not doubtful:
            return text
        figure, step = (
            ("The penalty", "Use loo() instead.")
            if self.pareto_k is None
            else ("Pareto k", "Look at them (.unreliable), then use loo(refit=True) or a wider family.")
        )
        return (
            f"{text}\n{figure} is above {self._limit:.2g} for {doubtful:.0f} of {total:.0f} observations, "
            f"so {self.name} may be too low. {step}"
        )


def waic(blocks: Iterable[np.ndarray], weights: ArrayLike | None = None) -> Criterion:
    """The widely applicable information criterion, -2 (lppd - p_waic).

    Parameters
    ----------
    blocks
        Log-likelihood arrays (chain, draw, some observations), read once and in order, or one such array.
    weights
        How many identical observations each column stands for.

    Examples
    --------
    >>> waic([np.full((4, 100, 2), -1.0)], weights=[40, 10]).value
    100.0
    """
    (elpd, penalty), draws = _by_observation(blocks, _waic_terms)
    return Criterion("WAIC", -2 * elpd, penalty, frequencies(weights, len(elpd)), draws)


def loo(blocks: Iterable[np.ndarray], weights: ArrayLike | None = None) -> Criterion:
    """Leave-one-out cross-validation by Pareto-smoothed importance sampling, as R's ``loo(r_eff = 1)``.

    The arguments are those of ``waic``. Of the observations that share a column, one is left out at a time.

    Examples
    --------
    >>> loo([np.full((4, 100, 2), -1.0)], weights=[40, 10])
    LOO 100.0 (se 0.0), with 0.0 effective parameters, from 50 observations and 400 draws.
    """
    (elpd, penalty, k), draws = _by_observation(blocks, _loo_terms)
    return Criterion("LOO", -2 * elpd, penalty, frequencies(weights, len(elpd)), draws, k)


def log_predictive_density(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """The log of each observation's mean likelihood, from blocks like those of ``waic``.

    Examples
    --------
    >>> log_predictive_density(np.full((4, 100, 2), -1.0))
    array([-1., -1.])
    """
    return np.concatenate(
        [logsumexp(block, axis=(0, 1)) - np.log(block[..., 0].size) for block in _each(blocks)]
    )


def difference_se(first: Criterion, second: Criterion) -> float:
    """The standard error of ``first.value - second.value``, from their differences for each observation.

    Examples
    --------
    >>> difference_se(waic(np.full((4, 100, 2), [-1.0, -2.0])), waic(np.full((4, 100, 2), -1.0)))
    2.0
    """
    if not np.array_equal(first.weights, second.weights):
        raise ModelError("These criteria are for different observations. Fit both models to the same rows.")
    return _total_se(first.pointwise - second.pointwise, first.weights, first.groups)


def _total_se(pointwise: np.ndarray, weights: np.ndarray, groups: np.ndarray | None) -> float:
    deviations = pointwise - weights @ pointwise / weights.sum()
    if groups is not None:
        deviations, weights = np.bincount(groups, weights * deviations), np.bincount(groups, weights) > 0
    count, squares = weights.sum(), weights @ deviations**2
    return float(np.sqrt(count * squares / (count - 1))) if count > 1 else np.nan


def _each(blocks: Iterable[np.ndarray]) -> Iterable[np.ndarray]:
    return map(np.asarray, [blocks] if isinstance(blocks, np.ndarray) and blocks.ndim < 4 else blocks)


def _by_observation(
    blocks: Iterable[np.ndarray], terms: Callable[[np.ndarray], list[np.ndarray]]
) -> tuple[np.ndarray, int]:
    """Apply ``terms`` to private copies (observation, draw), and join its results."""
    sizes: list[int] = []

    def of_part(part: tuple[int, np.ndarray]) -> np.ndarray:
        rows = part[1].transpose(2, 0, 1).astype(float, order="C").reshape(-1, sizes[0])
        if not (finite := np.isfinite(rows).all(axis=1)).all():
            raise ModelError(
                f"The log-likelihood of observation {part[0] + finite.argmin()} (counting from 0) is not "
                "finite in some draws. Check that the model allows its value."
            )
        return np.array(terms(rows))

    found = mapped(of_part, _parts(blocks, sizes))
    if not found:
        raise ModelError("There are no log-likelihoods. Give at least one observation, in unused blocks.")
    return np.hstack(found), sizes[0]


def _parts(blocks: Iterable[np.ndarray], sizes: list[int]) -> Iterator[tuple[int, np.ndarray]]:
    """Small blocks, each after the number of observations before it. Notes their draws in ``sizes``."""
    done = 0
    for block in _each(blocks):
        size = block.shape[0] * block.shape[1] if block.ndim == 3 else 0
        sizes.append(size)
        if size < 2 or size != sizes[0]:
            raise ModelError(
                "Each block of log-likelihoods must be an array (chain, draw, observation) with the same "
                f"draws, at least two, but one has shape {block.shape}."
            )
        step = max(1, BLOCK // size)
        for first in range(0, block.shape[2], step):
            yield done + first, block[..., first : first + step]
        done += block.shape[2]


def _log_mean_density(rows: np.ndarray) -> np.ndarray:
    largest = rows.max(axis=1)
    density = rows - largest[:, None]
    return largest + np.log(np.exp(density, out=density).mean(axis=1))


def _waic_terms(rows: np.ndarray) -> list[np.ndarray]:
    penalty = rows.var(axis=1, ddof=1)
    return [_log_mean_density(rows) - penalty, penalty]


def _loo_terms(rows: np.ndarray) -> list[np.ndarray]:
    fitted, least = _log_mean_density(rows), rows.min(axis=1)
    ratios = np.subtract(least[:, None], rows, out=rows)
    body = body_length(ratios.shape[1])
    ratios.partition(body - 1)
    top = np.sort(ratios[:, body - 1 :])
    tail, k = smooth_tail(top)
    # Below the tail, weight times likelihood is the same in every draw, so no draw's place is needed.
    change = tail - top[:, 1:]
    shift = change.max(axis=1, initial=0)
    weighted = body * np.exp(-shift) + np.exp(change - shift[:, None]).sum(axis=1)
    total = np.exp(ratios[:, :body]).sum(axis=1) + np.exp(tail).sum(axis=1)
    elpd = least + shift + np.log(weighted / total)
    return [elpd, fitted - elpd, k]
