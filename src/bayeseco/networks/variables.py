"""A table's columns as the nodes of a network, and back again."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeseco.errors import DataError, DataWarning, ModelError, listed, suggest, warn

FAMILIES = ("gaussian", "binomial", "poisson", "categorical")
SYNONYMS = {"normal": "gaussian", "binary": "binomial", "bernoulli": "binomial", "multinomial": "categorical"}
MOST_LEVELS = 30
IDENTIFIER = re.compile(r"(^|[\W_])(id|ring|tag)$", re.IGNORECASE)


@dataclass(frozen=True)
class Variable:
    """One column, and its coding as one node or, for three or more categories, as several."""

    name: str
    family: str
    levels: tuple[Any, ...] = ()
    centre: float = 0.0
    scale: float = 1.0

    @property
    def nodes(self) -> tuple[str, ...]:
        if len(self.levels) > 2:
            return tuple(f"{self.name}[{level}]" for level in self.levels[1:])
        return (self.name,)

    @property
    def codings(self) -> list[str]:
        """What each node's numbers mean."""
        if self.levels:
            return [f"1 = {level}, baseline {self.levels[0]}" for level in self.levels[1:]]
        if self.family == "poisson":
            return ["counts"]
        return [f"standardised: mean {self.centre:.6g}, sd {self.scale:.6g}"]

    def encode(self, column: pd.Series) -> np.ndarray:
        """One row for each node. Missing values stay missing."""
        if not self.levels:
            return ((_numbers(column, self.family) - self.centre) / self.scale)[None]
        codes = pd.Index(self.levels, dtype=object).get_indexer(pd.Index(column.astype(object), dtype=object))
        missing = column.isna().to_numpy()
        if (unseen := (codes < 0) & ~missing).any():
            raise DataError(
                f"Column {self.name!r} holds {column[unseen].iloc[0]!r}, a level that the network has not seen. "
                f"Its levels are {', '.join(map(repr, self.levels))}."
            )
        return np.where(missing, np.nan, codes == np.arange(1, len(self.levels))[:, None])

    def decode(self, values: np.ndarray) -> Any:
        if self.levels:
            codes = (np.arange(1, len(self.levels)) @ values).astype(int)
            numeric = self.family == "binomial" and pd.Index(self.levels).dtype.kind in "biuf"
            return np.array(self.levels)[codes] if numeric else pd.Categorical.from_codes(codes, self.levels)
        return (
            values[0].astype(np.int64) if self.family == "poisson" else values[0] * self.scale + self.centre
        )


def describe(frame: pd.DataFrame, families: Mapping[str, str]) -> tuple[Variable, ...]:
    """The coding of each column of a table without missing values."""
    for name in families:
        if str(name) not in frame.columns:
            raise ModelError(
                f"families= names {name!r}, which is not a column. {suggest(name, frame.columns)}"
            )
    asked = {str(name): _family(name, family) for name, family in families.items()}
    variables = tuple(_variable(frame[name], asked.get(name)) for name in frame.columns)
    nodes = pd.Index([node for variable in variables for node in variable.nodes])
    if not nodes.is_unique:
        raise DataError(
            f"Two nodes would be named {listed(nodes[nodes.duplicated()])}. Rename a column or a level."
        )
    return variables


def with_text_names(frame: pd.DataFrame) -> pd.DataFrame:
    renamed = frame.rename(columns=str)
    if not renamed.columns.is_unique:
        raise DataError(
            f"Columns {listed(renamed.columns[renamed.columns.duplicated()])} are repeated. Rename them."
        )
    return renamed


def _family(name: str, family: str) -> str:
    known = SYNONYMS.get(str(family).lower(), str(family).lower())
    if known not in FAMILIES:
        raise ModelError(
            f"families= gives {name!r} the unknown family {family!r}. {suggest(family, FAMILIES)}"
        )
    return known


def _variable(column: pd.Series, family: str | None) -> Variable:
    name, distinct = str(column.name), column.nunique()
    if distinct < 2:
        raise DataError(f"Column {name!r} is constant in the complete rows, so it can have no arcs. Drop it.")
    if family is None:
        _refuse_identifier(column, distinct)
        family = (
            "binomial" if distinct == 2 else "gaussian" if column.dtype.kind in "iufmM" else "categorical"
        )
    if family == "binomial" and distinct > 2:
        raise DataError(
            f"Column {name!r} has {distinct} values, but a binomial node needs two. Give it another family."
        )
    if family in ("binomial", "categorical"):
        return Variable(name, family if distinct > 2 else "binomial", _levels(column))
    values = _numbers(column, family)
    if family == "poisson":
        return Variable(name, family)
    if np.ptp(values) <= 1e-13 * np.abs(values).max():
        raise DataError(
            f"Column {name!r} is constant but for rounding error, so it can have no arcs. Drop it."
        )
    return Variable(name, family, (), float(values.mean()), float(values.std(ddof=1)))


def _refuse_identifier(column: pd.Series, distinct: int) -> None:
    name = str(column.name)
    if column.dtype.kind in "iuf":
        values = _numbers(column, "gaussian")
        whole = distinct > 2 and (values == np.round(values)).all()
        serial = distinct == len(column) >= 10 and np.ptp(values) == distinct - 1
        if whole and (serial or IDENTIFIER.search(name)):
            raise DataError(
                f"Column {name!r} looks like an identifier or a row number. Drop it, set it aside with "
                f"group={name!r}, or, if it is a measurement, say families={{{name!r}: 'gaussian'}}."
            )
    elif column.dtype.kind not in "mM" and distinct > 2:
        text = pd.to_numeric(column.astype(object), errors="coerce").isna().to_numpy()
        if 0 < column[text].nunique() < distinct / 4:
            raise DataError(
                f"Column {name!r} is numbers but for {listed(column[text].unique())}. Correct those, "
                f"or say families={{{name!r}: 'categorical'}}."
            )
        if distinct > min(MOST_LEVELS, len(column) / 2):
            raise DataError(
                f"Column {name!r} has {distinct} categories in {len(column)} rows, so it looks like an identifier. "
                f"Drop it, set it aside with group={name!r}, or give its family in families=."
            )


def _levels(column: pd.Series) -> tuple[Any, ...]:
    levels = pd.Categorical(column).remove_unused_categories().categories.tolist()
    folded = pd.Index([str(level).strip().casefold() for level in levels])
    if not folded.is_unique and not isinstance(column.dtype, pd.CategoricalDtype):
        alike = listed(
            level for level, same in zip(levels, folded.duplicated(keep=False), strict=True) if same
        )
        warn(
            f"In column {column.name!r}, {alike} differ only by case or spaces, and are taken as different levels. "
            "Correct them if they are typing slips, or make the column categorical to confirm them.",
            DataWarning,
        )
    return tuple(levels)


def _numbers(column: pd.Series, family: str) -> np.ndarray:
    """Floats, with dates and durations in days."""
    if column.dtype.kind == "M":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    if column.dtype.kind == "m":
        column = pd.to_timedelta(column) / pd.Timedelta(days=1)
    numbers = column if column.dtype.kind in "biuf" else pd.to_numeric(column.astype(object), errors="coerce")
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    wrong, needed = ~np.isfinite(values), "finite numbers"
    if family == "poisson":
        wrong, needed = wrong | (values < 0) | (values != np.round(values)), "whole numbers from 0 up"
    if (wrong := wrong & column.notna().to_numpy()).any():
        raise DataError(
            f"Column {column.name!r} holds {listed(column[wrong], 1)} in row {column.index[wrong][0]}, but a "
            f"{family} node needs {needed}. Correct it, or give the column another family."
        )
    return values
