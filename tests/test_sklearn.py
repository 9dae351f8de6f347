import pickle
import subprocess
import sys
import warnings

import numpy as np
import orthofit as of
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from orthofit.sklearn import RLSRegressor, TLSRegressor, WeightedNMF, WeightedPCA
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

ESTIMATORS = [TLSRegressor(), RLSRegressor(), WeightedPCA(), WeightedNMF()]
TRANSFORMERS = [WeightedPCA, WeightedNMF]
EXPECTED_FAILURES = {
    WeightedNMF: {
        "check_sample_weight_equivalence_on_dense_data": "the factors are not unique, and repeated "
        "rows start from others than weighted rows do",
    }
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")  # they cut max_iter
@parametrize_with_checks(
    ESTIMATORS, expected_failed_checks=lambda model: EXPECTED_FAILURES.get(type(model), {})
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_orthofit_alone_does_not_import_scikit_learn():
    code = "import sys, orthofit; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture
def linear(rng):
    X = 3 + rng.standard_normal((60, 4))
    Y = 5 + X @ rng.standard_normal((4, 2)) + 0.1 * rng.standard_normal((60, 2))
    return X, Y, rng.uniform(0.5, 2, 60)


@pytest.fixture
def gappy(rng):
    truth = rng.random((80, 2)) @ rng.random((2, 9))
    return truth, np.where(rng.random(truth.shape) < 0.2, np.nan, truth)


@pytest.mark.parametrize("targets", [0, slice(1), slice(2)])
def test_tls_is_the_plain_function(linear, targets):
    X, Y, w = linear
    y, roots = Y[:, targets], np.sqrt(w)
    plain = of.tls(roots[:, None] * np.c_[X, np.ones(60)], (roots * y.T).T, exact=[3, 4])
    frame = pd.DataFrame(X, columns=list("abcd"))
    for exact in ([3], -1, "d"):
        model = TLSRegressor(exact=exact).fit(frame, y, w)
        assert_allclose(model.coef_, plain.x[:4].T)
        assert_allclose(model.intercept_, plain.x[4])
        assert_allclose(model.cost_, plain.cost)
        assert model.predict(frame).shape == y.shape
    assert_allclose(TLSRegressor(fit_intercept=False).fit(X, y).coef_, of.tls(X, y).x.T)
    for exact in ([4], "e"):
        with pytest.raises(ValueError, match="exact has"):
            TLSRegressor(exact=exact).fit(frame, y)


@pytest.mark.parametrize("levels", [(0, 1), (-0.2, 0.6)])
def test_tls_takes_features_with_two_values_as_exact(rng, levels):
    true, group = rng.standard_normal(4000), np.eye(3)[np.sort(rng.integers(3, size=4000))]
    dummies = np.where(group, levels[1], levels[0])
    X = np.c_[dummies, rng.normal(true, 0.5), np.full(4000, 7)]
    y = rng.normal(2 * true + dummies[:, 0], 0.5)
    X[:40, 3], y[:40] = 0, y[:40] - 2 * true[:40]  # it shows a third value only later
    weights = np.r_[np.ones(3999), 0]
    X[-1, 0] = 5
    model = TLSRegressor().fit(X, y, weights)
    assert model.exact_ == (0, 1, 2, 4)
    assert_allclose([model.coef_[0] - model.coef_[1], model.coef_[3]], [1, 2], atol=0.1)
    assert TLSRegressor(exact=()).fit(X[:, [0, 3]], y).exact_ == ()


@pytest.mark.parametrize("rows", [1, 3, 60])
@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
@pytest.mark.parametrize("window", [None, 100])
def test_rls_leaves_the_intercept_free(linear, rows, scale, window):
    X, Y, w = (part[:rows] for part in linear)
    for ridge, peer in (0, LinearRegression()), (7, Ridge(7)):
        model = RLSRegressor(ridge=ridge * scale**2, window=window).fit(scale * X, Y, w)
        peer.fit(X, Y, w / w[0] if rows == 1 else w)
        assert_allclose(model.coef_ * scale, peer.coef_, atol=1e-9)
        assert_allclose(model.intercept_, peer.intercept_)


@pytest.mark.parametrize("options", [{"forgetting": 0.9}, {"window": 20}])
def test_partial_fit_is_the_plain_filter_across_a_pickle(linear, options):
    X, Y, w = linear
    plain = of.RLS(5, **options)
    plain.run(np.c_[X, np.ones(60)], Y[:, 0], weights=w)
    model = RLSRegressor(**options).partial_fit(X[:2], Y[:2, 0], w[:2])
    model = pickle.loads(pickle.dumps(model))
    with pytest.raises(ValueError, match="y has 2 targets"):
        model.partial_fit(X, Y)
    with pytest.raises(ValueError, match="sample_weight"):
        model.partial_fit(X, Y[:, 0], -w)
    model.partial_fit(X[2:], Y[2:, 0], w[2:])
    assert_allclose(np.r_[model.coef_, model.intercept_], plain.x)
    assert model.n_samples_seen_ == 60
    assert model.fit(X[:9], Y[:9]).n_samples_seen_ == 9


def test_rls_with_dummies_predicts_like_linear_regression(rng):
    X = np.c_[np.eye(3)[rng.integers(3, size=200)], 1e3 + rng.random(200)]
    y = X @ [1, 2, 3, 4] + rng.standard_normal(200)
    model, peer = RLSRegressor().fit(X, y), LinearRegression().fit(X, y)
    assert_allclose(model.coef_, peer.coef_, atol=1e-8)
    assert_allclose(model.predict(X), peer.predict(X))


def test_pca_of_complete_data_is_scikit_learns(linear):
    X = linear[0]
    model, peer = WeightedPCA(3).fit(X), PCA(3).fit(X)
    for name in "components_", "mean_", "singular_values_", "explained_variance_":
        assert_allclose(getattr(model, name), getattr(peer, name))
    assert_allclose(model.explained_variance_ratio_, peer.explained_variance_ratio_)
    assert_allclose(model.transform(X), peer.transform(X))


def test_pca_with_sample_weight_diagonalises_the_weighted_covariance(linear):
    X, _, w = linear
    model = WeightedPCA().fit(X, sample_weight=w / w.sum())
    values = np.linalg.eigvalsh(np.cov(X.T, aweights=w))[::-1]
    assert_allclose(model.explained_variance_, values[:2])
    assert_allclose(model.explained_variance_ratio_, values[:2] / values.sum())


@pytest.mark.parametrize("shape", [(9,), (80, 9)])
def test_transformers_are_the_plain_functions(gappy, rng, shape):
    D, weights = gappy[1] + 0.01 * rng.standard_normal((80, 9)), rng.uniform(0.1, 10, shape)
    plain = of.lra(D, 2, center=True, weights=weights), of.nmf(D, 2, weights=weights)
    for model, fit in zip((WeightedPCA(), WeightedNMF()), plain, strict=True):
        scores = model.fit_transform(D, weights=weights)
        assert_allclose(model.components_, fit.L, atol=1e-6)
        assert_allclose(scores, fit.P, atol=1e-4)
        assert_allclose(model.reconstruction_err_**2, fit.cost)
        assert np.allclose(model.transform(D), scores) == (len(shape) == 1)


def test_nmf_with_sample_weight_has_the_product_of_repeated_rows(rng):
    X, counts = rng.random((15, 6)), rng.integers(4, size=15)
    weighted = WeightedNMF(tol=1e-14).fit(X, sample_weight=counts)
    repeated = WeightedNMF(tol=1e-14).fit(X.repeat(counts, axis=0))
    assert_allclose(weighted.reconstruction_err_, repeated.reconstruction_err_)
    fits = [
        model.inverse_transform(model.transform(X[counts > 0])) for model in (weighted, repeated)
    ]
    assert_allclose(*fits, atol=1e-5)


@pytest.mark.parametrize("transformer", TRANSFORMERS)
def test_new_rows_with_gaps_are_filled(gappy, transformer):
    truth, D = gappy
    model = transformer().fit(truth[:60])
    masked = np.ma.array(np.nan_to_num(D, nan=99), mask=np.isnan(D))
    for rows in D, masked, pd.DataFrame(D).astype("Float64"):
        assert_allclose(model.inverse_transform(model.transform(rows))[60:], truth[60:], atol=0.02)


@pytest.mark.parametrize("transformer", TRANSFORMERS)
def test_nearly_empty_rows_do_not_stop_a_fit(gappy, transformer):
    D = gappy[1]
    D[0], D[1, 0], D[1, 1:] = np.nan, 0.5, np.nan
    model = transformer(penalty=0)
    scores = model.fit_transform(D)
    assert_allclose(model.components_, clone(model).fit(D[2:]).components_)
    assert not scores[0].any()
    assert_allclose(model.inverse_transform(scores)[1, 0], 0.5)
    D[:, 4] = np.nan
    with pytest.raises(of.NoSolutionError, match="column 4"):
        model.fit(D)


@pytest.mark.parametrize("transformer", TRANSFORMERS)
@pytest.mark.parametrize("share", [0, 0.3])
def test_rows_with_few_entries_are_shrunk(rng, transformer, share):
    truth = rng.random((400, 4)) @ rng.random((4, 10))
    D = truth + 0.1 * rng.standard_normal(truth.shape)
    gaps = rng.random(D.shape) < np.where(np.arange(400) < 200, share, 0.65)[:, None]
    gaps[-1] = True
    D[gaps] = np.nan

    def error(penalty):
        model = transformer(4, penalty=penalty).fit(D[:200])
        assert (model.penalty_ > 0) == (share > 0 and penalty != 0)
        return np.std((model.inverse_transform(model.transform(D)) - truth)[200:])

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # without a penalty, gaps can run away
        assert error("auto") < min(0.6 * error(0), 0.5 * np.std(truth - truth.mean(axis=0)))


@pytest.mark.parametrize("transformer", TRANSFORMERS)
def test_an_estimator_stored_before_the_penalty_goes_on_without_one(gappy, transformer):
    D = gappy[1]
    model = transformer(penalty=0).fit(D)
    added = {"penalty", "penalty_", "noise_variance_"}
    kept = {"_feature_weights", "_n_features_out"}
    old = transformer.__new__(transformer)
    for name, value in vars(model).items():
        if name in kept or not (name in added or name.startswith("_")):
            setattr(old, name, value)
    opened = pickle.loads(pickle.dumps(old))
    assert opened.get_params() == model.get_params()
    assert opened.penalty_ == 0
    assert_allclose(opened.transform(D), model.transform(D))


def test_the_score_of_complete_data_is_scikit_learns(linear):
    X = linear[0]
    for rank in range(1, 5):
        model, peer = WeightedPCA(rank).fit(X[:40]), PCA(rank).fit(X[:40])
        assert_allclose(model.noise_variance_, peer.noise_variance_, atol=1e-12)
        assert_allclose(model.score_samples(X), peer.score_samples(X), rtol=1e-6)


def test_the_score_of_a_row_with_gaps_is_its_marginal_density(linear):
    X = linear[0]
    model, covariance = WeightedPCA(2).fit(X), PCA(2).fit(X).get_covariance()
    expected = multivariate_normal(model.mean_[1:3], covariance[1:3, 1:3]).logpdf(X[:, 1:3])
    assert_allclose(model.score_samples(X * [np.nan, 1, 1, np.nan]), expected)
    assert model.score(np.full((1, 4), np.nan)) == 0


@pytest.mark.parametrize("scale", [1e-120, 1e120])
def test_a_change_of_units_only_shifts_the_score(linear, scale):
    X = linear[0].copy()
    X[::3, 1] = np.nan
    shifts = np.isfinite(X).sum(axis=1) * np.log(scale)
    scores = WeightedPCA(1).fit(X * scale).score_samples(X * scale)
    assert_allclose(scores + shifts, WeightedPCA(1).fit(X).score_samples(X), rtol=1e-6)


def test_the_score_takes_a_weight_for_each_entry(rng, linear):
    X = linear[0]
    model, covariance = WeightedPCA(2).fit(X), PCA(2).fit(X).get_covariance()
    weights = rng.uniform(0.1, 10, (3, 4))
    for row, w, score in zip(X[:3], weights, model.score_samples(X[:3], weights), strict=True):
        density = multivariate_normal(
            model.mean_, covariance + np.diag(model.noise_variance_ * (1 / w - 1))
        )
        assert score == pytest.approx(density.logpdf(row))


@pytest.mark.parametrize("share", [0, 0.4])
def test_the_number_of_components_is_chosen(rng, share):
    truth = rng.standard_normal((300, 3)) @ rng.standard_normal((3, 15))
    D = truth + 0.5 * rng.standard_normal(truth.shape)
    whole = PCA(3).fit(D).explained_variance_ratio_
    D[rng.random(D.shape) < share] = np.nan
    model = WeightedPCA(None).fit(D)
    assert model.n_components_ == 3
    assert_allclose(model.explained_variance_ratio_, whole, atol=0.03)
    assert model.noise_variance_ == pytest.approx(0.25, rel=0.1)
    assert WeightedPCA(whole[:2].sum() - 0.05).fit(D).n_components_ == 2
    search = GridSearchCV(WeightedPCA(), {"n_components": [1, 2, 3]}, cv=3).fit(D)
    assert search.best_params_ == {"n_components": 3}
    assert WeightedPCA(None).fit(rng.standard_normal((50, 5))).n_components_ == 1


@pytest.mark.parametrize("value", [0, 1.0, -0.5, 1.5, "mle"])
def test_a_bad_number_of_components_is_named(linear, value):
    with pytest.raises((TypeError, ValueError), match="n_components"):
        WeightedPCA(value).fit(linear[0])


@pytest.mark.parametrize("transformer", TRANSFORMERS)
def test_a_pipeline_searches_and_names_its_columns(gappy, transformer):
    truth, D = gappy
    frame, y = pd.DataFrame(D, columns=list("abcdefghi")), truth[:, 0] - truth[:, 1]
    name = transformer.__name__.lower()
    pipeline = make_pipeline(transformer(), RLSRegressor()).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {f"{name}__n_components": [1, 2]}, cv=2).fit(frame, y)
    assert search.best_score_ > 0.99
    assert list(search.best_estimator_[0].transform(frame)) == [f"{name}0", f"{name}1"]


@pytest.mark.parametrize("transformer", TRANSFORMERS)
def test_the_warning_is_scikit_learns(gappy, transformer):
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        transformer(max_iter=1).fit(gappy[1])


@pytest.mark.parametrize("regressor", [TLSRegressor, RLSRegressor])
def test_regressors_refuse_masked_entries(linear, regressor):
    X, Y, _ = linear
    masked = np.ma.masked_greater(X, 4)
    for pair in (masked, Y), (list(masked), Y), (X, np.ma.masked_greater(Y, Y.mean())):
        with pytest.raises(ValueError, match="NaN"):
            regressor().fit(*pair)
