"""`progress=True` shows a bar and changes nothing else."""

import dataclasses
import inspect
import re
import subprocess
import sys

import numpy as np
import orthofit as of
import pytest
import tqdm.auto
from calls import ENTRY_W, RING, WAVE, A, T, W, Y
from helpers import normal
from numpy.testing import assert_equal

RNG = np.random.default_rng(0)
FITS = {
    "lra": (A, 1, {"weights": ENTRY_W}),
    "nmf": (A, 2, {}),
    "min_l1": (A.T, Y[:3], {}),
    "min_rank": (A, {"max_cost": 100}),
    "fit_ellipsoid": (RING, {}),
    "fit_sphere": (RING, {}),
    "slra": (np.r_[W, Y], of.MosaicHankel([2, 2]), 3, {}),
    "fit_exponentials": (WAVE, 2, {}),
    "fit_separable": (lambda rates: np.exp(-np.outer(T, rates)), WAVE, [0.2, 1], {}),
    "identify": (A[:, :2], Y, 1, {}),
    "approximate_gcd": ([W[:6], Y[:6]], 2, {}),
}
TIMES = np.arange(40)
TONES = np.cos(0.5 * TIMES) + np.cos(1.3 * TIMES) * (np.arange(27) > 20)[:, None]
RINGS = RING + normal(RNG, 3, 47, *RING.shape)
ROWS, SIDES = normal(RNG, 3, 47, 8, 3), normal(RNG, 3, 47, 8)
STACKS = [
    ("lstsq", ROWS, SIDES, {"weights": 1 + SIDES**2}),
    ("lstsq", ROWS, SIDES + 1j, {"cov": np.eye(8) + 1}),
    ("tls", ROWS, SIDES, {}),
    ("lra", ROWS, 2, {}),
    ("fit_ellipsoid", RINGS, {"method": "adjusted"}),
    ("fit_ellipsoid", RINGS, {"init": of.fit_ellipsoid(RING)}),
    ("fit_sphere", RINGS, {"weights": W}),
    ("fit_exponentials", (TONES + 0.05 * normal(RNG, 27, 40)).reshape(3, 9, 40), {}),
    ("fit_exponentials", WAVE + normal(RNG, 3, 9, 16), 1, {"offset": True, "poles": "real"}),
]
GROUPED = {"regress": (A, Y), "polyfit": (T, Y, 1), "fit_line": (T, Y)}
each_fit = pytest.mark.parametrize("name", FITS)
each_stack = pytest.mark.parametrize("case", STACKS, ids=lambda case: case[0])


def run(name, *arguments, **more):
    return dataclasses.asdict(getattr(of, name)(*arguments[:-1], **arguments[-1], **more))


@pytest.fixture
def bars(monkeypatch):
    made = []

    class Bar(tqdm.auto.tqdm):
        monitor_interval = 0

        def __init__(self, **options):
            super().__init__(**options)
            made.append(self)

    monkeypatch.setattr(tqdm.auto, "tqdm", Bar)
    yield made
    assert all(bar.disable for bar in made)  # closed


def test_every_iterative_fit_and_every_stack_has_the_option():
    functions = dict(inspect.getmembers(of, inspect.isfunction))
    options = {name: inspect.signature(f).parameters.keys() for name, f in functions.items()}
    long = {name for name, keys in options.items() if keys & {"callback", "on_failure"}}
    assert long == {"pinv", *FITS, *GROUPED, *(case[0] for case in STACKS)}


@each_fit
def test_a_fit_counts_its_iterations(name, bars, capsys):
    plain, reports = run(name, *FITS[name]), []
    assert not bars
    assert_equal(run(name, *FITS[name], progress=True), plain)
    assert re.search(f"{name}: .*cost=", capsys.readouterr().err)
    run(name, *FITS[name], progress=True, callback=lambda *report: reports.append(report))
    assert [bar.n for bar in bars] == [len(reports)] * 2


@each_fit
def test_the_callback_still_stops_and_interrupts(name, bars):
    assert run(name, *FITS[name], progress=True, callback=lambda *_: True)["converged"] is False

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(name, *FITS[name], progress=True, callback=interrupt)
    assert len(bars) == 2


@each_stack
def test_a_stack_counts_its_problems(case, bars):
    plain = run(*case)
    assert_equal(run(*case, progress=True), plain)
    assert bars[0].n == bars[0].total == plain["status"].size


@each_stack
def test_a_bad_problem_keeps_its_index(case, bars):
    name, data, *others = case
    data = data.copy()
    data[2, -2] = np.inf
    with pytest.raises(ValueError, match=rf"^problem \[2, {data.shape[1] - 2}\]: "):
        run(name, data, *others, progress=True)
    expected = run(name, data, *others, on_failure="nan")
    assert_equal(run(name, data, *others, on_failure="nan", progress=True), expected)


@pytest.mark.parametrize("name", GROUPED)
def test_groups_are_counted(name, bars):
    case = (name, *GROUPED[name], {"groups": T % 3})
    assert_equal(run(*case, progress=True), run(*case))
    assert bars[0].n == bars[0].total == 3


@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_the_columns_of_a_regression_are_counted(loss, bars):
    of.regress(T, A, loss=loss, progress=True)
    assert bars[0].n == bars[0].total == 3


def test_pinv_counts_its_matrices(bars):
    assert_equal(of.pinv(ROWS, progress=True), of.pinv(ROWS))
    assert bars[0].n == bars[0].total == 3 * 47


def test_an_empty_stack(bars):
    assert of.lstsq(ROWS[:0], SIDES[:0], progress=True).x.shape == (0, 47, 3)


def test_a_missing_tqdm_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    with pytest.raises(ImportError, match="pip install tqdm"):
        of.nmf(A, 1, progress=True)


def test_no_extra_is_imported_until_it_is_used():
    code = "import orthofit, sys; assert not {'tqdm', 'matplotlib', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
