import pickle
import signal
import tracemalloc

import numpy as np
import orthofit as of
import pytest
from helpers import generators, normal
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from orthofit import reference


@given(generators, st.sampled_from([1, 2, 5, 21]), st.integers(1, 90), st.booleans(), st.booleans())
def test_rolling_with_gaps_against_the_reference(rng, n, window, early, stderr):
    A, Y = normal(rng, 120, n), normal(rng, 120, 3)
    A[40:70, 0], A[rng.random(120) < 0.05, -1], Y[rng.random(120) < 0.2, 1] = 0, np.nan, np.nan
    min_rows = window // 2 if early else None
    fit = of.rolling_lstsq(A, Y, window, min_rows=min_rows, missing="drop", stderr=stderr)
    for j in 1, 2:
        expected = reference.rolling_lstsq(A, Y[:, j], window, min_rows=min_rows)
        assert_allclose(fit.x[..., j], expected.x, rtol=1e-6, atol=1e-9)
        assert_allclose(fit.rss[:, j], expected.rss, atol=1e-10)
        assert_array_equal(fit.count[:, j], expected.count)
    if (
        stderr
        and fit.count[-1, 1] > n
        and fit.rank[-1, 1] == n
        and fit.count[-1, 1] >= (min_rows or 0)
    ):
        last = of.regress(A[-window:], Y[-window:, 1], intercept=False, missing="drop")
        assert_allclose(fit.stderr[-1, :, 1], last.stderr)


@pytest.mark.parametrize("size", [1e9, 1e200])
@pytest.mark.parametrize("window", [7, 50])
def test_an_outlier_leaves_no_trace(rng, size, window):
    A, y = normal(rng, 200, 3), normal(rng, 200)
    spoilt = A.copy()
    spoilt[60] *= size
    for solve in (
        lambda A: of.rolling_lstsq(A, y, window).x,
        lambda A: of.RLS(3, window=window).run(A, y, path=True).path,
    ):
        assert_allclose(solve(spoilt)[60 + window :], solve(A)[60 + window :], atol=1e-13)


def test_nothing_drifts(rng, at_each_thread_count):
    A, y = np.tile(normal(rng, 64, 3), (3000, 1)), np.tile(normal(rng, 64), 3000)
    first, *others = at_each_thread_count(lambda: of.rolling_lstsq(A, y, 32).x)
    assert all(np.array_equal(first, other, equal_nan=True) for other in others)
    assert_allclose(first[-64:], first[64:128], rtol=0, atol=2e-15)
    path = of.RLS(3, window=32).run(A, y, path=True).path
    assert_allclose(path[-64:], path[64:128], rtol=0, atol=2e-15)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_windows_at_the_ends_of_the_range(rng, scale):
    A, y = normal(rng, 100, 3), normal(rng, 100)
    fit, plain = (of.rolling_lstsq(s * A, s * y, 20, stderr=True) for s in (scale, 1))
    assert_allclose([fit.x, fit.stderr], [plain.x, plain.stderr])
    assert_allclose(of.rolling_lstsq(A * [scale, 1, 1], y, 20).x * [scale, 1, 1], plain.x)


@given(
    generators,
    st.integers(1, 9),
    st.integers(1, 70),
    st.sampled_from([1, 0.95]),
    st.sampled_from([0, 0.5]),
    st.booleans(),
)
def test_windowed_rls_is_lstsq_on_the_window(rng, n, window, forgetting, ridge, is_complex):
    A, y = normal(rng, 150, n, is_complex=is_complex), normal(rng, 150, is_complex=is_complex)
    weights, x0 = (0.1 + rng.random(150)) * (rng.random(150) > 0.1), normal(rng, n)
    rls = of.RLS(n, window=window, forgetting=forgetting, ridge=ridge, x0=x0, dtype=A.dtype)
    run = rls.run(A, y, weights=weights, path=True)
    assert_allclose(run.errors, y - (A * np.r_[[x0], run.path[:-1]]).sum(axis=1), atol=1e-9)
    for t in [*rng.integers(150, size=8), 149]:
        rows = np.arange(max(0, t - window + 1), t + 1)
        w = np.r_[weights[rows] * forgetting ** (t - rows), [ridge * forgetting ** (t + 1)] * n]
        M = np.r_[A[rows], np.eye(n)]
        step = reference.lstsq(M, np.r_[y[rows] - A[rows] @ x0, np.zeros(n)], weights=w)
        assert_allclose(run.path[t], x0 + step.x, rtol=1e-7, atol=1e-9)
    assert (rls.rank, rls.count) == (step.rank, 150)
    if step.rank == n:
        assert_allclose(rls.covariance @ (M.conj().T * w) @ M, np.eye(n), atol=1e-6)


def test_windowed_rls_pickles_and_resets(rng):
    A, y = normal(rng, 120, 3), normal(rng, 120)
    whole, stepwise, expected = (
        kind(3, window=37, forgetting=0.9) for kind in (of.RLS, of.RLS, reference.RLS)
    )
    whole.run(A[::-1], y)
    whole.reset()
    run = whole.run(A, y)
    for t in range(120):
        stepwise = pickle.loads(pickle.dumps(stepwise))
        assert stepwise.update(A[t], y[t]) == run.errors[t]
        assert expected.update(A[t], y[t]) == pytest.approx(run.errors[t])
    assert "window=37" in repr(stepwise)


@given(
    generators,
    st.integers(1, 12),
    st.sampled_from([(), (1,), (3,)]),
    st.sampled_from([1, 1e-120, 1e120]),
)
def test_chunks_in_any_order_give_the_batch_answer(rng, n, columns, scale):
    A = scale * normal(rng, 200, n)
    y = A @ normal(rng, n, *columns) + scale * normal(rng, 200, *columns)
    total = of.Accumulator(n)
    for rows in np.split(rng.permutation(200), np.sort(rng.integers(200, size=9))):
        part = total if rng.random() < 0.5 else of.Accumulator(n)
        part.add(A[rows], y[rows])
        if part is not total:
            total.merge(pickle.loads(pickle.dumps(part)))
    assert total.count == 200
    for found, expected in (
        (total.lstsq(), of.lstsq(A, y)),
        (total.ridge(scale**2), of.ridge(A, y, scale**2)),
        (total.ridge("gcv"), of.ridge(A, y, "gcv")),
        (total.tls(exact=[0]), of.tls(A, y, exact=[0])),
    ):
        fields = vars(expected).copy()
        if fields.pop("_R", None) is not None:  # its rows may have either sign
            fields["stderr"] = expected.stderr
        for name, value in fields.items():
            assert np.shape(getattr(found, name)) == np.shape(value)
            assert_allclose(
                getattr(found, name), value, rtol=1e-4 if hasattr(found, "mu") else 1e-8
            )


def test_short_chunks_that_wait_give_the_batch_answer(rng):
    A, y = normal(rng, 3000, 40), normal(rng, 3000)
    weights = 10.0 ** rng.integers(-4, 5, 3000) * (rng.random(3000) > 0.1)
    weights[:1700], A[2000] = 1, 1e120 * A[2000]
    weights[2000] = 1e-240
    total = of.Accumulator(40)
    for rows in np.split(np.arange(3000), 150):
        total.add(
            A[rows], y[rows], weights=weights[rows] if rows[0] % 300 or rows[0] > 1600 else None
        )
        if rows[0] == 100:
            with pytest.raises(ValueError, match=r"y\[1\] is NaN"):
                total.add(A[:2], [1, np.nan])
    assert total.count == np.count_nonzero(weights)
    assert_allclose(total.lstsq().x, of.lstsq(A, y, weights=weights).x, atol=1e-12)


def test_the_rank_cutoff_grows_with_all_the_rows(rng):
    A, y = np.c_[np.ones(4000), np.eye(3)[rng.integers(3, size=4000)]], normal(rng, 4000)
    rows, expected = of.Accumulator(4), reference.Accumulator(4)
    for i in range(4000):
        rows.add(A[i : i + 1], y[i : i + 1])
    expected.add(A, y)
    assert rows.lstsq().rank == 3
    assert_allclose(rows.lstsq().x, expected.lstsq().x)
    assert_allclose(rows.ridge(1e-30).x, expected.lstsq().x)


def test_a_mapped_file_is_not_copied(rng, tmp_path):
    data = np.memmap(tmp_path / "rows", np.float32, "w+", shape=(600_000, 5))
    data[:] = rng.random(data.shape)
    rows = of.Accumulator(4)
    tracemalloc.start()
    rows.add(data[:, :4], data[:, 4])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 3
    data[500_000, 2] = np.nan
    with pytest.raises(ValueError, match=r"A\[500000, 2\] is NaN"):
        rows.add(data[:, :4], data[:, 4])
    assert rows.count == len(data)
    assert_allclose(rows.lstsq().x, of.lstsq(data[:500_000, :4], data[:500_000, 4]).x, atol=0.01)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rows: rows.add([[1, 2, 3]], [1]), "A has 3 columns"),
        (lambda rows: rows.add([[1, 2]], [np.nan]), r"y\[0\] is NaN"),
        (lambda rows: rows.add([[1, 2]], [[1, 2]]), "earlier chunks had 1"),
        (lambda rows: rows.add([[1, 2]], [1], weights=[-1]), r"weights\[0\] is -1"),
        (lambda rows: rows.merge(of.Accumulator(3)), "other has n = 3"),
        (lambda rows: rows.ridge("loo"), "needs the rows"),
        (lambda rows: rows.__setstate__({"format_version": 99}), "format 99"),
        (lambda _: of.Accumulator(2).lstsq(), "empty"),
        (lambda _: of.Accumulator(10**9), "memory"),
        (lambda _: of.RLS(2, window=0), "window is 0"),
        (lambda _: of.RLS(2, window=10**15), "memory"),
        (lambda _: of.rolling_lstsq(np.eye(2), [1, 2], 0), "window is 0"),
        (lambda _: of.rolling_lstsq(np.eye(2), [1, 2], 2, min_rows=3), "min_rows is 3"),
        (lambda _: of.rolling_lstsq(np.eye(2), [1, np.nan], 2), r"y\[1\] is NaN"),
        (lambda _: of.rolling_lstsq(np.eye(2), [1, np.inf], 2, missing="drop"), r"y\[1\] is inf"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, message):
    rows = of.Accumulator(2)
    rows.add(np.eye(2), [1, 2])
    before = pickle.dumps(rows)
    with pytest.raises(ValueError, match=message):
        call(rows)
    assert pickle.dumps(rows) == before


def test_an_interrupted_run_leaves_the_window_as_it_was(rng):
    def interrupt(*_):
        raise KeyboardInterrupt

    rls = of.RLS(40, window=100)
    rls.run(normal(rng, 150, 40), normal(rng, 150))
    before, x = pickle.dumps(rls), rls.x
    rows = np.lib.stride_tricks.sliding_window_view(normal(rng, 500_039), 40)
    previous = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    with pytest.raises(KeyboardInterrupt):
        rls.run(rows, rows[:, 0])
    signal.signal(signal.SIGALRM, previous)
    assert pickle.dumps(rls) == before
    assert_array_equal(rls.x, x)


@pytest.mark.parametrize(("n", "decades", "scale"), [(2, 1, 1), (5, 3, 1e-40), (3, 12, 1e9)])
def test_rolling_weights_weigh_the_sums_and_the_errors(rng, n, decades, scale):
    A, y = normal(rng, 150, n), normal(rng, 150)
    weights = scale * 10 ** rng.uniform(0, decades, 150) * (rng.random(150) > 0.1)
    expected = reference.rolling_lstsq(A, y, 30, weights=weights)
    gappy = np.where(weights > 0, weights, np.nan)
    fit = of.rolling_lstsq(A, y, 30, weights=gappy, missing="drop", stderr=True)
    for name in "x", "rss", "count":
        assert_allclose(getattr(fit, name), getattr(expected, name), rtol=1e-6)
    last = of.regress(A[-30:], y[-30:], weights=weights[-30:], intercept=False)
    assert_allclose(fit.stderr[-1], last.stderr, rtol=1e-6)
    with pytest.raises(ValueError, match=r"weights\[\d+\]"):
        of.rolling_lstsq(A, y, 30, weights=gappy)
