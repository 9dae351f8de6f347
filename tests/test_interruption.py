"""Ctrl-C ends every long call, and leaves an object that has state as it was."""

import pickle
import signal
import time
from contextlib import contextmanager

import numpy as np
import orthofit as of
import pytest
from helpers import normal
from numpy.testing import assert_array_equal
from programs import output

NOISE = normal(np.random.default_rng(0), 2**22)
PATIENCE = 20  # seconds; only a guard against hanging


def noise(*shape):
    return NOISE[: np.prod(shape)].reshape(shape)


def repeated(count, array):
    return np.broadcast_to(array, (count, *np.shape(array)))


def sliding(m, n):
    """m x n of full rank, in the memory of m + n."""
    return np.lib.stride_tricks.sliding_window_view(NOISE[: m + n - 1], n)


def gaps(data):
    return np.where(data > 1, np.nan, data)


@contextmanager
def interrupted():
    """Ctrl-C arrives soon after the start."""
    finished = time.monotonic() + PATIENCE
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert time.monotonic() < finished


ENDLESS = repeated(10**12, noise(50)), repeated(10**12, 1.0)
LARGE = sliding(2 * 10**6, 1000), noise(2 * 10**6)
# Each would run for far longer than PATIENCE.
CALLS = {
    "lstsq": lambda: of.lstsq(*ENDLESS),
    "lstsq weights": lambda: of.lstsq(*ENDLESS, weights=ENDLESS[1]),
    "lstsq stack": lambda: of.lstsq(repeated(10**5, noise(4000, 99)), repeated(10**5, noise(4000))),
    "project": lambda: of.project(*LARGE),
    "ridge": lambda: of.ridge(*ENDLESS, "gcv"),
    "tradeoff": lambda: of.tradeoff(*ENDLESS),
    "multiobjective": lambda: of.multiobjective([(*ENDLESS, 1)]),
    "nnls": lambda: of.nnls(noise(500, 500), sliding(500, 20_000)),
    "regress": lambda: of.regress(*LARGE),
    "polyfit": lambda: of.polyfit(NOISE, NOISE, 500),
    "regress tukey": lambda: of.regress(sliding(10**4, 300), sliding(10**4, 2000), loss="tukey"),
    "regress groups": lambda: of.regress(
        sliding(10**6, 12), noise(10**6), groups=np.arange(10**6) // 30, loss="tukey"
    ),
    "lstsq bounds": lambda: of.lstsq(noise(500, 500), sliding(500, 20_000), bounds=(0, 1)),
    "kernel_regression": lambda: of.kernel_regression(noise(7000, 9), noise(7000)),
    "kernel_pca.transform": lambda: of.kernel_pca(noise(500, 500), 1).transform(
        repeated(10**7, noise(500))
    ),
    "spline values": lambda: of.thin_plate_spline(noise(500, 2), noise(500))(
        repeated(5 * 10**7, [0.1, 0.2])
    ),
    "RLS.covariance": lambda: of.RLS(4000, ridge=1).covariance,
    "rolling_lstsq": lambda: of.rolling_lstsq(sliding(10**5, 300), noise(10**5), 900, stderr=True),
    "tls": lambda: of.tls(*ENDLESS),
    "tls sides": lambda: of.tls(ENDLESS[0], ENDLESS[0]),
    "tls stack": lambda: of.tls(repeated(10**5, noise(200, 99)), repeated(10**5, noise(200))),
    "fit_line": lambda: of.fit_line(NOISE, NOISE[::-1], x_weights=NOISE**8),
    "lra": lambda: of.lra(sliding(10**5, 3000), 1000),
    "lra gaps": lambda: of.lra(gaps(noise(1000, 1000)), 30, penalty=0),
    "lra shrunk": lambda: of.lra(gaps(noise(1000, 1000)), 100, penalty=0.1),
    "nmf": lambda: of.nmf(abs(gaps(noise(1000, 1000))), 60, penalty=0),
    "nmf shrunk": lambda: of.nmf(abs(gaps(noise(1000, 1000))), 60, penalty=0.01),
    "fit_quadric": lambda: of.fit_quadric(sliding(10**5, 64)),
    "fit_ellipsoid": lambda: of.fit_ellipsoid(repeated(10**6, noise(300, 3)), on_failure="nan"),
    "fit_sphere": lambda: of.fit_sphere(repeated(10**6, noise(3000, 3))),
    "min_l1": lambda: of.min_l1(sliding(3000, 5000), noise(3000)[::-1]),
    "min_rank": lambda: of.min_rank(gaps(noise(200, 200)), tolerance=0),
    "slra": lambda: of.slra(noise(200_000), of.MosaicHankel([20, 20]), 39),
    "cadzow": lambda: of.slra(noise(200_000), of.Hankel(20), 9, method="cadzow"),
    "fit_exponentials": lambda: of.fit_exponentials(noise(200_000), 100),
    "fit_exponentials stack": lambda: of.fit_exponentials(noise(100, 2000), 60),
    "modes": lambda: of.fit_exponentials(noise(100_000), 60, t=np.arange(100_000) ** 1.1),
    "shared modes": lambda: of.fit_exponentials(noise(100, 2000), 100, shared=True, offset=True),
    "identify": lambda: of.identify(noise(25_000, 8)[:, :4], noise(25_000, 8)[:, 4:], 8),
    "approximate_gcd": lambda: of.approximate_gcd(list(noise(3000, 100)), 30),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_ctrl_c_ends_a_long_call(call):
    with interrupted():
        call()
    assert of.lstsq([[2.0]], [1.0]).x == pytest.approx(0.5)


STATEFUL = {
    "RLS": (lambda: of.RLS(1000), "run"),
    "RLS window": (lambda: of.RLS(1000, window=5), "run"),
    "Accumulator": (lambda: of.Accumulator(1000), "add"),
}


@pytest.mark.parametrize(("make", "method"), STATEFUL.values(), ids=STATEFUL)
@pytest.mark.parametrize("weighted", [False, True])
def test_ctrl_c_leaves_an_object_as_it_was(make, method, weighted):
    stream, (A, y) = make(), LARGE
    getattr(stream, method)(A[:2], y[:2])
    before = pickle.dumps(stream)
    weights = repeated(10**5, 2.0) if weighted else None
    with interrupted():
        getattr(stream, method)(A[: 10**5], y[: 10**5], weights=weights)
    assert pickle.dumps(stream) == before


def test_an_interrupted_varpro_gives_the_same_answers():
    inner, R = of.Varpro(noise(300_000), of.Hankel(8)), noise(1, 8)

    def evaluate_for_ever():
        while True:
            inner.jacobian(R)

    with interrupted():
        evaluate_for_ever()
    assert_array_equal(inner.gradient(R), of.Varpro(noise(300_000), of.Hankel(8)).gradient(R))


def test_ctrl_c_ends_the_wait_for_another_thread():
    program = """
import signal, threading
shared, rows = of.Accumulator(2), np.broadcast_to(1.0, (10**15, 2))
threading.Thread(target=shared.add, args=(rows, rows[:, 0]), daemon=True).start()
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.3)
try:
    while True:
        shared.count
except KeyboardInterrupt:
    print("interrupted")
"""
    assert output(program) == ["interrupted"]


def test_ctrl_c_ends_each_wait_for_a_shared_rls():
    program = """
import pickle, signal, threading, time
shared, a = of.RLS(500), np.ones(500)
rows = np.broadcast_to(a, (10**6, 500))
threading.Thread(target=shared.run, args=(rows, rows[:, 0]), daemon=True).start()
signal.signal(signal.SIGALRM, signal.default_int_handler)
for call in (
    lambda: shared.update(a, 1.0),
    lambda: shared.update(list(a), 1),
    lambda: shared.run(rows[:2], a[:2]),
    lambda: shared.x,
    lambda: pickle.dumps(shared),
):
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    patience = time.monotonic() + 20
    try:
        while time.monotonic() < patience:
            call()
    except KeyboardInterrupt:
        print("interrupted")
"""
    assert output(program) == ["interrupted"] * 5


def test_a_callback_may_make_a_brief_call_when_a_look_for_ctrl_c_is_due():
    answers = []

    def callback(count, _):
        time.sleep(0.06)
        answers.append(of.nnls([[1.0]], [count]).x[0])
        return count == 3

    of.nmf(abs(noise(30, 20)), 5, callback=callback)
    assert answers == pytest.approx([1, 2, 3])
