"""Work that cannot fit is refused with its size, and sizes are 64-bit."""

import re
import sys

import numpy as np
import orthofit as of
import pytest
from programs import output

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

PRELUDE = """
import resource
def cap(name, more):
    column = {"RLIMIT_AS": 0, "RLIMIT_DATA": 5}[name]
    used = int(open("/proc/self/statm").read().split()[column]) * resource.getpagesize()
    resource.setrlimit(getattr(resource, name), (used + more, resource.RLIM_INFINITY))
NOISE = np.random.default_rng(0).standard_normal(2**21)
ones = lambda *shape: np.broadcast_to(1.0, shape)
series = lambda m: NOISE[:m]
matrix = lambda m, n: np.lib.stride_tricks.sliding_window_view(NOISE[: m + n - 1], n)
"""

# Under a cap of 200 MB. Most would fit in a large machine.
TOO_LARGE = [
    "of.lstsq(matrix(10**4, 10**4), series(10**4))",
    "of.lstsq(matrix(10**4, 2), series(10**4), cov=ones(10**4, 10**4))",
    "of.lstsq(ones(10**8, 2, 1), ones(10**8, 2))",
    "of.lstsq(matrix(100, 10**5), series(100), weights=10.0 ** np.arange(100))",
    "of.least_norm(matrix(100, 10**6), series(100))",
    "of.least_norm(matrix(1, 10**4), series(1)).kernel",
    "of.pinv(matrix(3000, 3000))",
    "of.project(ones(10**8, 1), ones(10**8))",
    "of.QR(matrix(10**5, 100))",
    "of.QR(matrix(100, 100)).nested(matrix(100, 10**4))",
    "of.ridge(matrix(4000, 4000), series(4000), 1)",
    "of.ridge(matrix(1700, 1700), series(1700), 'gcv')",
    "of.ridge(matrix(2, 10**4), series(2), 'gcv', B=matrix(10**4, 10**4))",
    "of.ridge(matrix(9, 3), matrix(9, 10**5), 'loo')",
    "of.tradeoff(matrix(9, 1000), series(9), ones(10**5))",
    "of.multiobjective([(matrix(4000, 4000), series(4000), 1)])",
    "of.nnls(matrix(4000, 4000), series(4000))",
    "of.regress(matrix(10, 3000), series(10))",
    "of.regress(matrix(10**6, 2), matrix(10**6, 50))",
    "of.regress(matrix(10**6, 50), series(10**6), weights=series(10**6) ** 8)",
    "of.polyfit(series(10**4), series(10**4), 2, cov=ones(10**4, 10**4))",
    "of.thin_plate_spline(matrix(10**4, 2), series(10**4))",
    "of.thin_plate_spline(ones(10**8, 1), ones(10**8))",
    "of.lstsq(matrix(4000, 4000), series(4000), bounds=(0, 1))",
    "of.regress(matrix(10**6, 50), series(10**6), loss='huber')",
    "of.kernel_regression(series(10**4), series(10**4), width=1, smoothing=1)",
    "of.kernel_regression(series(3000), series(3000))",
    "of.kernel_pca(ones(10**8, 2), 2)",
    "of.RLS(10**4)",
    "of.RLS(10, window=10**7)",
    "of.RLS(100).run(matrix(10**6, 100), series(10**6), path=True)",
    "of.rank1_update(ones(10**4, 10**4), ones(10**4))",
    "of.rolling_lstsq(matrix(10**6, 100), series(10**6), 200)",
    "of.Accumulator(10**4)",
    "of.tls(matrix(4000, 4000), series(4000))",
    "of.tls(ones(2, 4000, 4000), ones(2, 4000), on_failure='nan')",
    "of.fit_line(ones(10**8), ones(10**8))",
    "of.lra(matrix(3000, 3000), 2000)",
    "of.lra(matrix(10**6, 100), center=True)",
    "of.lra(matrix(10**6, 30), 1, weights=ones(10**6, 30))",
    "of.lra(matrix(10**5, 100), 1, weights=np.lib.stride_tricks.sliding_window_view("
    "abs(series(10**5 + 99)), 100))",
    "of.lra(matrix(100, 100), 1, weight_matrix=ones(10**4, 10**4))",
    "of.lra(matrix(2, 10**4), 1).kernel",
    "of.lra(matrix(10**4, 10**4)[:, :1], 1).transform(ones(10**8, 1))",
    "of.nmf(ones(10**4, 10**4), 2)",
    "of.fit_quadric(ones(10**8, 2))",
    "of.fit_quadric(matrix(3000, 64))",
    "of.fit_ellipsoid(ones(10**8, 2))",
    "of.fit_sphere(ones(10**8, 2))",
    "of.min_l1(matrix(100, 10**6), series(100))",
    "of.min_rank(matrix(1000, 1000))",
    "of.min_rank(series(10**4), structure=of.Hankel(5000))",
    "of.Hankel(10**4).matrix(series(10**5))",
    "of.slra(series(10**5), of.Hankel(50_000), 200, method='cadzow')",
    "of.slra(series(10**5), of.MosaicHankel([5000, 5000]), 9999)",
    "of.slra(series(5000), of.Hankel(3), 2, weight_matrix=ones(5000, 5000))",
    "of.Varpro(series(10**5), of.Hankel(100)).jacobian(matrix(1, 100))",
    "of.fit_exponentials(ones(10**7), 2)",
    "of.fit_exponentials(series(10**6), 400, method='esprit')",
    "of.identify(ones(10**7), ones(10**7), 1)",
    "of.identify(matrix(10**4, 20), matrix(10**4, 20), 10)",
]


@needs_linux
@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_work_that_cannot_fit_is_refused_with_its_size(limit):
    program = f"""{PRELUDE}
of.set_threads(1)
cap("{limit}", 200 * 10**6)
for call in {TOO_LARGE}:
    try:
        print(eval(call) is None)
    except MemoryError as error:
        print(isinstance(error, ValueError), error)
A = np.ones((10**6, 15))
print(of.lra(A, 1).rank, of.lstsq(A, A[:, 0]).rank)
"""
    *refusals, last = output(program)
    message = rf"True .* needs about [\d.]+ GB of memory, and {limit} leaves 0.\d+ GB"
    pairs = zip(TOO_LARGE, refusals, strict=True)
    assert [pair for pair in pairs if not re.fullmatch(message, pair[1])] == []
    assert last == "1 1"


@needs_linux
def test_single_precision_and_centring_need_no_copy():
    program = f"""{PRELUDE}
of.set_threads(1)
data = np.random.default_rng(0).standard_normal(10**7, np.float32)
data[::3] += 9
cap("RLIMIT_AS", 50 * 10**6)
print(of.lra(data.reshape(4000, 2500), 2, center=True).rank)
print(of.lra(data.reshape(100, 10**5), center=True).rank)
print(of.lstsq(data.reshape(-1, 50, 4), data[::4].reshape(-1, 50)).rank.min())
"""
    assert output(program) == ["2", "2", "4"]


@needs_linux
def test_a_failed_allocation_is_a_memory_error_on_any_thread():
    program = f"""{PRELUDE}
of.set_threads(3)
D = np.where(matrix(400, 60) > 1, np.nan, matrix(400, 60))
calls = [
    lambda: of.tls(np.broadcast_to(matrix(200, 150), (6, 200, 150)), ones(6, 200)).x,
    lambda: of.fit_exponentials(NOISE[:120_000].reshape(6, -1), 2, method="esprit").approx,
    lambda: of.lra(D, 2, penalty=0, starts=5, tolerance=1e-2).approx,
]
answers, failures = [call() for call in calls], 0
for call, answer in zip(calls, answers):
    ballast = []
    cap("RLIMIT_DATA", 2**20)
    try:
        while True:
            ballast.append(bytearray(2**16))
    except MemoryError:
        del ballast[-2:]
    try:
        call()
    except MemoryError:
        failures += 1
    del ballast
    cap("RLIMIT_DATA", 2**32)
    assert np.array_equal(call(), answer)
print(failures)
"""
    assert output(program, MALLOC_ARENA_MAX="1") == ["3"]


@needs_linux
def test_a_geometric_fit_from_several_starts_stays_within_its_estimate():
    program = f"""{PRELUDE}
of.set_threads(1)
t = series(150_000)
points = np.c_[2 * np.cos(3 * t), np.sin(3 * t)] + 0.15 * NOISE[-300_000:].reshape(-1, 2)
cap("RLIMIT_DATA", 20_500_000)
print(of.fit_sphere(points, tolerance=1e-3).converged)
print(of.fit_ellipsoid(points, tolerance=1e-3).converged)
"""
    assert output(program, MALLOC_MMAP_THRESHOLD_="131072") == ["True", "True"]


@needs_linux
def test_stiff_lstsq_is_not_refused_for_rows_without_weight_or_rank():
    program = f"""{PRELUDE}
of.set_threads(1)
weights = np.logspace(0, 30, 100)
one_column = np.broadcast_to(np.eye(1, 20_000), (100, 20_000))
cap("RLIMIT_DATA", 76 * 10**6)
print(of.lstsq(matrix(1000, 20_000), series(1000), weights=np.r_[weights[::10], [0] * 990]).rank)
print(of.lstsq(one_column, series(100), weights=weights).rank)
"""
    assert output(program, MALLOC_MMAP_THRESHOLD_="131072") == ["10", "1"]


@needs_linux
def test_lra_survives_running_out_of_memory_for_its_dense_preconditioner():
    program = f"""{PRELUDE}
of.set_threads(1)
i, j = np.indices((420, 400))
D = NOISE[:1260].reshape(420, 3) @ NOISE[-1200:].reshape(3, 400)
D[abs(i * 400 / 420 - j) > 6] = np.nan
cap("RLIMIT_DATA", 21 * 10**6)
try:
    of.lra(D, 3, penalty=0, starts=1)
except MemoryError:
    print("refused")
"""
    assert output(program, MALLOC_MMAP_THRESHOLD_="131072") == ["refused"]


def test_more_than_2_to_the_31_rows():
    rows = 2**31 + 5
    accumulator = of.Accumulator(1)
    accumulator.add(np.broadcast_to(2.0, (rows, 1)), np.broadcast_to(3.0, rows))
    assert accumulator.count == rows
    assert accumulator.lstsq().x == pytest.approx(1.5)
    assert accumulator.triangle[0, 0] ** 2 == pytest.approx(4 * rows, rel=1e-10)


@needs_linux
def test_work_goes_on_where_no_thread_can_start():
    program = f"""{PRELUDE}
of.set_threads(1)
x = of.lstsq(matrix(10**6, 4), NOISE[::2][: 10**6]).x
of.set_threads(64)
cap("RLIMIT_AS", 20 * 10**6)
print(np.array_equal(of.lstsq(matrix(10**6, 4), NOISE[::2][: 10**6]).x, x))
"""
    assert output(program) == ["True"]
