"""The rows that an effect plot predicts, and the observations that it draws under them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ..data.tables import as_frame
from ..errors import ModelError, suggest
from ..formula.factors import factorize
from ..formula.parsed import columns_of

POINTS = 100
RESPONSES = (None, "mean", "observation")  # The kinds of prediction that are on the scale of the data.
WORDS: dict[str | None, str] = {
    "zero": "Pr(structural zero)",
    "maturity": "Pr(mature)",
    "if_mature": "{} if mature",
    "mature_if_zero": "Pr(mature) if {} = 0",
}


def model_of(fit: Any) -> Any:
    if not hasattr(fit, "predict") or not hasattr(fit, "model"):
        raise ModelError(f"This plot needs a fitted model, from sample(), not a {type(fit).__name__}.")
    return fit.model


def _joined(tables: list[Any]) -> pd.DataFrame:
    """The widest table, with the further columns of those that have the same rows."""
    if not all(isinstance(table, pd.DataFrame) for table in tables):
        raise ModelError("This model keeps no table of its own. Give one of its predictors as data=.")
    widest = max(tables, key=lambda table: table.shape[1])
    alike = [table for table in tables if table.index.equals(widest.index)]
    return pd.DataFrame({name: column.array for table in alike for name, column in table.items()})


class Scenarios:
    """A model's table, with the part that each column plays."""

    def __init__(self, fit: Any, kind: str | None = None, data: Any = None) -> None:
        members = list(fit.models.values()) if hasattr(fit, "models") else [fit]  # An average has several.
        self.fit, self.model, self.kind = fit, model_of(members[0]), kind
        sources = [model_of(member).behind(kind) for member in members]
        self.processes = sources[0][0]
        self.own = data is None and hasattr(self.model, "data")
        self.table = _joined([table for _, table in sources]) if data is None else as_frame(data)
        designs = [each.design for own, _ in sources for each in own.values() if each.design is not None]
        groupings = [grouping for design in designs for grouping in design.formula.groupings]
        named = [self.model.arguments["size"]] if "size" in self.model.arguments else []
        fixed = [name for design in designs for name in design.formula.fixed_variables]
        slopes = [name for grouping in groupings for name in columns_of(grouping.effects)]
        self.predictors = [name for name in dict.fromkeys([*named, *fixed, *slopes]) if name in self.table]
        self.groups = list(columns_of(grouping.factor for grouping in groupings))
        self._factors = {name for design in designs for name in design.levels}

    def require(self, *names: str) -> None:
        known = [name for name in dict.fromkeys([*self.predictors, *self.groups]) if name in self.table]
        for name in names:
            if not isinstance(name, str) or name not in known:
                advice = suggest(name, known) if known else "It has none to plot against."
                if "detection" in self.model.arguments and self.kind != "detection":
                    advice += " For a predictor of detection, add kind='detection'."
                raise ModelError(f"{name!r} is not a column that the model predicts from. {advice}")

    def is_factor(self, name: str, most: int = 2) -> bool:
        """Numbers count as a factor when the formula says so, or when they take at most ``most`` values."""
        column = self.table[name]
        measured = types.is_numeric_dtype(column) or column.dtype.kind in "mM"
        declared = name in self._factors or (name in self.groups and name not in self.predictors)
        return declared or not measured or types.is_bool_dtype(column) or column.nunique() <= most

    def levels(self, name: str) -> tuple[list[Any], tuple[str, ...], np.ndarray]:
        """A factor's values, their spellings, and each row's place among them."""
        column = self.table[name]
        factor = factorize(column.array)
        firsts = np.unique(factor.codes, return_index=True)[1]
        return column.iloc[firsts].tolist(), factor.levels.labels, factor.codes

    def typical(self, rows: Any = slice(None)) -> dict[str, Any]:
        """Each predictor's mean, or its commonest level."""
        return {
            name: (column.mode().iloc[0] if self.is_factor(name, 0) else column.mean())
            for name, column in self.table.loc[rows, self.predictors].items()
        }

    def traits(self, group: str) -> list[str]:
        """The predictors and grouping columns that have one value in each level of ``group``."""
        others = [name for name in dict.fromkeys([*self.predictors, *self.groups]) if name in self.table]
        counts = self.table[others].groupby(self.levels(group)[2]).nunique()
        return [name for name in others if counts[name].max() == 1]

    def span(self, name: str, rows: Any = slice(None)) -> Any:
        """Values across the range that these rows have, or that all have if these have only one."""
        column = self.table.loc[rows, name]
        column = column if column.nunique() > 1 else self.table[name]
        low, high = column.min(), column.max()
        if column.dtype.kind in "mM":
            return low + pd.to_timedelta((high - low).total_seconds() * np.linspace(0, 1, POINTS), "s")
        return np.linspace(low, high, POINTS)

    def observed(self) -> np.ndarray | None:
        """One value for each row on the scale of this kind of prediction, if there is such a thing."""
        if not self.own or self.kind not in RESPONSES or self.model.observed.shape != (len(self.table),):
            return None
        with np.errstate(invalid="ignore"):
            return self.model.observed / self.trials()

    def trials(self) -> np.ndarray:
        return self.model.rows.data.get("trials", np.ones(len(self.model.rows)))

    def predict(self, values: Mapping[str, Any], **options: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The centre, lower and upper ends at these values. Binomial observations become proportions."""
        new, trials = pd.DataFrame(values), 1.0
        if self.kind == "observation" and "trials" in self.model.rows.data:
            row = np.argsort(self.trials())[len(self.model.data) // 2]
            counts = sorted(set(self.model.formula.response.columns()) - set(new))
            new, trials = new.assign(**self.model.data[counts].iloc[row]), self.trials()[row]
        table = self.fit.predict(new, kind=self.kind, **options)
        centre, lower, upper = table[["mean", "lower", "upper"]].to_numpy().T
        return centre / trials, lower / trials, upper / trials

    def quantity(self) -> str:
        """What is predicted, in the user's words."""
        kind, count = self.kind, self.model.arguments.get("count", "count")
        if kind not in (*RESPONSES, "link"):
            return WORDS.get(kind, str(kind).replace("_", " ")).format(count)
        formula = getattr(self.model, "formula", None)
        if formula is None:
            return str(self.model.arguments.get("count") or next(iter(self.processes)))
        name = formula.response_name
        if formula.response.is_call("cbind"):
            successes, failures = map(str, formula.response.parts)
            total = failures.removesuffix(f" - {successes}")
            name = f"{successes} / {total if total != failures else f'({successes} + {failures})'}"
        elif "trials" in self.model.rows.data:
            levels = formula.response_levels(self.model.data)
            name = f"Pr({name} = {levels[1]})" if levels else f"Pr({name})"
        linked = kind == "link" and self.model.link.name != "identity"
        return f"{self.model.link.name}({name})" if linked else name
