"""Group terms: which group each row belongs to, in the fitted rows and in new ones."""

from dataclasses import dataclass

import numpy as np

from bayeseco.errors import DataError
from bayeseco.formula.evaluate import Evaluator, unwrapped
from bayeseco.formula.factors import Factor, Levels, folded, match
from bayeseco.formula.syntax import Node
from bayeseco.formula.terms import Term, spell
from bayeseco.formula.variables import as_factor


@dataclass(frozen=True, eq=False)
class GroupTerm:
    """A set of mutually correlated effects that vary by one grouping factor.

    Attributes
    ----------
    factor, levels
        The grouping factor's name and its fitted levels.
    index
        Each row's level. In new rows, unseen levels are numbered from ``len(levels)``, and every row has
        -1 when the grouping column is absent.
    names, matrix, centring
        The effects, their columns and the centring of these, as in `Design`.
    """

    factor: str
    levels: tuple[str, ...]
    index: np.ndarray
    names: tuple[str, ...]
    matrix: np.ndarray
    centring: np.ndarray

    def __repr__(self) -> str:
        return f"GroupTerm({' + '.join(self.names)} | {self.factor}, {len(self.levels)} levels)"


def combinations(codes: list[np.ndarray]) -> tuple[np.ndarray, list[tuple[int, ...]]]:
    """Number the combinations of codes that occur, in sorted order, and list them."""
    index = codes[0]
    for more in codes[1:]:
        index = np.unique(index * (more.max(initial=0) + 1) + more, return_inverse=True)[1]
    example = np.empty(index.max(initial=-1) + 1, dtype=np.int64)
    example[index] = np.arange(len(index))
    return index, list(zip(*(each[example].tolist() for each in codes), strict=True))


def fit_groups(evaluator: Evaluator, term: Term) -> tuple[tuple[str, ...], np.ndarray]:
    """The levels of a grouping factor, and each row's level."""
    factors = [as_factor(evaluator, node) for node in term]
    index, cells = combinations([factor.codes for factor in factors])
    labels = [factor.levels.labels for factor in factors]
    levels = tuple(":".join(own[code] for own, code in zip(labels, cell, strict=True)) for cell in cells)
    if len(levels) < 2:
        raise DataError(
            f"The grouping factor {spell(term)!r} has only one level, {levels[0]!r}, so nothing can vary by "
            "it. Leave its group term out of the formula."
        )
    if len(set(levels)) < len(levels):
        raise DataError(f"Two groups of {spell(term)!r} would share a name. Remove ':' from the levels.")
    evaluator.learnt[term, "groups"] = [factor.levels for factor in factors], cells
    return levels, index


def find_groups(evaluator: Evaluator, term: Term) -> np.ndarray:
    """Each new row's fitted level, or a number past them for an unseen one."""
    fitted, cells = evaluator.learnt[term, "groups"]
    codes = []
    for node, levels in zip(term, fitted, strict=True):
        factor = as_factor(evaluator, node, declared=True)
        recode = match(factor.levels, levels)
        check_unseen(evaluator, node, factor, levels, np.flatnonzero(recode >= len(levels.labels)))
        codes.append(recode[factor.codes])
    if len(codes) == 1:
        return codes[0]
    index, new_cells = combinations(codes)
    known = {cell: number for number, cell in enumerate(cells)}
    return np.array([known.setdefault(cell, len(known)) for cell in new_cells], dtype=np.int64)[index]


def check_unseen(
    evaluator: Evaluator, node: Node, factor: Factor, fitted: Levels, unseen: np.ndarray
) -> None:
    """A fitted group that is typed a little differently must not pass for a new group."""
    bare = unwrapped(node)
    if len(unseen) == 0 or bare.kind != "name" or evaluator.table.kind(bare.value) != "text":
        return
    known = {folded(text): text for text in fitted.labels}
    for code in unseen:
        if (near := known.get(folded(factor.levels.labels[code]))) is not None:
            raise DataError(
                f"Column {bare.value!r} has {evaluator.table.place(factor, code)}, which differs from the "
                f"fitted group {near!r} only by case or spaces. Fix the spelling, or make the column a "
                "Categorical if it is a new group."
            )
