import os
import signal

import dask.array as da
import numpy as np
import orthofit as of
import orthofit.dask
import pytest
from distributed import Client, LocalCluster
from helpers import normal
from numpy.testing import assert_allclose


@pytest.fixture
def problem(rng):
    A = normal(rng, 700, 5)
    return A, A @ normal(rng, 5) + 0.1 * normal(rng, 700)


def test_any_chunks_give_the_batch_answer(rng, problem):
    A, y = problem
    weights, tall, right = rng.random(700), da.from_array(A, (30, 2)), da.from_array(y, 111)
    assert_allclose(
        of.dask.lstsq(tall, right, weights=weights).x, of.lstsq(A, y, weights=weights).x
    )
    assert_allclose(of.dask.ridge(tall, y, 3).x, of.ridge(A, y, 3).x)
    assert_allclose(
        of.dask.tls(tall[:, :3], tall[:, 3:], exact=[1]).x, of.tls(A[:, :3], A[:, 3:], exact=[1]).x
    )


def test_blocks_of_unknown_size(problem):
    A, y = problem
    table = da.from_array(np.c_[A, y], (100, -1))
    table = table[table[:, 0] > 2]
    assert_allclose(
        of.dask.lstsq(table[:, :5], table[:, 5]).x, of.lstsq(A[A[:, 0] > 2], y[A[:, 0] > 2]).x
    )


@pytest.mark.parametrize(("center", "offset"), [(False, 0), (True, 1e8)])
def test_lra(rng, center, offset):
    D = normal(rng, 500, 3) @ normal(rng, 3, 7) + 0.01 * normal(rng, 500, 7) + offset
    expected = of.lra(D - offset, 3, center=center)
    for options in {"rank": 3}, {"max_cost": 1.01 * expected.cost}:
        fit = of.dask.lra(da.from_array(D, (45, 4)), center=center, **options)
        assert fit.cost == pytest.approx(expected.cost, rel=1e-11)
        assert_allclose(fit.L, expected.L, atol=1e-12)
        assert_allclose(fit.P.compute(), expected.P, atol=1e-11)
        assert_allclose(fit.approx.compute(), expected.approx + offset, rtol=1e-14, atol=1e-11)
        assert_allclose(fit.transform(D[:2]), expected.P[:2], atol=1e-7)


def test_lra_with_few_rows_and_empty_columns(rng):
    D = np.c_[np.zeros((3, 4)), normal(rng, 3, 4)]
    assert_allclose(of.dask.lra(da.from_array(D, 2), 2).approx, of.lra(D, 2).approx, atol=1e-12)


def test_a_bad_entry_has_its_index_in_the_whole_array(problem):
    A, y = problem
    A[432, 1] = np.nan
    tall = da.from_array(A, (100, -1))
    with pytest.raises(ValueError, match=r"A\[432, 1\] is NaN"):
        of.dask.lstsq(tall, y)
    with pytest.raises(ValueError, match=r"D\[432, 1\] is NaN"):
        of.dask.lra(tall, 2, center=True)
    with pytest.raises(ValueError, match="y has 699 rows"):
        of.dask.lstsq(tall, y[1:])


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_cluster_survives_the_death_of_a_worker(problem, tmp_path):
    A, y = problem
    marker, parent = tmp_path / "killed", os.getpid()

    def load(block, block_id=None):
        assert os.getpid() != parent
        if block_id[0] == 17 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    tall = da.from_array(A, (20, -1)).map_blocks(load, meta=A[:0])
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        fit, regularised = of.dask.lstsq(tall, y), of.dask.ridge(tall, y, 3)
    assert marker.exists()
    assert_allclose(fit.x, of.lstsq(A, y).x)
    assert fit.rss == pytest.approx(of.lstsq(A, y).rss)
    assert_allclose(regularised.x, of.ridge(A, y, 3).x)
