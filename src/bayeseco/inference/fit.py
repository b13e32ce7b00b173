"""A posterior with its model."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeseco import diagnostics
from bayeseco.errors import ModelError
from bayeseco.inference import simulation
from bayeseco.inference.ops import NUMPY
from bayeseco.inference.rows import Rows
from bayeseco.posterior import Posterior

Seed = int | np.random.Generator | None


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Posterior):
    """A fitted model, from ``model.sample()``.

    Examples
    --------
    >>> import bayeseco as be
    >>> fit = be.GLMM("eggs ~ breed", be.datasets.load("hens")).sample(seed=1)
    >>> fit.predict({"breed": ["K", "N"]})["mean"].round().tolist()
    [223.0, 218.0]
    """

    model: Any = field(kw_only=True)

    @property
    def parameters(self) -> np.ndarray:
        """The draws of the model's own parameters as (parameter, draw), chain after chain."""
        return self.values.reshape(len(self.values), -1)[: len(self.values) - len(self.derived)]

    def predict(
        self,
        new: Any = None,
        kind: str | None = None,
        *,
        groups: str = "known",
        level: float = 0.95,
        seed: Seed = 0,
        **options: Any,
    ) -> pd.DataFrame:
        """The posterior ``mean`` and the interval from ``lower`` to ``upper``, for each row.

        Parameters
        ----------
        new
            A table or a path. By default, the rows that were fitted.
        kind
            What to predict, such as ``"mean"`` or ``"observation"``. Each model lists its own.
        groups
            ``"known"`` uses each row's own group effect, a new group's for an unseen level, and none if the
            grouping column is absent. ``"new"`` treats all groups as new, and ``"none"`` leaves them out.
        """
        if not 0 < level < 1:
            raise ModelError(f"level must be between 0 and 1, such as 0.95, but is {level}.")
        query = self.model.query(new, kind, **options)
        tails = [(1 - level) / 2, (1 + level) / 2]
        parts = [np.empty((3, 0))]
        for block in query.evaluate(self.model.rows, self.parameters, seed, groups):
            ordered = np.array(block.T, dtype=float, order="C")
            ordered.sort()
            parts.append(np.vstack([ordered.mean(axis=1), *(_quantile(ordered, tail) for tail in tails)]))
        return query.labels.assign(**dict(zip(("mean", "lower", "upper"), np.hstack(parts), strict=True)))

    def predict_draws(
        self,
        new: Any = None,
        kind: str | None = None,
        *,
        groups: str = "known",
        seed: Seed = 0,
        **options: Any,
    ) -> np.ndarray:
        """The draws that `predict` summarises, as (chain, draw, row), for contrasts and sums."""
        query = self.model.query(new, kind, **options)
        return np.hstack(list(query.evaluate(self.model.rows, self.parameters, seed, groups))).reshape(
            *self.values.shape[1:], -1
        )

    def simulate(self, seed: Seed = None, n: int | None = None, groups: str = "known") -> Any:
        """A data set from the posterior predictive distribution, or a list of ``n``."""
        rng = np.random.default_rng(seed)
        return simulation.datasets(self.model, self.some(simulation.count(n), rng), rng, n, groups)

    def some(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """`parameters` at ``count`` random draws."""
        total = self.parameters.shape[1]
        return self.parameters[:, rng.choice(total, count, replace=count > total)]

    def log_likelihoods(self, rows: Rows | None = None, groups: str = "known") -> Iterator[np.ndarray]:
        """Pointwise log-likelihoods as (chain, draw, unit), one block of units after another."""
        blocks = (self.model.rows if rows is None else rows).evaluate(
            lambda eta, data: self.model.log_likelihood(NUMPY, eta, data),
            self.parameters,
            np.random.default_rng(0),
            groups,
        )
        return (block.reshape(*self.values.shape[1:], -1) for block in blocks)

    def waic(self) -> diagnostics.Criterion:
        """The widely applicable information criterion, conditional on group effects."""
        return self._waic

    def loo(self) -> diagnostics.Criterion:
        """Leave-one-out cross-validation by Pareto-smoothed importance sampling."""
        return self._loo

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit with its model and data to one NetCDF file, which `bayeseco.load` opens."""
        from bayeseco import storage

        storage.save(self, path)

    @cached_property
    def _waic(self) -> diagnostics.Criterion:
        return diagnostics.waic(self.log_likelihoods(), self.model.rows.weights)

    @cached_property
    def _loo(self) -> diagnostics.Criterion:
        return diagnostics.loo(self.log_likelihoods(), self.model.rows.weights)

    def _heading(self) -> str:
        return repr(self.model)


def _quantile(ordered: np.ndarray, probability: float) -> np.ndarray:
    """Of sorted rows. NumPy's own would partition them again."""
    below, part = divmod(probability * (ordered.shape[1] - 1), 1)
    low, high = ordered[:, int(below)], ordered[:, min(int(below) + 1, ordered.shape[1] - 1)]
    return np.where(low == high, low, (1 - part) * low + part * high)
