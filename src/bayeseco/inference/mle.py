"""Maximum likelihood for any model."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from bayeseco.errors import BayesecoWarning, ConvergenceWarning, ModelError, listed, warn
from bayeseco.inference.coordinates import Coordinates
from bayeseco.inference.estimate import ModelEstimate
from bayeseco.inference.identifiability import redundancy
from bayeseco.inference.laplace import Laplace
from bayeseco.inference.protocol import Model
from bayeseco.optimiser.ascent import Peak, ascend

NO_LOSS = 1e-6  # In log-likelihood.
SMALL_ROOT = 0.05


def mle(model: Model) -> ModelEstimate:
    laplace = Laplace(model)
    coordinates = laplace.coordinates
    redundant, surplus = redundancy(model, coordinates)
    peak = _singular_where_near(laplace, _search(laplace, surplus))

    values = coordinates.reported(peak.x[None])[:, 0]
    unidentified = np.isin(coordinates.names, redundant)
    unknown = coordinates.moved(peak.x, peak.flat, 1e-3) | unidentified
    notes = [_not_identified(redundant, surplus)] if redundant else []
    on_bound = np.zeros(coordinates.size, bool)
    for places, note in _bounds(coordinates, peak, values, unknown & ~unidentified):
        if not unidentified[places].all():
            on_bound[places] = True
            notes.append(note)
    if loose := list(compress(coordinates.names, unknown & ~unidentified & ~on_bound)):
        notes.append(
            f"The likelihood has no peak in {listed(loose)}, so there is no standard error. The usual cause "
            "is complete separation: a level or a range of a covariate in which a probability is estimated "
            "as exactly 0 or 1, or a mean as 0, which makes coefficients infinite. AIC still counts them. "
            "Merge levels, or use sample(), whose priors keep them finite."
        )
    if not peak.converged:
        notes = [
            "The search failed: the log-likelihood was still rising where it stopped, so these are not the "
            "estimates. Try a simpler model, a link that keeps the mean in range, or sample()."
        ]
    for note in notes:
        warn(note, BayesecoWarning if peak.converged else ConvergenceWarning)

    root = coordinates.jacobian(peak.x) @ peak.root
    root[unknown | on_bound] = np.nan
    covariance = root @ root.T
    covariance[unknown | on_bound] = np.nan
    return ModelEstimate(
        tuple(coordinates.names),
        values,
        covariance,
        peak.value,
        coordinates.size - surplus,
        model.n_observations,
        tuple(notes),
        peak.converged,
        model.fingerprint,
        model=model,
        unidentified=redundant,
        on_bound=tuple(compress(coordinates.names, (unknown | on_bound) & ~unidentified)),
        laplace=laplace,
        peak=peak,
    )


def _search(laplace: Laplace, surplus: int) -> Peak:
    coordinates = laplace.coordinates
    start, bounds = coordinates.start, (coordinates.lower, coordinates.upper)
    if laplace(start)[0] == -math.inf:
        raise ModelError(
            "The data have zero probability at the starting values. Check any fixed values, and prefer a "
            "link that keeps the mean in range, such as log or logit."
        )
    peak = ascend(laplace, start, *bounds)
    if peak.flat.shape[1] > surplus:
        # A search can stray onto a plateau, where nothing shows the way back.
        back = np.clip(peak.x - peak.flat @ (peak.flat.T @ (peak.x - start)), *bounds)
        if (
            laplace(back)[0] > -math.inf
            and (other := ascend(laplace, back, *bounds)).value > peak.value + 1e-4
        ):
            return other
    return peak


def _singular_where_near(laplace: Laplace, peak: Peak) -> Peak:
    """Make exactly zero those roots of covariances that the search has all but brought there."""
    x = peak.x
    for term in laplace.coordinates.terms:
        for places in (term.places, *term.diagonal):
            if 0 < np.abs(x[places]).max() < SMALL_ROOT:
                trial = x.copy()
                trial[places] = 0
                if laplace.value(trial) > peak.value - NO_LOSS:
                    x = trial
    return replace(peak, x=x)


def _not_identified(names: tuple[str, ...], surplus: int) -> str:
    left = len(names) - surplus
    counted = f"{left} combination{'s' * (left > 1)} of them" if left > 0 else "none of them"
    return (
        f"The data cannot identify {listed(names)}: other values fit exactly as well, so those shown are "
        f"arbitrary. AIC counts {counted}. Fix or share one of these parameters, or do not interpret them."
    )


def _bounds(
    coordinates: Coordinates, peak: Peak, values: np.ndarray, loose: np.ndarray
) -> Iterator[tuple[np.ndarray, str]]:
    """The parameters that ended on a bound, with a note. Their ``values`` are put exactly on it."""
    names = np.array(coordinates.names)
    rest = "A bound has no standard error, so use profile_interval(). AIC still counts it."
    for term in coordinates.terms:
        if not peak.x[term.places].any():
            yield (
                np.append(term.sds, term.correlations),
                f"The estimate of {listed(names[term.sds])} is zero: the groups differ no more than chance "
                f"would make them, and the fit is that without the term. {rest}",
            )
        elif not peak.x[term.diagonal].all():
            yield (
                term.correlations,
                f"The fit is singular in {listed(names[term.correlations])}: one group effect is an exact "
                f"function of the others, as with a correlation of 1 or -1. {rest} Try || for |, or sample().",
            )
    for (place,) in (np.r_[own] for own in coordinates.places.values() if own.stop == own.start + 1):
        if loose[place] and np.isfinite(coordinates.lower[place]):
            high = peak.x[place] > coordinates.start[place]
            bound = coordinates.domains[int(high), place]
            if math.isinf(bound):
                cause = "infinite: the likelihood rises for as long as it grows, so a simpler model will do"
            elif abs(values[place] - bound) < 1e-4:
                values[place], cause = bound, f"exactly {bound:g}, the end of its range"
            else:
                continue
            yield np.array([place]), f"The estimate of {listed(names[[place]])} is {cause}. {rest}"
