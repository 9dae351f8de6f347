"""Kernel PCA, on synthetic data."""

import numpy as np
import orthofit as of
import pytest
from helpers import generators, normal
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from orthofit import reference


@settings(max_examples=25)
@given(
    generators, st.sampled_from([6, 33, 400]), st.sampled_from([2, 19]), st.sampled_from([None, 2])
)
def test_it_agrees_with_the_reference(rng, m, d, degree):
    X, new = normal(rng, m, d) + 1, normal(rng, 9, d)
    options = {"width": d**0.5, "degree": degree}
    fit = of.kernel_pca(X, 3, kernel="polynomial" if degree else "gaussian", **options)
    expected = reference.kernel_pca(X, 3, **options)
    signs = np.sign((fit.P * expected.P).sum(axis=0))
    assert_allclose(fit.singular_values, expected.singular_values)
    assert_allclose(fit.P, signs * expected.P, atol=1e-8)
    assert_allclose(fit.transform(new), signs * expected.transform(new), atol=1e-8)
    assert (fit.P.max(axis=0) >= -fit.P.min(axis=0)).all()


def test_a_linear_kernel_is_pca_and_has_no_further_components(rng):
    X = normal(rng, 50, 2)
    fit = of.kernel_pca(X, 4, kernel="polynomial", degree=1, width=1)
    assert_allclose(abs(fit.P[:, :2]), abs(of.lra(X, 2, center=True).P), atol=1e-12)
    assert not fit.singular_values[2:].any()
    assert not fit.transform(2 * X)[:, 2:].any()
    assert not fit.unique


def test_the_default_width_follows_the_data_and_ignores_an_outlier(rng):
    X = normal(rng, 101, 3)
    fit = of.kernel_pca(X, 2)
    assert_allclose(of.kernel_pca(1e6 + 1e3 * X, 2).P, fit.P, atol=1e-9)
    assert_allclose(of.kernel_pca(np.r_[X, [[1e9] * 3]], 2).width, fit.width, rtol=0.05)
    assert not of.kernel_pca(np.ones((5, 2)), 2).P.any()


@pytest.mark.parametrize("rank", [0, 6])
def test_the_rank_must_fit(rank):
    with pytest.raises(ValueError, match=f"rank is {rank}"):
        of.kernel_pca(np.eye(5), rank)
