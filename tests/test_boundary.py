"""The extension takes its arguments by name, refuses wrong ones, and matches its stub."""

import ast
import contextlib
import pickle
import sys
from pathlib import Path

import numpy as np
import orthofit as of
import pytest
from calls import A, W, Y
from numpy.testing import assert_equal
from orthofit import _core


def test_the_stub_is_up_to_date():
    committed = Path(of.__file__).with_name("_core.pyi").read_text(encoding="utf-8")
    is_current = ast.dump(ast.parse(committed)) == ast.dump(ast.parse(_core.generate_stub()))
    assert is_current, "run `make stubs`"


def test_the_stub_declares_every_name():
    declared = {getattr(node, "name", None) for node in ast.parse(_core.generate_stub()).body}
    assert {name for name in dir(_core) if not name.startswith("_")} <= declared


def test_an_option_that_is_none_keeps_its_default():
    plain = _core.lstsq(A, Y)
    assert_equal(_core.lstsq(y=Y, A=A, weights=None, rcond=None, scale_columns=None), plain)
    assert_equal(plain["answer"]["x"], of.lstsq(A, Y).x)


def test_a_name_need_not_be_interned():
    options = {"".join(["wei", "ghts"]): W}
    assert_equal(_core.lstsq(A, Y, **options), _core.lstsq(A, Y, weights=W))
    iteration = pickle.loads(pickle.dumps({"max_iterations": 1}))
    assert _core.nmf(A, 2, iteration=iteration)["iterations"] == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: _core.lstsq(A, Y, wieghts=W), "'wieghts' is not a known name"),
        (lambda: _core.lstsq(A, Y, wieghts=None), "'wieghts' is not a known name"),
        (lambda: _core.nmf(A, 1, iteration={"tol": 0.1}), "'tol' is not a known name"),
        (lambda: _core.lstsq(A, Y, W), "only by name"),
        (lambda: _core.lstsq(A, Y, A=A), "'A' is given twice"),
        (lambda: _core.lstsq(A), "'y' is missing"),
        (lambda: _core.multiobjective([{"A": A, "y": Y}], several=False), "'mu' is missing"),
        (lambda: _core.lstsq(A, None), "'y' has the wrong type"),
        (lambda: _core.lstsq(A.astype(np.float32), Y), "'A' has the wrong type"),
        (lambda: _core.lstsq(A + 1j, Y), "'y' has the wrong type"),
        (lambda: _core.lstsq(A, Y, weights=A), "'weights' has the wrong type"),
        (lambda: _core.lstsq(A, Y, scale_columns=1), "'scale_columns' has the wrong type"),
        (lambda: _core.nmf(A, 1.5), "'rank' has the wrong type"),
        (lambda: _core.nmf(A, 1, iteration={"callback": 1}), "'iteration' has the wrong type"),
        (lambda: _core.fit_quadric(A, method=1), "'method' has the wrong type"),
        (lambda: _core.fit_quadric(A, method=_core.MuRule.loo), "'method' has the wrong type"),
        (lambda: _core.Accumulator.n(None), "'self' has the wrong type"),
    ],
)
def test_a_wrong_argument_is_refused(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_an_empty_stack_has_the_types_of_a_full_one():
    signals = np.cos(np.outer([1, 2], np.arange(12)))
    full, empty = of.fit_exponentials(signals, 2), of.fit_exponentials(signals[:0], 2)
    for name in "cost", "converged", "iterations", "stop_reason", "status":
        assert getattr(empty, name).dtype == getattr(full, name).dtype


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError, StopIteration])
def test_a_callback_that_raises_leaves_no_references_behind(error):
    def callback(iteration, cost):
        raise error

    D = A.copy()
    before = sys.getrefcount(D), sys.getrefcount(callback)
    for _ in range(10):
        with contextlib.suppress(error):
            of.nmf(D, 2, callback=callback)
            pytest.fail("the exception was lost")
    assert (sys.getrefcount(D), sys.getrefcount(callback)) == before
