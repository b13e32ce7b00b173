import numpy as np
import pytest
from simulated import survey

import bayeseco as be

DATA = survey(300, 15)


def at(fit, name):
    return fit.draws(name).ravel()


@pytest.fixture(scope="module")
def fit():
    return be.GLMM("normal ~ z + (z | site)", DATA).sample(seed=1)


def test_r2_follows_its_definition(fit):
    table = fit.r2()
    for row, groups in {"conditional": "known", "marginal": "none"}.items():
        means = fit.predict_draws(groups=groups).reshape(-1, len(DATA))
        shares = means.var(axis=1) / (means.var(axis=1) + (DATA["normal"].to_numpy() - means).var(axis=1))
        np.testing.assert_allclose(table.loc[row], [shares.mean(), *np.quantile(shares, [0.025, 0.975])])


def test_r2_of_a_plain_regression_is_near_the_squared_correlation():
    table = be.GLMM("normal ~ x", DATA).sample(seed=1).r2()
    assert table.loc["r2", "mean"] == pytest.approx(DATA["normal"].corr(DATA["x"]) ** 2, abs=0.01)


def test_shares_with_varying_slopes(fit):
    first, second, both = (at(fit, n) for n in ("sd(Intercept|site)", "sd(z|site)", "cor(Intercept,z|site)"))
    z = DATA["z"].to_numpy()
    site = first**2 + 2 * both * first * second * z.mean() + second**2 * np.mean(z**2)
    parts = np.array([at(fit, "z") ** 2 * z.var(), site, at(fit, "sigma") ** 2])
    table = fit.variance_shares()
    assert table.index.tolist() == ["fixed", "site", "residual"]
    np.testing.assert_allclose(table["mean"], (parts / parts.sum(axis=0)).mean(axis=1), rtol=1e-5)


def test_the_residual_variance_of_counts_is_one_over_their_mean():
    fit = be.GLMM("count ~ x + (1 | site)", DATA, "poisson").sample(seed=1)
    assert fit.variance_shares().loc["residual", "variance"] == pytest.approx(1 / DATA["count"].mean(), 0.01)


def test_bad_processes(fit):
    with pytest.raises(be.ModelError, match="no variance to share"):
        fit.variance_shares("sigma")
    with pytest.raises(be.ModelError, match="Did you mean 'mean'"):
        fit.variance_shares("means")
