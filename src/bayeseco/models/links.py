"""Link functions. Those that take ``xp`` serve both NumPy and the compiled graph."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

Elementwise = Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Link:
    name: str
    forward: Callable[[Any], Any]
    mean: Elementwise
    log_mean: Elementwise
    log_complement: Elementwise = lambda xp, eta: None  # log(1 - mean), for links to a probability.
    scale: Callable[[float, float], float] = lambda mean, sd: 1.0
    """A large but plausible change in the predictor, for a response with this mean and sd."""


def _log_cloglog_mean(xp: Any, eta: Any) -> Any:
    return xp.log(-xp.expm1(-xp.exp(xp.minimum(eta, 6.0))))  # Beyond 6 the mean is 1 to 170 digits.


LINKS = {
    link.name: link
    for link in (
        Link(
            "identity",
            np.asarray,
            lambda xp, eta: eta,
            lambda xp, eta: xp.log(eta),
            scale=lambda mean, sd: sd,
        ),
        Link(
            "log",
            np.log,
            lambda xp, eta: xp.exp(eta),
            lambda xp, eta: eta,
            lambda xp, eta: xp.log(-xp.expm1(eta)),
        ),
        Link(
            "sqrt",
            np.sqrt,
            lambda xp, eta: eta**2,
            lambda xp, eta: 2 * xp.log(eta),
            scale=lambda mean, sd: mean**0.5,
        ),
        Link(
            "inverse",
            np.reciprocal,
            lambda xp, eta: 1 / eta,
            lambda xp, eta: -xp.log(eta),
            scale=lambda mean, sd: 1 / abs(mean),
        ),
        Link(
            "logit",
            special.logit,
            lambda xp, eta: xp.expit(eta),
            lambda xp, eta: xp.log_expit(eta),
            lambda xp, eta: xp.log_expit(-eta),
        ),
        Link(
            "probit",
            special.ndtri,
            lambda xp, eta: xp.ndtr(eta),
            lambda xp, eta: xp.log_ndtr(eta),
            lambda xp, eta: xp.log_ndtr(-eta),
        ),
        Link(
            "cloglog",
            lambda mean: np.log(-np.log1p(-mean)),
            lambda xp, eta: -xp.expm1(-xp.exp(eta)),
            _log_cloglog_mean,
            lambda xp, eta: -xp.exp(eta),
        ),
    )
}
