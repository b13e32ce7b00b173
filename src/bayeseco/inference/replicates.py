"""Data simulated from a fit, laid out beside the observed data for `diagnostics.residuals`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayeseco.inference import units
from bayeseco.inference.process import Process

if TYPE_CHECKING:
    from bayeseco.inference.fit import Fit

DRAWS, SETS = 25, 20  # Posterior draws, and data sets simulated from each.
MOST_CELLS = 4000  # Of larger data, a random part is checked.


@dataclass(frozen=True, eq=False)
class Replicates:
    """``responses`` is (draw, set, unit, occasion) with the data as set 0, and zero where not ``seen``."""

    fit: "Fit"
    chosen: np.ndarray
    responses: np.ndarray
    seen: np.ndarray

    @property
    def totals(self) -> np.ndarray:
        """(draw, set, unit), summed over the occasions."""
        return self.responses.sum(axis=-1)

    @property
    def cells(self) -> np.ndarray:
        """(draw, set, cell), for each unit and occasion that was seen."""
        return self.responses.reshape(DRAWS, SETS + 1, -1).compress(self.seen.ravel(), axis=-1)

    def predictors(self) -> dict[str, pd.Series]:
        """Each predictor that varies, at each cell."""
        found = {}
        for process in self.fit.model.rows.processes.values():
            for name, values in self._predictors(process):
                own = values if len(values) == 1 else values[self.chosen]
                own = own.reshape(len(own), -1)
                if own.shape[1] in (1, self.seen.shape[1]):
                    found[name] = pd.Series(np.broadcast_to(own, self.seen.shape)[self.seen])
        return {name: values for name, values in found.items() if values.nunique() > 1}

    def _predictors(self, process: Process) -> Iterator[tuple[str, np.ndarray]]:
        """The user's own columns if the model keeps them for each unit, or else those of the design."""
        table = units.table(self.fit.model)
        names = () if process.design is None else process.design.formula.fixed_variables
        if all(name in table for name in names):
            for name in names:
                values = table[name].to_numpy()
                yield name, values.astype(object) if name in process.design.levels else values
        else:
            for number, scalar in enumerate(process.coefficients):
                yield scalar.name, process.matrix[..., number]


def replicate(fit: "Fit", rng: np.random.Generator, among: np.ndarray | bool = True) -> Replicates:
    """Simulate the units that ``among`` marks, or a sample of them if they are many."""
    model = fit.model
    observed = model.observed.reshape(len(model.rows), -1)
    eligible = replace(model.rows, weights=model.rows.weights * among)
    chosen = units.sample(eligible, max(MOST_CELLS // observed.shape[1], 200), rng)
    values = np.repeat(fit.some(DRAWS, rng), SETS + 1, axis=1)
    blocks = model.rows.take(chosen).evaluate(lambda eta, data: model.random(eta, data, rng), values, rng)
    responses = np.hstack(list(blocks), dtype=float).reshape(DRAWS, SETS + 1, len(chosen), -1)
    responses[:, 0] = observed[chosen]
    seen = ~np.isnan(responses[0, 0])
    responses[..., ~seen] = 0
    return Replicates(fit, chosen, responses, seen)
