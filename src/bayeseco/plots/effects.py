"""What a fitted model predicts, over its data."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..errors import ModelError, listed, suggest, warn
from ..posterior import Posterior, interval
from . import style
from .scenarios import Scenarios, model_of

MOST_PANELS = 60
MOST_NAMED_GROUPS = 60
MOST_NOTED = 4


def effect(
    fit: Any,
    predictor: str,
    *,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    kind: str | None = None,
    level: float = 0.95,
    groups: str | None = None,
    data: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The prediction and its interval along one predictor, over the data.

    Other predictors are held at their mean or their commonest level, and a note says where. The points are
    the observations as they stand, not adjusted for those predictors or for an offset.

    Parameters
    ----------
    fit
        From ``sample()``, ``mle()`` or ``average``.
    predictor
        A column, such as ``"rain"`` for the term ``scale(rain)``. A factor gets one interval for each level.
    by
        A column with a curve for each level, or for the 10th, 50th and 90th percentiles of a number.
        More than seven curves share one colour and have no bands.
    at
        Values to hold other columns at, such as ``{"temp": 15}``.
    kind, level, groups
        As in ``fit.predict``. By default group effects apply only to the groups that you name.
    data
        A table to take ranges and typical values from, in place of the model's own.

    Examples
    --------
    >>> import bayeseco as be
    >>> formula = "cbind(nbchicks, nbpairs - nbchicks) ~ scale(rain)"
    >>> fit = be.GLMM(formula, be.datasets.load("storks"), family="binomial").sample(seed=1)
    >>> effect(fit, "rain").get_ylabel()
    'nbchicks / nbpairs'
    """
    cases, at = Scenarios(fit, kind, data), dict(at or {})
    named = [predictor, *([] if by is None else [by]), *at]
    cases.require(*named)
    if len(set(named)) < len(named):
        raise ModelError(f"The predictor, by= and at= must name different columns, not {listed(named)}.")
    discrete = cases.is_factor(predictor)
    grouped = [name for name in named[not discrete :] if name in cases.groups]
    options = {"level": level, "groups": groups or ("known" if grouped else "none")}
    # A group keeps its own value of whatever was measured once for the whole group.
    traits = [name for group in grouped for name in cases.traits(group) if name not in named]
    typical = cases.typical()
    held = {name: value for name, value in typical.items() if name not in (*named, *traits)} | at

    values, labels, codes, own_range = _curves(cases, by)
    levels, ticks, x = cases.levels(predictor) if discrete else ([], (), cases.table[predictor].to_numpy())
    curves = []
    for index, value in enumerate(values):
        grid = levels or cases.span(predictor, codes == index if own_range else slice(None))
        new = pd.DataFrame({**held, predictor: grid, **({} if by is None else {by: value})})
        for group in grouped:
            own = [name for name in cases.traits(group) if name in traits and name not in new]
            new = new.join(cases.table.drop_duplicates(group).set_index(group)[own], on=group)
        curves.append((grid, *cases.predict({**typical, **new.dropna(axis=1)}, **options)))

    upright = 0.065 * max(map(len, ticks)) if len(ticks) > 6 else 0  # Room for names that are turned.
    ax = style.axes(ax, (min(max(5.5, 0.2 * len(ticks) + 1), 14), 3.8 + min(upright, 4)))
    observed, crowded = cases.observed(), len(values) > len(style.COLOURS)
    for index, (grid, centre, lower, upper) in enumerate(curves):
        colour, rows = style.colour(0 if crowded else index), codes == index
        places = x[rows]
        line: dict[str, Any] = {"color": colour, "zorder": 3}
        if discrete:
            width = 0.8 / len(values)
            shift = width * (index - (len(values) - 1) / 2)
            # The observations stand beside their interval, so as not to hide it.
            places = places + shift - width * np.random.default_rng(0).uniform(0.12, 0.4, len(places))
            ax.vlines(np.arange(len(ticks)) + shift, lower, upper, linewidth=1.6, **line)
            ax.plot(np.arange(len(ticks)) + shift, centre, linestyle="", **line, **style.marker(index))
        elif crowded:
            ax.plot(grid, centre, linewidth=0.9, **line)
        else:
            ax.fill_between(grid, lower, upper, color=colour, alpha=style.BAND_ALPHA, linewidth=0, zorder=2)
            ax.plot(grid, centre, linestyle=style.dashes(index), **line)
        if observed is not None:
            _points(ax, places, observed[rows], len(x), style.GREY if crowded or by is None else colour)
    if discrete:
        style.category_ticks(ax, ticks)
    ax.set(xlabel=style.label(predictor, 50), ylabel=style.label(cases.quantity(), 34))
    if by is not None and not crowded:
        texts = [style.label(label, 24) for label in labels]
        style.key(ax, ax.lines[-len(texts) :], texts, style.label(by, 50))
    if notes := [f"one {'mark' if discrete else 'line'} for each {by}"] * crowded + [_held(held)] * bool(
        held
    ):
        style.note(ax, "; ".join(notes))
    return ax


def shrinkage(fit: Any, group: str | None = None, *, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """How far partial pooling pulls each group from its own data towards the rest.

    Each row has three averages over one group's observations: of the data, of the fitted values (with a
    credible interval), and of the fitted values without that group's effects. Sample sizes are in brackets.
    Past 60 groups, the rows go unnamed.

    Parameters
    ----------
    group
        A grouping factor, such as ``"site"`` or ``"site:plot"``. It can be left out if there is only one.

    Examples
    --------
    >>> import bayeseco as be
    >>> fit = be.GLMM("anemones ~ 1 + (1 | transect)", be.datasets.load("anemones"), "poisson").sample(seed=1)
    >>> shrinkage(fit).get_ylabel()
    'transect'
    """
    rows = model_of(fit).rows
    blocks = {block.factor: block for process in rows.processes.values() for block in process.blocks}
    if not blocks or not isinstance(fit, Posterior):
        raise ModelError("plots.shrinkage needs the result of sample(), with a term such as (1 | site).")
    group = next(iter(blocks)) if group is None and len(blocks) == 1 else group
    if group not in blocks:
        raise ModelError(f"Name one of the model's grouping factors, not {group!r}. {suggest(group, blocks)}")
    block = blocks[group]
    if fit.model.observed.ndim > 1:  # type: ignore[attr-defined]
        raise ModelError("plots.shrinkage needs one observation in each row. Use plots.forest instead.")
    cases = Scenarios(fit)
    sizes = np.bincount(block.index, cases.trials())
    with np.errstate(invalid="ignore"):
        own = np.bincount(block.index, cases.model.observed) / sizes
        fitted, without = (_totals(fit, block, cases.trials(), keep) / sizes[:, None] for keep in (1, 0))
    order, named = np.argsort(own), len(own) <= MOST_NAMED_GROUPS
    fitted, heights = fitted[order], np.arange(len(own))
    labels = [style.label(f"{block.levels[place]} ({sizes[place]:g})", 48) for place in order]
    spacing = 0.06 + 0.14 * max(1 + label.count("\n") for label in labels)
    wide = max(6.5, 4.5 + 0.065 * min(48, max(map(len, labels))))
    ax = style.axes(ax, (wide, max(3.0, 1.3 + spacing * len(own))) if named else (6.5, 6.0))
    size, colour = (5 if named else 2), style.colour(0)
    ax.plot(without[order].mean(axis=1), heights, "|", color=style.GREY, ms=2 * size, label="Pooled")
    ax.hlines(heights, *interval(fitted, level), color=colour, linewidth=1.2 if named else 0.3)
    estimate = f"Partly pooled, with {100 * level:g}% interval"
    ax.plot(fitted.mean(axis=1), heights, "o", color=colour, ms=size, label=estimate)
    ax.plot(own[order], heights, "o", color=style.colour(1), mfc="none", ms=1.6 * size, label="Own data")
    ax.set_yticks(heights if named else [], labels if named else [], fontsize="small")
    ax.set(ylim=(-0.7, len(own) - 0.3), ylabel=style.label(group))
    ax.set_xlabel(style.label(f"Mean {cases.quantity()}", 50))
    style.key(ax, *ax.get_legend_handles_labels())
    return ax


def group_lines(
    fits: Any,
    predictor: str,
    group: str,
    *,
    kind: str | None = None,
    share: bool = True,
    fig: Figure | None = None,
) -> Figure:
    """A panel for each group, with its data and the line that each fit predicts for it.

    Other predictors are held at their typical values in that group. The first 60 groups are drawn.

    Parameters
    ----------
    fits
        One fit, or a dict of them by name. The data come from the first that uses both columns.
    share
        Whether all panels have the same axes. Without it, each covers its own group's range.

    Examples
    --------
    >>> import bayeseco as be
    >>> data = be.datasets.load("anemones")
    >>> fit = be.GLMM("anemones ~ temperature + (1 | transect)", data, "poisson").sample(seed=1)
    >>> len(group_lines(fit, "temperature", "transect").axes)
    10
    """
    named = fits if isinstance(fits, Mapping) else {"": fits}
    cases = [Scenarios(fit, kind) for fit in named.values()]
    if not cases:
        raise ModelError("There is no fit to draw. Give one, or a dict of them by name.")
    first = max(cases, key=lambda each: len({predictor, group} & {*each.predictors, *each.groups}))
    first.require(predictor, group)
    if first.is_factor(predictor):
        raise ModelError(f"{predictor!r} is a factor, so it has no line. Use plots.effect with by={group!r}.")
    if len(quantities := {each.quantity() for each in cases}) > 1:
        raise ModelError(f"The fits predict different things, {listed(sorted(quantities))}. Draw them apart.")
    values, labels, codes = first.levels(group)
    if len(values) > MOST_PANELS:
        warn(f"Only the first {MOST_PANELS} of {len(values)} levels of {group!r} are plotted.")
    count, observed = min(len(values), MOST_PANELS), first.observed()
    columns = min(count, 6, int(np.ceil(1.25 * count**0.5)))
    titles = [style.label(f"{group} {label}" if label.isdecimal() else label, 22) for label in labels[:count]]
    height = 1.3 + 0.15 * max(title.count("\n") for title in titles)
    fig, axes = style.panels(fig, count, columns, (1.7, height) if count > 12 else (2.1, height + 0.7))
    for code, ax in enumerate(axes):
        rows = codes == code
        grid = first.span(predictor, slice(None) if share else rows)
        if observed is not None:
            _points(ax, first.table[predictor][rows], observed[rows], rows.sum(), style.GREY)
        for index, each in enumerate(cases):
            own = (each.table[group] == values[code]).to_numpy() if group in each.table else np.False_
            held = each.typical(own if own.any() else slice(None))
            if own.any():
                held |= {name: each.table[name][own].iloc[0] for name in each.traits(group)}
            centre = each.predict({**held, group: values[code], predictor: grid})[0]
            ax.plot(grid, centre, color=style.colour(index), linestyle=style.dashes(index), linewidth=1.4)
        ax.set_title(titles[code], fontsize="small")
        ax.tick_params(labelsize="small")
        if share:
            ax.tick_params(labelleft=code % columns == 0, labelbottom=code + columns >= count)
            if code:
                ax.sharex(axes[0])
                ax.sharey(axes[0])
    if share:
        axes[0].autoscale()
    fig.supxlabel(style.label(predictor, 60), fontsize="medium")
    fig.supylabel(style.label(first.quantity(), 12 * -(-count // columns) + 12), fontsize="medium")
    if isinstance(fits, Mapping):
        style.key(fig, axes[0].lines[-len(fits) :], [style.label(name, 28) for name in fits])
    return fig


def _curves(cases: Scenarios, by: str | None) -> tuple[list[Any], Any, np.ndarray, bool]:
    """Each curve's value of ``by`` and its label, each row's curve, and whether curves own their rows."""
    if by is None:
        return [None], [""], np.zeros(len(cases.table), dtype=int), False
    if by in cases.groups or cases.is_factor(by, 5):
        return *cases.levels(by), True
    column = cases.table[by]
    values = column.quantile([0.1, 0.5, 0.9], interpolation="nearest").drop_duplicates().tolist()
    nearest = np.argmin([abs(column - value) for value in values], axis=0)
    return values, [_spelt(value) for value in values], nearest, False


def _spelt(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:.0f}" if 1000 <= abs(float(value)) < 1e9 else f"{value:.3g}"
    return str(value.date() if isinstance(value, pd.Timestamp) else value)


def _held(held: Mapping[str, Any]) -> str:
    if len(held) > MOST_NOTED:
        return f"with {len(held)} other predictors held fixed"
    return "at " + ", ".join(f"{name} = {_spelt(value)}" for name, value in held.items())


def _points(ax: Axes, x: Any, y: np.ndarray, total: int, colour: str) -> None:
    """Observations, which are smaller and fainter when there are many."""
    size, alpha = (
        np.interp(np.log10(total), [1.5, 4], [18, 3]),
        np.interp(np.log10(total), [1.5, 5], [0.7, 0.1]),
    )
    ax.scatter(x, y, size, colour, alpha=float(alpha), linewidths=0, zorder=1, rasterized=total > 5000)


def _totals(fit: Any, block: Any, weights: np.ndarray, keep: int) -> np.ndarray:
    """Draws of each group's total fitted value as (group, draw), with or without its own effects."""
    rows, values = fit.model.rows, fit.parameters.copy()
    for process, own in rows.split(values):
        for each, effects in zip(process.blocks, process.split(own)[2], strict=True):
            effects *= keep or each.factor != block.factor
    totals, start = np.zeros((len(block.levels), values.shape[1])), 0
    for part in fit.model.query(None, None).evaluate(rows, values, 0, "known"):
        units = slice(start, start := start + part.shape[1])
        np.add.at(totals, block.index[units], part.T * weights[units, None])
    return totals
