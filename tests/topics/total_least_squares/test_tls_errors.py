"""The standard errors of tls, and the residuals and gaps of fit_line."""

import numpy as np
import orthofit as of
import pytest
from helpers import generators, normal
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from orthofit import reference


@given(
    generators,
    st.sampled_from([2, 5, 40]),
    st.sampled_from([(), (2,)]),
    st.sampled_from([(), (1,), (0, 1)]),
    st.booleans(),
)
def test_the_errors_are_glesers(rng, n, columns, exact, is_complex):
    A = normal(rng, 9, 4 * n, n, is_complex=is_complex)
    y = A @ normal(rng, n, *columns) + 0.3 * normal(rng, 9, 4 * n, *columns, is_complex=is_complex)
    expected = reference.tls(A[3], y[3], exact=exact).stderr
    assert_allclose(of.tls(A[3], y[3], exact=exact).stderr, expected)
    assert_allclose(of.tls(A, y, exact=exact).stderr[3], expected)


@pytest.mark.parametrize("noise", [0.1, 0.7])
def test_intervals_cover_the_truth(rng, noise):
    A, x = normal(rng, 300, 2), np.array([2, -1])
    fits = of.tls(A + noise * normal(rng, 1500, 300, 2), A @ x + noise * normal(rng, 1500, 300))
    assert 0.93 < np.mean(abs(fits.x - x) < 1.96 * fits.stderr) < 0.97


def test_with_only_exact_columns_they_are_those_of_regress(rng):
    A, y = normal(rng, 30, 2), normal(rng, 30)
    assert_allclose(of.tls(A, y, exact=[0, 1]).stderr, of.regress(A, y, intercept=False).stderr)


def test_they_are_nan_without_a_unique_answer_or_a_spare_row(rng):
    A, y = normal(rng, 30, 2), normal(rng, 30)
    for fit in of.tls(A[:2], y[:2]), of.tls(A[:, [0, 0]], y, exact=[0, 1]):
        assert np.isnan(fit.stderr).all()
    errors = of.tls(A, y, groups=np.arange(30) > 1).stderr
    assert np.isnan(errors).tolist() == [[True, True], [False, False]]


def test_a_line_skips_gaps_and_keeps_their_places(rng):
    x, weights = normal(rng, 21), rng.random(21)
    y = 2 * x + 0.1 * normal(rng, 21)
    expected = of.fit_line(x[3:], y[3:], x_weights=weights[3:])
    x[0] = y[1] = weights[2] = np.nan
    line = of.fit_line(x, y, x_weights=weights, missing="drop")
    assert_allclose(line.stderr, expected.stderr)
    assert_allclose(line.residuals, y - line.predict(x), atol=1e-14)
    assert line.predict(2) == line.intercept + 2 * line.slope
    y[7] = np.inf
    with pytest.raises(ValueError, match=r"y\[7\]"):
        of.fit_line(x, y, missing="drop")
    assert np.isnan(of.fit_line(x, y, on_failure="nan").slope)
