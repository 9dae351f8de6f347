"""The penalty of lra and nmf, judged on unseen entries."""

import pickle
import warnings

import numpy as np
import orthofit as of
import pytest
from helpers import hidden, normal
from numpy.testing import assert_allclose, assert_array_equal
from orthofit import reference
from sklearn import datasets

BOTH = [of.lra, of.nmf]


def parts(rng, m, n, rank):
    return rng.random((m, rank)) ** 2 @ rng.random((rank, n)) ** 2


def error(filled, truth, given):
    """In the gaps, over that of the means of the columns."""
    gaps = np.isnan(given)
    of_means = np.nanmean(given, axis=0) - truth
    return np.linalg.norm((filled - truth)[gaps]) / np.linalg.norm(of_means[gaps])


@pytest.fixture
def noisy(rng):
    truth = parts(rng, 80, 20, 3)
    return truth, hidden(rng, truth + 0.05 * normal(rng, 80, 20), 0.4)


@pytest.mark.parametrize("shape", [(60, 14), (14, 60)])
@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("penalty", ["auto", 0.5])
@pytest.mark.parametrize("weighted", [False, True])
def test_lra_matches_the_reference(rng, shape, center, penalty, weighted):
    weights = rng.uniform(0.5, 2, shape) if weighted else np.ones(shape)
    D = normal(rng, shape[0], 2) @ rng.choice([-1, 1], (2, shape[1])) + 2 * center
    D = hidden(rng, D + 0.3 * normal(rng, *shape) / weights**0.5, 0.3)
    options = {"center": center, "penalty": penalty, "weights": weights if weighted else None}
    fit, expected = of.lra(D, 2, tolerance=1e-20, **options), reference.lra(D, 2, **options)
    assert_allclose(fit.approx, expected.approx, atol=1e-4)
    assert fit.penalty == pytest.approx(expected.penalty, rel=1e-4)
    assert fit.cost == pytest.approx(np.nansum(weights * (D - fit.approx) ** 2))
    assert fit.history[-1] == fit.cost
    assert fit.converged
    assert fit.unique
    assert_allclose(fit.L @ fit.L.T, np.eye(2), atol=1e-12)
    assert_allclose(fit.P.T @ fit.P, np.diag(fit.singular_values**2), atol=1e-9)
    assert_allclose(fit.transform(D, weights=options["weights"]), fit.P, atol=1e-9)


def test_nmf_matches_the_reference(noisy):
    D = noisy[1]
    fit = of.nmf(D, 3, tolerance=1e-18)
    expected = reference.nmf(D, 3, init=(fit.P, fit.L), iterations=1)
    assert_allclose(fit.approx, expected.approx, atol=0.01)
    assert fit.penalty == pytest.approx(expected.penalty, rel=0.01)
    assert fit.cost == pytest.approx(np.nansum((D - fit.approx) ** 2))
    assert fit.P.min() >= 0
    assert fit.L.min() >= 0
    assert_allclose(np.linalg.norm(fit.L, axis=1), 1)
    assert np.all(np.diff(np.linalg.norm(fit.P, axis=0)) <= 0)
    assert_allclose(fit.transform(D), fit.P, atol=1e-8)


@pytest.mark.parametrize("call", BOTH)
@pytest.mark.parametrize("noise", [1e-1, 1e-3, 1e-6])
def test_the_penalty_is_the_variance_of_the_noise(rng, call, noise):
    truth = parts(rng, 100, 40, 3)
    D = hidden(rng, truth + noise * normal(rng, 100, 40), 0.4)
    fit = call(D, 3)
    assert fit.penalty == pytest.approx(noise**2, rel=0.15)
    assert np.std(fit.approx - truth) < 0.6 * noise
    assert np.std(call(D, 3, penalty=fit.penalty).approx - fit.approx) < 0.1 * noise


@pytest.mark.parametrize("call", BOTH)
def test_a_larger_penalty_shrinks_more(noisy, call):
    costs = [call(noisy[1], 3, penalty=penalty).cost for penalty in (0, 0.003, 0.03, 0.3)]
    assert costs == sorted(costs)
    assert np.isfinite(call(noisy[1], 3, penalty=1e300).approx).all()


@pytest.mark.parametrize("call", BOTH)
@pytest.mark.parametrize("weights", [None, np.linspace(1, 2, 60).reshape(10, 6)])
def test_nothing_changes_without_gaps(rng, call, weights):
    D = rng.random((10, 6))
    plain = call(D, 2, penalty=0, weights=weights)
    for fit in call(D, 2, weights=weights), call(D, 2, penalty=1, weights=weights):
        assert fit.penalty == 0
        assert_array_equal(fit.approx, plain.approx)
        assert_array_equal(fit.transform(D), plain.transform(D))


@pytest.mark.parametrize("name", ["wine", "breast_cancer", "digits"])
@pytest.mark.parametrize(("share", "rank"), [(0.2, 1), (0.2, 13), (0.6, 6)])
def test_real_tables_in_their_own_units_beat_their_means(rng, name, share, rank):
    table = getattr(datasets, f"load_{name}")().data[:200]
    D = hidden(rng, table, share)
    for fit in (
        of.lra(D, rank, center=True),
        of.lra(D, rank + 1 - rank // 13),
        of.nmf(D, max(rank, 2)),
    ):
        assert error(fit.approx, table, D) < 0.99
        assert fit.cost == pytest.approx(np.nansum((D - fit.approx) ** 2), rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("name", ["wine", "diabetes"])
@pytest.mark.parametrize("decades", [10, 16])
def test_units_that_span_many_decades_do_not_hide_the_noise(rng, name, decades):
    table = getattr(datasets, f"load_{name}")().data[:200]
    table = table / table.std(axis=0)
    units = rng.permutation(np.logspace(0, decades, table.shape[1]))
    D = hidden(rng, table, 0.25)
    for center in False, True:
        assert error(of.lra(D * units, center=center).approx / units, table, D) < 0.9


@pytest.mark.parametrize("call", BOTH)
def test_tiny_tables_over_many_decades_get_no_wild_entry(rng, call):
    for _ in range(150):
        table = (parts(rng, 4, 9, 2) + 0.05 * rng.random((4, 9))) * 10 ** rng.uniform(-8, 8, (4, 1))
        D = hidden(rng, table, 0.6)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", of.ConvergenceWarning)
            assert abs(call(D, 4).approx).max() < 10 * np.nanmax(D)


def test_columns_that_are_nearly_constant_do_not_hide_the_noise(rng):
    table = datasets.load_digits().data[:200]
    D = hidden(rng, table, 0.3)
    assert error(of.lra(D, 45, center=True).approx, table, D) < 0.75


@pytest.mark.parametrize("share", [0.2, 0.6])
def test_the_full_rank_is_not_taken_for_an_exact_fit(rng, share):
    table = datasets.load_iris().data
    D = hidden(rng, table, share)
    for fit in of.lra(D, 4), of.lra(D, 4, center=True), of.nmf(D, 4):
        assert error(fit.approx, table, D) < 0.8


def test_mixed_units_keep_the_principal_components(rng):
    table = datasets.load_wine().data
    D = hidden(rng, table, 0.1)
    fit, whole = of.lra(D, 3, center=True), of.lra(table, 3, center=True)
    assert_allclose(fit.singular_values, whole.singular_values, rtol=0.1)
    assert_allclose(fit.transform(D), fit.P, atol=1e-8)
    assert_allclose(of.nmf(D, 2).transform(D), of.nmf(D, 2).P, rtol=0.05, atol=1)


@pytest.mark.parametrize("center", [False, True])
def test_spare_components_are_zero(rng, center):
    truth = normal(rng, 100, 2) @ normal(rng, 2, 30)
    D = hidden(rng, truth + 0.3 * normal(rng, 100, 30), 0.5)
    fit = of.lra(D, 8, center=center)
    assert fit.rank == 8
    assert not fit.unique
    assert_array_equal(fit.singular_values[3:], 0)
    assert_allclose(fit.L @ fit.L.T, np.eye(8), atol=1e-12)
    assert error(fit.approx, truth, D) < 1.05 * error(of.lra(D, 2, center=center).approx, truth, D)


def test_sparse_ratings_beat_their_means(rng):
    tastes = normal(rng, 400, 3) @ normal(rng, 3, 600) / 2
    ratings = np.clip(np.round(3.5 + tastes + 0.5 * normal(rng, 400, 600)), 1, 5)
    D = hidden(rng, ratings, 0.93)
    for fit in of.lra(D, center=True), of.lra(D, 10), of.nmf(D, 5):
        assert error(fit.approx, ratings, D) < 0.8


@pytest.mark.parametrize("rank", [3, 5, None])
@pytest.mark.parametrize("kind", ["plain", "sparse", "graded", "columns", "rows"])
def test_exact_data_is_completed_exactly(rng, kind, rank):
    P, L = normal(rng, 70, 3), normal(rng, 3, 50)
    P *= {"graded": [1, 1e-2, 1e-4], "rows": np.logspace(-2, 2, 70)[:, None]}.get(kind, 1)
    L *= np.logspace(-3, 3, 50) if kind == "columns" else 1
    fit = of.lra(hidden(rng, P @ L, 0.72 if kind == "sparse" else 0.4), rank)
    assert_allclose(fit.approx, P @ L, atol=1e-9 * abs(P @ L).max())
    assert fit.rank == (rank or 3)
    assert fit.unique == (rank != 5)
    assert fit.penalty < 1e-20


@pytest.mark.parametrize("rank", [4, None])
def test_sparse_exact_data_with_rows_of_many_sizes_is_completed_exactly(rng, rank):
    truth = np.logspace(-2, 2, 200)[:, None] * normal(rng, 200, 4) @ normal(rng, 4, 100)
    is_seen = rng.random(truth.shape).argsort(axis=1) < 11
    fit = of.lra(np.where(is_seen, truth, np.nan), rank)
    assert_allclose(fit.approx, truth, atol=1e-9 * abs(truth).max())


@pytest.mark.parametrize(("share", "rank"), [(0.4, 3), (0.4, 5), (0.7, 3)])
def test_exact_parts_are_completed_exactly(rng, share, rank):
    D = rng.random((60, 3)) @ rng.random((3, 50))
    assert_allclose(of.nmf(hidden(rng, D, share), rank).approx, D, atol=1e-6)


@pytest.mark.parametrize("call", BOTH)
def test_a_small_exact_table_with_repeated_values_is_completed(call):
    truth = np.array([[0, 0], [2, 1], [2, 2], [3, 2], [2, 0], [2, 3]]) @ np.array(
        [[1, 3, 0, 0], [3, 0, 0, 0]]
    )
    D = truth.astype(float)
    D[4, 3] = np.nan
    assert_allclose(call(D, 2).approx, truth, atol=1e-6)


def test_nmf_reaches_a_very_low_noise(rng):
    for _ in range(3):
        truth = parts(rng, 200, 40, 5)
        fit = of.nmf(hidden(rng, truth + 1e-7 * normal(rng, 200, 40), 0.3), 5)
        assert np.std(fit.approx - truth) < 1e-7


def test_a_high_rank_with_little_noise_is_found(rng):
    truth = normal(rng, 20, 12) @ normal(rng, 12, 20)
    D = truth + 1e-5 * normal(rng, 20, 20)
    assert of.lra(D).rank == 12
    assert_allclose(of.lra(hidden(rng, D, 0.05), 12).approx, truth, atol=1e-3)
    assert of.lra([[1, 2, 3]]).rank == 1


def test_a_table_with_no_observation_to_spare_is_completed():
    assert of.lra([[1, 2], [3, np.nan]], 1).approx[1, 1] == pytest.approx(6)
    assert abs(of.lra([[1e-6, 2], [3, np.nan]], 1).approx[1, 1]) < 10


@pytest.mark.parametrize("call", BOTH)
@pytest.mark.parametrize("noise", [0, 0.02])
def test_only_an_empty_line_is_refused(rng, call, noise):
    truth = parts(rng, 60, 20, 3)
    D = hidden(rng, truth + noise * normal(rng, 60, 20), 0.2)
    D[0], D[:, 0] = np.nan, np.nan
    D[0, 1], D[1, 0] = truth[0, 1], truth[1, 0]
    fit = call(D, 3)
    assert_allclose(fit.approx[1:, 1:], truth[1:, 1:], atol=5 * noise + 1e-6)
    assert abs(fit.approx - truth).max() < truth.max()
    assert call is of.nmf or not fit.unique

    D[0] = np.nan
    with pytest.raises(of.NoSolutionError, match="row 0 has too few"):
        call(D, 3)
    with pytest.raises(of.NoSolutionError, match="row 0 has too few"):
        fit.transform(D)
    D[:, 0] = np.nan
    fit = call(D, 3, on_failure="nan")
    assert np.isnan(fit.approx).sum() == 60 + 20 - 1
    assert_allclose(fit.transform(D, on_failure="nan"), fit.P, atol=1e-5)


def test_a_band_with_heavy_tailed_noise_keeps_its_lowest_minimum(rng):
    truth = normal(rng, 40, 4) @ normal(rng, 4, 150)
    first = np.linspace(-2, 33, 150).round().clip(0, 31)
    seen = (np.arange(40)[:, None] >= first) & (np.arange(40)[:, None] < first + 9)
    D = np.where(seen, truth + 0.003 * rng.standard_t(3, truth.shape), np.nan)
    assert error(of.lra(D, 4).approx, truth, D) < 0.03


@pytest.mark.parametrize("center", [False, True])
def test_missing_blocks_are_not_bridged_by_huge_values(rng, center):
    for _ in range(40):
        truth = parts(rng, 400, 60, 3)
        D = truth + 0.01 * normal(rng, 400, 60)
        D[133:, 30:] = D[:66, :15] = np.nan
        assert error(of.lra(D, 3, center=center).approx, truth, D) < 0.1


@pytest.mark.parametrize("kind", ["totals", "timestamps"])
def test_nmf_is_not_misled_by_one_huge_column(rng, kind):
    for _ in range(12):
        shape = (20, 80) if kind == "totals" else (25, 8)
        table = 10 + normal(rng, shape[0], 3) @ normal(rng, 3, shape[1]) + 0.5 * normal(rng, *shape)
        if kind == "totals":
            table[:, -1] = table[:, :-1].sum(axis=1)
            D = table.copy()
            D[:10, :26] = D[10:, -27:] = np.nan
        else:
            table[:, 0] = 1.7e9 + 60 * np.arange(25)
            table[:, 1] = 1
            D = hidden(rng, table, 0.4)
        spread = np.maximum(table.std(axis=0), 1)
        assert error(of.nmf(D, 4).approx / spread, table / spread, D / spread) < 1.5


def test_unconnected_blocks_are_not_unique(rng):
    D = normal(rng, 30, 2) @ normal(rng, 2, 20) + 0.1 * normal(rng, 30, 20)
    seen = np.kron(np.eye(2), np.ones((15, 10)))
    for _ in range(2):
        fit = of.lra(D, 2, weights=seen)
        assert not fit.unique
        assert abs(fit.approx).max() < 2 * abs(D).max()
        seen[0, -1] = 1


@pytest.mark.parametrize("call", BOTH)
@pytest.mark.parametrize("share", [0, 0.3])
def test_new_rows_with_few_observations_are_shrunk(rng, call, share):
    truth = parts(rng, 400, 12, 4)
    D = truth + 0.05 * normal(rng, 400, 12)
    fit, rows = call(hidden(rng, D[:200], share), 4), hidden(rng, D[200:], 0.75)
    assert (np.isfinite(rows).sum(axis=1) < 4).any()
    assert error(fit.transform(rows) @ fit.L, truth[200:], rows) < 0.65
    assert_allclose(fit.transform(rows[0]), fit.transform(rows)[0], atol=1e-8)
    assert_array_equal(pickle.loads(pickle.dumps(fit)).transform(rows), fit.transform(rows))


def test_a_complete_fit_fills_new_rows_in_mixed_units(rng):
    table = rng.permutation(datasets.load_wine().data)
    fit, rows = of.lra(table[:120], 2, center=True), hidden(rng, table[120:], 0.4)
    assert error(fit.mean + fit.transform(rows) @ fit.L, table[120:], rows) < 0.9


@pytest.mark.parametrize("call", BOTH)
@pytest.mark.parametrize("scale", [1e-200, 3.7, 1e200])
@pytest.mark.parametrize("table", ["noisy", "wine"])
def test_scale_only_scales_the_answer(rng, noisy, call, scale, table):
    D = noisy[1] if table == "noisy" else hidden(rng, datasets.load_wine().data, 0.3)
    plain, fit = call(D, 2), call(scale * D, 2)
    size = np.nanmax(D)
    assert_allclose(fit.approx / scale, plain.approx, atol=2e-3 * size)
    assert_allclose(fit.transform(scale * D) @ fit.L / scale, plain.approx, atol=1e-2 * size)


@pytest.mark.parametrize("kind", ["row_cov", "weight_matrix", "pins"])
def test_other_noise_models_are_honoured_and_stay_modest(rng, kind):
    truth, covariance = normal(rng, 24, 2) @ normal(rng, 2, 8), 0.001 * np.eye(8) + 0.05
    errors, pins = rng.multivariate_normal(np.zeros(8), covariance, 24), rng.random((24, 8)) < 0.1
    noise = {
        "row_cov": {"row_cov": covariance},
        "weight_matrix": {"weight_matrix": np.kron(np.eye(24), np.linalg.inv(covariance))},
        "pins": {"weights": np.where(pins, 1e14, 1)},
    }[kind]
    D = hidden(rng, truth + errors * (~pins if kind == "pins" else 1), 0.25)
    D[0, 1:] = np.nan
    fit = of.lra(D, 2, **noise)
    assert error(fit.approx[1:], truth[1:], D[1:]) < 0.3
    assert abs(fit.approx).max() < 1.5 * abs(truth).max()
    assert fit.penalty > 0
    if kind == "pins":
        assert np.nanmax(abs(fit.approx - D)[pins]) < 1e-9
    else:
        residuals = [(row[row == row], row == row) for row in D - fit.approx]
        costs = [e @ np.linalg.solve(covariance[seen][:, seen], e) for e, seen in residuals]
        assert fit.cost == pytest.approx(sum(costs))
    if kind != "weight_matrix":
        assert_allclose(fit.transform(D, **noise), fit.P, atol=0.3 if kind == "pins" else 1e-5)


@pytest.mark.parametrize("call", BOTH)
def test_weights_may_be_units_or_noise(rng, noisy, call):
    truth, D = noisy
    units = np.logspace(-4, 4, 20)
    fit = call(D * units, 3, weights=units**-2)
    assert_allclose(fit.approx / units, call(D, 3).approx, atol=0.02)
    sigma = np.r_[30, np.full(19, 0.05)]
    D = hidden(rng, truth + sigma * normal(rng, 80, 20), 0.4)
    assert abs(call(D, 3, weights=sigma**-2).approx[:, 0]).max() < 20


def test_max_cost_is_met_with_a_penalty(noisy):
    D = noisy[1]
    cost = of.lra(D, 3).cost
    assert of.lra(D, max_cost=1.01 * cost).rank == 3
    fit = of.lra(D, max_cost=0.5 * cost)
    assert fit.cost <= 0.5 * cost
    assert 0 < fit.penalty < 0.05**2
    with pytest.raises(of.NoSolutionError, match="lower the penalty"):
        of.lra(D, max_cost=0.5 * cost, penalty=1)


@pytest.mark.parametrize("call", BOTH)
@pytest.mark.parametrize("table", ["noisy", "wine"])
def test_the_iteration_options_keep_their_meaning(rng, noisy, call, table, at_each_thread_count):
    D = noisy[1] if table == "noisy" else hidden(rng, datasets.load_wine().data, 0.3)
    counts = []
    fit = call(D, 3, callback=lambda count, _: counts.append(count))
    assert len(counts) >= fit.iterations > 0
    for other in at_each_thread_count(lambda: call(D, 3)):
        assert_array_equal(other.P, fit.P)
    for last in 2, len(counts) // 2:
        stopped = call(D, 3, callback=lambda count, _, last=last: count >= last)
        assert stopped.stop_reason == "callback"
        assert np.isfinite(stopped.approx).all()
    with pytest.warns(of.ConvergenceWarning):
        part = call(D, 3, max_iterations=1)
    assert np.std(call(D, 3, init=part).approx - fit.approx) < 0.02 * np.nanstd(D)


@pytest.mark.parametrize("call", BOTH)
@pytest.mark.parametrize("value", [0, 1, -1])
@pytest.mark.parametrize("shape", [(2, 2), (6, 5), (2, 30)])
def test_constant_tables(call, value, shape):
    D = np.full(shape, float(value))
    D[0, 1] = np.nan
    expected = max(value, 0) if call is of.nmf else value
    assert_allclose(call(D, 1).approx, expected, atol=1e-6)
    assert_allclose(of.lra(D, 2, center=True).approx, value, atol=1e-12)


@pytest.mark.parametrize("call", BOTH)
@pytest.mark.parametrize("penalty", [-1, np.nan, np.inf, "gcv", None, True, [1, 2]])
def test_a_bad_penalty_is_named(call, penalty):
    with pytest.raises((TypeError, ValueError), match="penalty"):
        call(np.ones((3, 3)), 1, penalty=penalty)
