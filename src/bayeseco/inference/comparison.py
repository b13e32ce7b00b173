"""Rank models of the same observations."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayeseco.diagnostics import Criterion, akaike_weights, difference_se
from bayeseco.display import Uncut
from bayeseco.errors import ConvergenceWarning, ModelError, listed, suggest, warn
from bayeseco.inference.fit import Fit
from bayeseco.likelihood import Estimate


def compare(
    models: Mapping[str, Any], criterion: str | None = None, *, c_hat: float = 1.0, **options: Any
) -> pd.DataFrame:
    """A table of models, best first, with differences from the best and Akaike weights.

    Parameters
    ----------
    models
        Fits or estimates by name.
    criterion
        ``"waic"`` (the default), ``"loo"`` or ``"kfold"`` for fits. ``"aic"`` (the default), ``"aicc"``,
        ``"qaic"`` or ``"qaicc"`` for estimates.
    c_hat
        The overdispersion that the last two divide the log-likelihood by. It counts as a parameter.
    options
        Passed to `Fit.loo` or `Fit.kfold`, such as ``refit=True`` or ``by="site"``. All fits share the folds.

    Examples
    --------
    >>> import bayeseco as be
    >>> hens = be.datasets.load("hens")
    >>> fits = {formula: be.GLMM(formula, hens).sample(seed=1) for formula in ["eggs ~ 1", "eggs ~ breed"]}
    >>> be.compare(fits).index.tolist()
    ['eggs ~ breed', 'eggs ~ 1']
    """
    table, _ = scored(models, criterion, c_hat, options)
    return Uncut(table.sort_values("difference", kind="stable"))


def scored(
    models: Mapping[str, Any], criterion: str | None, c_hat: float, options: dict[str, Any]
) -> tuple[pd.DataFrame, list[Criterion]]:
    """The table in the models' own order, and the criteria behind it if they are fits."""
    criteria = []
    if not isinstance(models, Mapping) or not models:
        raise ModelError("Give the models in a dict by name, as in compare({'null': fit0, 'rain': fit1}).")
    if all(isinstance(each, Fit) for each in models.values()):
        _require_same(
            {name: (fit.model.n_observations, fit.model.fingerprint) for name, fit in models.items()}
        )
        name = _chosen(criterion, ["waic", "loo", "kfold"], c_hat, options)
        if name == "kfold" and not isinstance(options.get("seed", 0), int):
            options = {**options, "seed": int(np.random.default_rng(options["seed"]).integers(2**62))}
        criteria = [getattr(fit, name)(**options) for fit in models.values()]
        table = _of_fits(list(models), criteria, name)
    elif all(isinstance(each, Estimate) for each in models.values()):
        _require_same({name: (each.n_observations, each.observations) for name, each in models.items()})
        name = _chosen(criterion, ["aic", "aicc", "qaic", "qaicc"], c_hat, options)
        table = _of_estimates(models, name, c_hat)
    else:
        raise ModelError(
            "Compare either results of sample() or results of mle(), not a mixture or unfitted models."
        )
    if failed := [name for name, each in models.items() if not each.converged]:
        warn(
            f"{listed(failed)} did not converge, so the ranking may be wrong. Mend that first.",
            ConvergenceWarning,
        )
    table["weight"] = akaike_weights(table.iloc[:, 0])
    return table.rename_axis("model"), criteria


def _chosen(criterion: str | None, known: list[str], c_hat: float, options: dict[str, Any]) -> str:
    name = (criterion or ("qaicc" if c_hat != 1 and "qaicc" in known else known[0])).lower()
    if name not in known:
        raise ModelError(f"These results cannot be compared by {criterion!r}. {suggest(name, known)}")
    if not c_hat >= 1 or (c_hat != 1 and not name.startswith("q")):
        raise ModelError(f"c_hat={c_hat} must be at least 1, and goes only with 'qaic' or 'qaicc'.")
    if options and name not in ("loo", "kfold"):
        raise ModelError(f"{name!r} takes no {listed(options)}. Such options go with 'loo' or 'kfold'.")
    return name


def _require_same(observations: dict[str, tuple[int | None, str | None]]) -> None:
    (first, (count, fingerprint)), *others = observations.items()
    for name, (other_count, other_fingerprint) in others:
        if other_count != count or (other_fingerprint != fingerprint and fingerprint and other_fingerprint):
            cause = f"{count} against {other_count}" if count != other_count else "their responses differ"
            raise ModelError(
                f"{first!r} and {name!r} were fitted to different observations ({cause}). Fit both to the "
                "same rows in the same order, with the same response. Drop rows that either cannot use."
            )


def _of_fits(models: list[str], criteria: list[Criterion], name: str) -> pd.DataFrame:
    best = min(criteria, key=lambda each: each.value)
    rows = [
        (each.value, each.se, each.penalty, each.value - best.value, difference_se(each, best))
        for each in criteria
    ]
    table = pd.DataFrame(rows, models, [name, "se", "penalty", "difference", "difference_se"])
    return table.assign(unreliable=[int(each.weights[each.unreliable].sum()) for each in criteria])


def _of_estimates(estimates: Mapping[str, Estimate], name: str, c_hat: float) -> pd.DataFrame:
    heights = np.array([each.log_likelihood for each in estimates.values()])
    counts = np.array([each.n_parameters for each in estimates.values()]) + (c_hat > 1)
    values = 2 * counts - 2 * heights / c_hat
    if name.endswith("aicc"):
        size = next(iter(estimates.values())).n_observations
        if size is None or size <= counts.max() + 1:
            raise ModelError(
                f"{name} needs the number of observations, and at least two more than parameters."
            )
        values += 2 * counts * (counts + 1) / (size - counts - 1)
    columns = {
        name: values,
        "log_likelihood": heights,
        "n_parameters": counts,
        "difference": values - values.min(),
    }
    return pd.DataFrame(columns, list(estimates))
