"""`fit_separable`, on synthetic peaks and decays."""

import numpy as np
import orthofit as of
import pytest
from helpers import generators, hidden, normal
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from orthofit import reference

X = np.linspace(0, 10, 61)
TRUTH, START = np.array([3, 6, 0.6, 1]), [2.7, 6.4, 0.8, 0.8]


def peaks(parameters):
    return np.c_[np.exp(-(((X[:, None] - parameters[:2]) / parameters[2:]) ** 2)), np.ones_like(X)]


def peak_slopes(parameters):
    slopes = np.zeros((len(X), 3, 4))
    for j in range(2):
        distance = (X - parameters[j]) / parameters[2 + j]
        slopes[:, j, j] = 2 * distance / parameters[2 + j] * np.exp(-(distance**2))
        slopes[:, j, 2 + j] = distance * slopes[:, j, j]
    return slopes


def spectra(rng, columns, noise=0.02, is_complex=False):
    clean = peaks(TRUTH) @ rng.uniform(1, 2, (3, columns)) * (1 + 1j if is_complex else 1)
    return clean + noise * normal(rng, *clean.shape, is_complex=is_complex)


@given(generators, st.integers(1, 4), st.booleans(), st.sampled_from([0, 1, 2]), st.booleans())
def test_against_the_reference(rng, columns, is_complex, weight_axes, has_jacobian):
    y = spectra(rng, columns, is_complex=is_complex)
    weights = rng.uniform(0.3, 3, (len(X), columns if weight_axes == 2 else 1))
    if weight_axes == 2:
        y = hidden(rng, y, 0.1)
    weighted = {"weights": weights} if weight_axes else {}
    jacobian = peak_slopes if has_jacobian else None
    fit = of.fit_separable(peaks, y, START, jacobian=jacobian, **weighted)
    expected = reference.fit_separable(peaks, y, TRUTH, **weighted)
    assert fit.cost == pytest.approx(expected.cost, rel=1e-8)
    assert_allclose(fit.parameters, expected.parameters, atol=1e-5)
    assert_allclose(fit.amplitudes, expected.amplitudes, atol=1e-4)
    assert_allclose(fit.approx, expected.approx, atol=1e-4)
    assert_allclose(fit.stderr.parameters, expected.stderr.parameters, rtol=1e-3)
    assert_allclose(fit.stderr.amplitudes, expected.stderr.amplitudes, rtol=1e-3)


@pytest.mark.parametrize("size", [1e-120, 1, 1e120])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_exact_data_in_any_units(rng, size, unit):
    y = size * spectra(rng, 1, noise=0)[:, 0]
    fit = of.fit_separable(lambda p: peaks(p / unit), y, unit * np.array(START))
    assert_allclose(fit.parameters, unit * TRUTH, rtol=1e-8)
    assert fit.amplitudes.shape == (3,)


def test_the_basis_is_called_only_within_the_bounds(rng):
    lower, upper, seen = [0, 0, 0.7, 0.9], [10, 5.9, 2, 0.9], []

    def watched(parameters):
        seen.append(parameters.copy())
        return peaks(parameters)

    y = spectra(rng, 2)
    fit = of.fit_separable(watched, y, [2.7, 5.5, 1, 0.9], bounds=(lower, upper))
    assert (np.min(seen, axis=0) >= lower).all()
    assert (np.max(seen, axis=0) <= upper).all()
    assert fit.parameters[1:].tolist() == [5.9, 0.7, 0.9]
    assert_allclose(fit.stderr.parameters[1:], [np.nan, np.nan, 0])
    free = reference.fit_separable(lambda p: peaks(np.r_[p, 5.9, 0.7, 0.9]), y, [3])
    assert fit.cost == pytest.approx(free.cost)


def test_an_exact_sample_is_met(rng):
    y, weights = spectra(rng, 1)[:, 0], np.ones(len(X))
    weights[20] = np.inf
    assert of.fit_separable(peaks, y, START, weights=weights).approx[20] == pytest.approx(y[20])


def test_dependent_columns_leave_the_fit_but_no_errors(rng):
    y = spectra(rng, 1)
    fit = of.fit_separable(lambda p: np.c_[peaks(p), 2 * np.ones_like(X)], y, START)
    assert fit.cost == pytest.approx(of.fit_separable(peaks, y, START).cost)
    assert np.isnan(fit.stderr.amplitudes).all()


def test_a_step_to_where_the_basis_is_undefined_is_shortened():
    def basis(rate):
        return np.exp(-rate * X) if rate > 0 else X * np.nan

    assert_allclose(of.fit_separable(basis, np.exp(-0.01 * X), [5]).parameters, [0.01])


def test_a_rate_does_not_jump_past_zero(rng):
    def chain(rates):
        first, second = np.exp(-np.outer(rates, X))
        return np.c_[first, rates[0] / (rates[1] - rates[0]) * (first - second)]

    y = chain([2, 0.3]) @ [1, 3] + 0.005 * normal(rng, len(X))
    assert_allclose(of.fit_separable(chain, y, [1, 0.1]).parameters, [2, 0.3], rtol=0.03)


def test_a_start_without_a_slope_warns():
    with pytest.warns(RuntimeWarning, match="no slope at init"):
        of.fit_separable(peaks, np.sin(X), [500, 600, 1, 1])


def test_an_exception_of_the_basis_comes_with_its_parameters():
    with pytest.raises(ZeroDivisionError) as caught:
        of.fit_separable(lambda _: 1 / 0, X, [2])
    assert "[2.0]" in caught.value.__notes__[0]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"basis": 3}, TypeError, "basis is int"),
        ({"basis": lambda p: peaks(p)[1:]}, ValueError, "basis .*60"),
        ({"basis": lambda p: peaks(p) * np.nan}, ValueError, "basis"),
        ({"basis": lambda p: peaks(p) * 1j}, TypeError, "basis is complex"),
        ({"basis": lambda p: np.float32(peaks(p))}, TypeError, "single precision"),
        ({"jacobian": peaks}, ValueError, "jacobian returned shape"),
        ({"y": np.full(61, np.inf)}, ValueError, r"y\[0\]"),
        ({"y": np.ones((61, 2, 2))}, ValueError, "y has shape"),
        ({"init": [np.nan, 1, 1, 1]}, ValueError, "init"),
        ({"weights": -X}, ValueError, r"weights\[1\]"),
        ({"bounds": (9, 1)}, ValueError, "bounds"),
        ({"bounds": ([0, 0], None)}, ValueError, "bounds"),
        ({"bounds": 1}, ValueError, "bounds must be a pair"),
    ],
)
def test_bad_input_is_named(change, error, message):
    with pytest.raises(error, match=message):
        of.fit_separable(**{"basis": peaks, "y": np.sin(X), "init": START} | change)


def test_the_plot_shows_data_and_fit(rng):
    fit = of.fit_separable(peaks, spectra(rng, 1)[:, 0], START)
    lines = fit.plot(Figure().subplots()).lines
    assert any(np.array_equal(line.get_ydata(), fit.approx) for line in lines)
