"""Finding each site's row and each visit's column in the tables that users have."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeseco.data.tables import as_frame
from bayeseco.errors import DataError, DataWarning, listed, suggest, warn
from bayeseco.formula.factors import folded, label, numeral

PLACES = "site|plot|station|point|transect|location|quadrat|route|camera|unit|cell|pond"
IDENTIFIER = re.compile(rf"({PLACES})[ ._]?(id|name|code|no|number)?|id|name|row|unnamed: 0")
NUMBERED = re.compile(r"(\D*)(\d+)")


@dataclass(frozen=True, eq=False)
class Source:
    """A table as it was given, with any named index among its columns."""

    argument: str
    frame: pd.DataFrame
    bare: bool  # An array, whose rows and columns have only their order.
    indexed_by: str | None

    @classmethod
    def read(cls, argument: str, given: Any) -> "Source":
        bare = isinstance(given, np.ndarray | list | tuple)
        if bare and (not len(given) or {np.shape(row) for row in given} != {(np.size(given[0]),)}):
            raise DataError(
                f"{argument} needs a row for each site, all of one length. Put None for a missed visit."
            )
        frame = pd.DataFrame(given) if bare else as_frame(given)
        frame = frame.rename(columns=(lambda at: str(at + 1)) if bare else label).rename_axis(columns=None)
        if frame.index.names == [None] and frame.index.dtype.kind not in "iu" and len(frame):
            frame = frame.rename_axis("index" if "site" in frame else "site")
        names = [str(name) for name in frame.index.names if name is not None]
        if names:
            levels = frame.index.to_frame(index=False).rename(columns=str)
            frame = frame.reset_index(drop=True)
            frame = frame.assign(**{name: levels[name] for name in names if name not in frame})
        return cls(argument, frame, bare, names[0] if names else None)

    def identifier(self, name: str | None, unique: bool = True) -> str | None:
        """The column with this name, or else the one that by its name or its values identifies sites."""
        columns = self.frame.columns
        same = [column for column in columns if name and folded(column) == folded(name)]
        if same or self.indexed_by:
            return same[0] if same else self.indexed_by
        named = [column for column in columns if IDENTIFIER.fullmatch(folded(column))]
        named.sort(key=lambda column: not folded(column).startswith("site"))
        if not unique:
            return next(iter(named), None)
        distinct = (each for each in (*named, *columns[:1]) if self.frame[each].is_unique)
        return next((each for each in distinct if each in named or _is_text(self.frame[each])), None)


def _is_text(column: pd.Series) -> bool:
    return all(isinstance(value, str) and numeral(value) is None for value in column)


def spelled(values: Any) -> pd.Index:
    """Identifiers as text, so that 7, 7.0 and "7" are one site."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return pd.Index([label(value) for value in distinct], dtype=object)[codes]


@dataclass(frozen=True, eq=False)
class Grid:
    """The sites and visits of the observations. Unless the index has a name, it only numbers the rows."""

    source: Source
    sites: pd.Index
    visits: pd.Index

    @classmethod
    def of(cls, source: Source, site: str | None) -> "Grid":
        frame = source.frame
        if site is not None and site not in frame:
            raise DataError(f"{source.argument} has no column {site!r}. {suggest(site, frame.columns)}")
        name = site or source.identifier(None, unique=False) or source.identifier(None)
        if name is None:
            return cls(source, frame.index, frame.columns)
        sites = pd.Index(frame[name])
        if sites.hasnans:
            raise DataError(f"{source.argument} has no {name!r} in row {sites.isna().argmax()}. Fill it in.")
        if not sites.is_unique:
            repeated = listed(sites[sites.duplicated()].unique())
            raise DataError(
                f"{source.argument} has several rows for {name} {repeated}, "
                "but needs one row for each site and a column for each visit. Widen a long table with "
                f"table.pivot(index={name!r}, columns='visit', values=...)."
            )
        return cls(source, sites, frame.columns.drop(name))

    @property
    def name(self) -> str | None:
        return None if self.sites.name is None else str(self.sites.name)

    def rows_in(self, other: Source, key: str | None) -> np.ndarray:
        """Each site's position in a table with a row for each site, whose identifiers are in ``key``."""
        frame, ours = other.frame, self.source
        if self.name and key:
            return self.find(other, frame[key])
        if not (self.name or other.indexed_by or ours.bare or other.bare or frame.index.equals(self.sites)):
            if key and spelled(self.sites).isin(spelled(frame[key])).all():
                raise DataError(
                    f"The index of {ours.argument} could be row numbers or the {key!r} of {other.argument}. "
                    f"Give {ours.argument} a column {key!r}, or name its index with rename_axis({key!r})."
                )
            if len(frame) == len(self.sites) or not self.sites.equals(pd.RangeIndex(len(self.sites))):
                return self.find(other, frame.index)
        if len(frame) != len(self.sites):
            raise DataError(
                f"{other.argument} has {len(frame)} rows for the {len(self.sites)} sites of {ours.argument}. "
                "Give both tables a column 'site' to match them by, or the same rows in the same order."
            )
        one_table = self.visits.isin(frame.columns).all() and frame[self.visits].equals(ours.frame)
        if (self.name or key) and not (ours.bare or other.bare or one_table):
            having, lacking = (ours, other) if self.name else (other, ours)
            warn(
                f"{having.argument} identifies sites by {self.name or key!r} and {lacking.argument} does "
                "not, so their rows are matched by order. Give both that column to be sure.",
                DataWarning,
            )
        return np.arange(len(frame))

    def find(self, other: Source, identifiers: Any) -> np.ndarray:
        theirs, ours = spelled(identifiers), spelled(self.sites)
        by = f"column {identifiers.name!r}" if identifiers.name else "index"
        wanted = np.flatnonzero(theirs.isin(ours))
        theirs = theirs[wanted]
        if not theirs.is_unique:
            repeated = listed(theirs[theirs.duplicated()].unique())
            raise DataError(f"{other.argument} has site {repeated} more than once in its {by}. Keep one row.")
        if (absent := ~ours.isin(theirs)).any():
            raise DataError(
                f"{other.argument} has no row for site {listed(ours[absent])}: its {by} holds "
                f"{listed(identifiers, 3)}. Add the rows, or give both tables one column of identifiers."
            )
        return wanted[theirs.get_indexer(ours)]

    def visit_of(self, names: Iterable[Any]) -> np.ndarray | None:
        """The visit that each name stands for: by its column's name, that name's number, or its place."""
        given, numbers = spelled(pd.Series(names)), numbers_in(self.visits)
        places = [str(at + 1) for at in range(len(self.visits))]
        for known in (self.visits, numbers, places if numbers is None or "1" not in numbers[1:] else None):
            if known is not None and given.isin(known).all():
                return pd.Index(known).get_indexer(given)
        return None

    def columns_in(self, argument: str, names: Sequence[str]) -> list[str]:
        """A table's columns for one covariate, in the order of the visits."""
        if len(names) == len(self.visits):
            numbers = numbers_in(names)
            for spelling in (names, numbers or names):
                if (visits := self.visit_of(spelling)) is not None:
                    return [names[at] for at in np.argsort(visits)]
            in_order = numbers == [str(at) for at in range(len(names))]
            if in_order or not (numbers or self.visits.isin(names).any()):
                return list(names)
        raise DataError(
            f"{argument} has the columns {listed(names)}, but the visits are {listed(self.visits)}. "
            "Give it one column for each visit, with the same names or numbers."
        )


def numbers_in(names: Iterable[str]) -> list[str] | None:
    """The numbers of a series of names such as y1, y2, y3, or None if they are no series."""
    found = [NUMBERED.fullmatch(name) for name in names]
    numbers = [str(int(each[2])) for each in found if each]
    is_series = len(set(numbers)) == len(found) and len({each[1] for each in found if each}) == 1
    return numbers if is_series else None
