"""Observations by site and visit, lined up with the covariates of both."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeseco.errors import DataError, DataWarning, ModelError, listed, suggest, warn
from bayeseco.formula import Formula
from bayeseco.formula.factors import folded
from bayeseco.formula.rows import cells, require_rows
from bayeseco.models.site_matching import NUMBERED, Grid, Source, numbers_in, spelled

VISIT = re.compile(r"(visit|occasion|survey|replicate|rep|round)[ ._]?(id|no|number)?")
SUSPECT_FROM = 8  # With this many sites, a column of counts is unlikely to be the only one without ties.

Covariates = dict[str, pd.Series]
"""Of visits: every site's first visit, then every site's second, and so on."""


@dataclass(frozen=True, eq=False)
class Survey:
    table: pd.DataFrame  # Sites by visits, with NaN for a missed visit.
    sites: pd.DataFrame
    visits: pd.DataFrame  # A row for each visit made, site by site, with the covariates of its site too.
    arguments: dict[str, Any]  # Tables that give this survey again.

    @property
    def made(self) -> np.ndarray:
        return self.table.notna().to_numpy()

    @property
    def y(self) -> np.ndarray:
        return np.ascontiguousarray(self.table.fillna(0))


def read_survey(
    argument: str,
    observations: Any,
    sites: Any,
    visits: Any,
    site: str | None,
    formulas: dict[str, Formula],
    binary: bool = False,
) -> Survey:
    """Keep what the formulas use. Sites and visits that lack any of it are dropped, with a warning."""
    state, detection = formulas.values()
    grid = Grid.of(Source.read(argument, observations), site)
    variables = list(dict.fromkeys([*state.variables, *detection.variables]))
    y = _observations(grid, variables, binary)
    of_sites = pd.DataFrame(index=grid.sites)
    if sites is not None:
        source = Source.read("sites", sites)
        key = source.identifier(grid.name)
        of_sites = source.frame.take(grid.rows_in(source, key))
        if key and not grid.name:
            grid = replace(grid, sites=pd.Index(of_sites[key]))
    of_visits, offered = _visit_covariates(grid, visits, variables, ~np.isnan(y))

    site_name, own = grid.name or "site", {}
    for name in variables:
        if name == grid.name:
            of_visits.pop(name, None)
        elif name in of_sites or (name in of_visits and name in state.variables):
            own[name] = _of_sites(name, of_sites.get(name), of_visits.pop(name, None), grid)
        elif name not in of_visits and name != site_name and (name != "visit" or name in state.variables):
            known = [*of_sites, *offered, site_name, *["visit"] * (name not in state.variables)]
            raise DataError(f"Neither sites nor visits has {name!r}. {suggest(name, dict.fromkeys(known))}")
    return _complete(grid, y, pd.DataFrame(own, index=range(len(y))), of_visits)


def _observations(grid: Grid, variables: list[str], binary: bool) -> np.ndarray:
    argument, table = grid.source.argument, grid.source.frame[grid.visits]
    require_rows(table)
    if strays := _strays(table, variables, grid.name is not None):
        raise DataError(
            f"In {argument}, {listed(strays)} may not be visits. Keep only the visits and an identifier, "
            "and give covariates as sites= or visits=. Name an identifier with site=. If all are visits, "
            "call them y1, y2 and so on."
        )
    if table.columns.empty:
        raise DataError(f"{argument} has no visits. Give it a column for each.")
    y = np.column_stack(
        [pd.to_numeric(table[name].astype(object), errors="coerce").astype(float) for name in table]
    )
    empty = np.column_stack([pd.isna(cells(table[name])) for name in table])
    valid = (y >= 0) & (y == np.round(y)) & (y <= 1 if binary else np.isfinite(y))
    if (wrong := ~valid & ~empty).any():
        row, column = np.argwhere(wrong)[0]
        rule = (
            "0 or 1 (for counts use NMixture, or clip them to 1)" if binary else "a whole number, 0 or more"
        )
        raise DataError(
            f"{argument} has {listed([table.iat[row, column]])} for site {grid.sites[row]} in column "
            f"{grid.visits[column]!r}, but must be {rule}. Leave a missed visit empty."
        )
    return y


def _strays(table: pd.DataFrame, variables: list[str], identified: bool) -> list[str]:
    """Columns that look like covariates or identifiers. Whole numbers among them would pass for counts."""
    if used := [name for name in table if name in variables or VISIT.fullmatch(folded(name))]:
        return used
    series: dict[str, list[str]] = {}
    for name in table:
        if found := NUMBERED.fullmatch(name):
            series.setdefault(found[1], []).append(name)
    longest = max(series.values(), key=len, default=[])
    if len(longest) > 1:
        # Dates such as may3, may17, june2 are several series too, but not ones that count from the start.
        counted = {"1", "2"} <= set(numbers_in(longest) or ())
        return [name for name in table if name not in longest and (counted or not re.search(r"\d", name))]
    untied = [name for name in table if table[name].is_unique]
    suspect = not identified and len(table) >= SUSPECT_FROM and len(untied) == 1 < table.shape[1]
    return untied if suspect else []


def _visit_covariates(
    grid: Grid, visits: Any, variables: list[str], made: np.ndarray
) -> tuple[Covariates, list[str]]:
    """The covariates that are used, and the names of all."""
    if visits is None:
        return {}, []
    if isinstance(visits, Mapping) and any(
        isinstance(each, str | os.PathLike | Mapping) or np.ndim(each) > 1 for each in visits.values()
    ):
        found = {}
        for name in (name for name in variables if name in visits):
            source = Source.read(f"visits[{name!r}]", visits[name])
            spare = source.frame.shape[1] != len(grid.visits)
            key = source.identifier(grid.name) if spare else None
            columns = grid.columns_in(source.argument, [each for each in source.frame if each != key])
            found[name] = _stacked(source.frame[columns], grid.rows_in(source, key))
        return found, list(visits)

    source = Source.read("visits", visits)
    if source.bare:
        raise DataError("visits needs the covariates' names. Give a dict, such as visits={'wind': array}.")
    frame, wide = source.frame, {}
    for name in (name for name in variables if name not in frame):
        ends = {each[len(name) :].lstrip("._ "): each for each in frame if each.startswith(name)}
        if ends := {end: each for end, each in ends.items() if end.isdecimal() or end in grid.visits}:
            wide[name] = [ends[end] for end in grid.columns_in(f"{name!r} in visits", list(ends))]
    if wide:
        rows = grid.rows_in(source, source.identifier(grid.name))
        wide |= {name: [name] * len(grid.visits) for name in variables if name in frame}
        return {name: _stacked(frame[columns], rows) for name, columns in wide.items()}, list(frame)
    if not (used := [name for name in variables if name in frame]):
        return {}, [*frame, *(found[1].rstrip("._ ") for found in map(NUMBERED.fullmatch, frame) if found)]
    rows = _long_rows(grid, source, made).ravel(order="F")
    return {name: frame[name].reset_index(drop=True).reindex(rows) for name in used}, list(frame)


def _stacked(table: pd.DataFrame, rows: np.ndarray) -> pd.Series:
    return pd.concat([column.take(rows) for _, column in table.items()], ignore_index=True)


def _long_rows(grid: Grid, source: Source, made: np.ndarray) -> np.ndarray:
    """For each site and visit, its row in a long table, or -1."""
    frame, (n_sites, n_visits) = source.frame, made.shape
    named = sorted(
        (each for each in frame if VISIT.fullmatch(folded(each))), key=lambda each: each != "visit"
    )
    spelt = (each for each in frame if numbers_in(grid.visits) is None or not grid.visits[0].isdecimal())
    column = next(iter(named), None) or next(
        (each for each in spelt if spelled(frame[each]).isin(grid.visits).all()), None
    )
    key = source.identifier(grid.name, unique=False)
    key = None if key == column else key
    if column is None:
        if key or len(frame) != made.size:
            raise DataError(
                f"visits has the columns {listed(frame)}, and none says which visit a row is. Add a column "
                f"'visit' that holds {listed(grid.visits)}, or their numbers from 1."
            )
        warn(
            "visits has no columns 'site' and 'visit', so its rows are taken as all visits to the first "
            "site, then all to the second, and so on. Add the two columns to be sure.",
            DataWarning,
        )
        return np.arange(made.size).reshape(made.shape)
    if (visit := grid.visit_of(frame[column])) is None:
        raise DataError(
            f"Column {column!r} of visits holds {listed(frame[column].unique())}, but the visits are "
            f"{listed(grid.visits)}. Use those names, or their numbers from 1."
        )
    if key is None and len(frame) > n_visits:
        raise DataError(f"visits does not say which site a row is. Add a column {grid.name or 'site'!r}.")
    if key is None:  # One row for each visit, which holds at every site.
        row, site = np.divmod(np.arange(len(frame) * n_sites), n_sites)
    else:
        site = _sites_of(grid, frame[key])
        row = np.flatnonzero(site >= 0)
        site = site[row]
    rows, times = np.full(made.shape, -1), np.zeros(made.shape, dtype=int)
    rows[site, visit[row]] = row
    np.add.at(times, (site, visit[row]), 1)
    if (wrong := (times > 1) | (made & (times == 0))).any():
        at = tuple(np.argwhere(wrong)[0])
        raise DataError(
            f"visits has {times[at]} rows for site {grid.sites[at[0]]}, visit {grid.visits[at[1]]!r}. "
            "Give one for each visit that was made, with sites spelt the same in both tables."
        )
    return rows


def _sites_of(grid: Grid, identifiers: pd.Series) -> np.ndarray:
    ours, theirs = spelled(grid.sites), spelled(identifiers)
    if not grid.name and not (ours.is_unique and set(ours) == set(theirs)):
        raise DataError(
            f"visits identifies sites by {identifiers.name!r}, and {grid.source.argument} does not. "
            "Give it that column too."
        )
    return ours.get_indexer(theirs)


def _of_sites(name: str, own: pd.Series | None, by_visit: pd.Series | None, grid: Grid) -> pd.Series:
    """A covariate with one value at each site. A long table may repeat it on every visit."""
    parts = [part for part in (own, by_visit) if part is not None]
    if by_visit is None:
        return parts[0].reset_index(drop=True)
    values = pd.concat(parts, ignore_index=True)
    by_site = values.groupby(np.arange(len(values)) % len(grid.sites))
    if (varies := by_site.nunique() > 1).any():
        way_out = "Use it for detection, or summarise it by site" if own is None else "Rename one of them"
        raise ModelError(
            f"{name!r} is used as a covariate of sites, but visits gives it another value or several at site "
            f"{grid.sites[varies.to_numpy().argmax()]}. {way_out}."
        )
    return by_site.first()


def _complete(grid: Grid, y: np.ndarray, sites: pd.DataFrame, visits: Covariates) -> Survey:
    observed = ~np.isnan(y)
    gaps = {name: np.asarray(pd.isna(cells(sites[name])))[:, None] for name in sites}
    gaps |= {name: np.reshape(pd.isna(cells(each)), y.shape, order="F") for name, each in visits.items()}
    gaps = {name: lost for name, gap in gaps.items() if (lost := gap & observed).any()}
    made = observed & ~np.any(list(gaps.values()), axis=0)
    kept = np.flatnonzero(made.any(axis=1))
    causes = ", ".join(f"{lost.sum():,} lack {name!r}" for name, lost in gaps.items())
    if not len(kept):
        raise DataError(f"No visit can be used: {causes or 'all are empty'}. Check the tables.")
    losses = [f"{np.sum(observed & ~made):,} of {observed.sum():,} visits ({causes})"] if gaps else []
    if len(kept) < len(y):
        empty = listed(grid.sites.delete(kept))
        losses.append(f"{len(y) - len(kept):,} of {len(y):,} sites with no usable visit ({empty})")
    if losses:
        warn(f"Dropped {' and '.join(losses)}.", DataWarning)

    index, site_name = grid.sites[kept], grid.name or "site"
    table = pd.DataFrame(np.where(made, y, np.nan)[kept], index, grid.visits)
    sites = sites.take(kept).set_axis(index)
    wide = {
        name: pd.DataFrame(
            {visit: each.array[kept + at * len(y)] for at, visit in enumerate(grid.visits)}, index
        )
        for name, each in visits.items()
    }
    arguments = {grid.source.argument: table, "sites": sites if len(sites.columns) else None}
    arguments["visits"] = wide or None
    sites = sites.assign(**{site_name: sites.get(site_name, index)})
    site, visit = np.nonzero(made[kept])
    columns = {"visit": pd.Categorical.from_codes(visit, grid.visits)}
    columns |= {name: sites[name].array[site] for name in sites}
    columns |= {name: each.array[kept[site] + visit * len(y)] for name, each in visits.items()}
    labels = pd.MultiIndex.from_arrays([index[site], grid.visits[visit]], names=[site_name, "visit"])
    return Survey(table, sites, pd.DataFrame(columns, labels), arguments)
