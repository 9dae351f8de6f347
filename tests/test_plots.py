"""Pictures show the right numbers, on the given axes alone."""

import io
import pickle
import sys
from typing import get_args

import matplotlib.pyplot as plt
import numpy as np
import orthofit as of
import pandas as pd
import pytest
from calls import ENTRY_W, RING, WAVE, A, T, W, Y
from helpers import normal
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

GAPPED = np.where(T == 5, np.nan, WAVE)
BALL = normal(np.random.default_rng(0), 40, 3)
BALL /= np.linalg.norm(BALL, axis=1)[:, None]
RESULTS = {
    "exponentials": of.fit_exponentials(GAPPED, 2),
    "complex": of.fit_exponentials(GAPPED * np.exp(1j * T), 2, method="esprit"),
    "identify": of.identify([W, W[::-1]], [A[:, :2], A[:, 1:]], 1),
    "slra": of.slra(GAPPED, of.Hankel(3), 2),
    "regress": of.regress(A, np.where(T == 5, np.nan, Y), missing="drop"),
    "constant": of.polyfit(T, Y, 0),
    "no freedom": of.regress([1], [2], intercept=False),
    "line": of.fit_line(T, Y, x_weights=2),
    "lra": of.lra(A, 2, weights=ENTRY_W),
    "zero": of.lra(0 * A, 2),
    "nmf": of.nmf(A, 2),
    "tls": of.tls(A, Y),
    "tradeoff": of.tradeoff(A, np.c_[Y, W], [1, 0, 100]),
    "sphere": of.fit_sphere(BALL, weights=np.arange(40)),
    "ellipse": of.fit_ellipsoid(RING),
    "grouped regress": of.regress(A, np.c_[Y, W], weights=W, groups=T % 2, loss="huber"),
    "grouped line": of.fit_line(T, Y, y_weights=W, groups=T % 2),
    "grouped circle": of.fit_sphere(RING, weights=W, groups=T % 2),
    "kernel regression": of.kernel_regression(T, np.c_[Y, W], weights=W),
    "kernel PCA": of.kernel_pca(A, 2),
}


def draw(result, **options):
    return result.plot(Figure().subplots(), **options)


def lines(ax):
    return {line.get_label(): line.get_xydata() for line in ax.get_lines()}


@pytest.mark.parametrize("result", RESULTS.values(), ids=RESULTS)
def test_every_kind_draws_on_the_given_axes_alone(result):
    kinds, before = get_args(result.plot.__annotations__.get("kind")), plt.get_fignums()
    for options in [{}, *({"kind": kind} for kind in kinds)]:
        if options.get("kind") == "convergence" and result.history is None:
            assert result is RESULTS["grouped circle"]
            with pytest.raises(ValueError, match="a stack keeps no history"):
                draw(result, **options)
            continue
        ax, other = Figure().subplots(2)
        assert pickle.loads(pickle.dumps(result)).plot(ax, **options) is ax
        assert any(np.isfinite(points).all(axis=1).any() for points in lines(ax).values())
        assert (ax.figure.axes, other.has_data(), plt.get_fignums()) == ([ax, other], False, before)
    draw(result).figure.savefig(io.BytesIO(), format="svg")
    if kinds:
        with pytest.raises(ValueError, match=f"kind is 'pie'.*{kinds[-1]}"):
            draw(result, kind="pie")


def test_a_new_figure_needs_matplotlib(monkeypatch):
    plt.switch_backend("agg")
    figure = RESULTS["nmf"].plot().figure
    assert figure is plt.gcf()
    plt.close(figure)
    with pytest.raises(TypeError, match="ax is str"):
        RESULTS["ellipse"].plot("residual")
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        RESULTS["nmf"].plot()


def test_a_series_is_drawn_from_its_own_copy_with_its_gaps():
    w = np.where(T == 5, 1e30, WAVE)
    fit = of.fit_exponentials(w, 2, dt=0.5, t0=3, weights=T != 5)
    w[:] = 0
    assert_array_equal(lines(draw(fit))["data"], np.c_[3 + T / 2, GAPPED])
    assert_array_equal(lines(draw(fit))["fit"][:, 1], fit.approx)
    assert_array_equal(lines(draw(fit, kind="residual"))["residual"][:, 1], GAPPED - fit.approx)
    assert_array_equal(lines(draw(fit, kind="poles"))["poles"] @ [1, 1j], fit.poles)
    assert_array_equal(draw(fit, kind="convergence").get_lines()[0].get_ydata(), fit.history)
    assert_array_equal(lines(draw(RESULTS["identify"], record=1))["data, y1"][:, 1], A[:, 2])


def test_a_curve_spans_the_points_that_count():
    fit = of.polyfit(T, Y, 2, weights=T < 15)
    shown = lines(draw(fit))
    assert_array_equal(shown["data"], np.where(T[:, None] < 15, np.c_[T, Y], np.nan))
    assert_array_equal(shown["fit"][[0, -1]], np.c_[[0, 14], fit.predict([0, 14])])
    fit = of.regress(A, Y)
    assert_allclose(lines(draw(fit))["data"], np.c_[fit.predict(A), Y])


def dirty_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(RING.repeat(3, axis=0) + normal(rng, 48, 2), columns=["$east$", "north"])
    table["height"] = table["$east$"] + normal(rng, 48)
    table.loc[[5, 30], ["north", "height"]] += 200
    return table


@pytest.mark.parametrize("kind", ["fit", "residual"])
def test_pictures_have_names_error_bars_and_outliers(kind):
    table, weights, robust = dirty_table(), np.resize([1.0, 4], 48), {"loss": "tukey", "sigma": 2}
    x, y = table["$east$"], table["height"]
    for fit, y_name in [
        (of.regress(x, y, weights=weights, **robust), "height"),
        (of.fit_line(x, y, y_weights=weights, **robust), "height"),
        (of.fit_ellipsoid(table.iloc[:, :2], weights=weights, **robust), "north"),
    ]:
        ax = draw(fit, kind=kind)
        assert len(lines(ax)["outliers"]) == 2
        (bars,) = ax.containers
        lengths = [np.ptp(bar[:, 1]) for bar in bars.lines[2][-1].get_segments()]
        assert_allclose(lengths, 2 * 2 / np.sqrt(weights))
        if kind == "fit":
            assert (ax.get_xlabel(), ax.get_ylabel()) == (r"\$east\$", y_name)


def test_a_group_is_drawn_with_its_own_points():
    labels = np.where(T < 7, "a", "$b")
    for fit in of.regress(T, Y, groups=labels), of.fit_line(T, Y, groups=labels):
        ax = draw(fit, group="$b")
        points = lines(ax)["data"]
        assert_array_equal(points[np.isfinite(points[:, 0])], np.c_[T, Y][7:])
        curve = lines(ax)["fit"]
        assert_allclose(curve[:, 1], fit.predict(curve[:, 0], groups="$b"))
        assert ax.get_title() == r"group '\$b'"
        with pytest.raises(ValueError, match="group has the label 'c'"):
            draw(fit, group="c")


def test_a_group_is_thinned_only_after_it_is_chosen(rng):
    labels = rng.permutation(np.r_[np.arange(16_000) % 2000, np.full(20_000, -1)])
    angles = rng.uniform(0, 6, len(labels))
    P = np.c_[np.cos(angles), np.sin(angles)] + 0.01 * normal(rng, len(labels), 2)
    weights = rng.uniform(1, 2, len(labels))
    for fit in [
        of.regress(*P.T, weights=weights, groups=labels),
        of.polyfit(*P.T, 2, groups=labels),
        of.fit_line(*P.T, x_weights=2, y_weights=weights, groups=labels),
        of.fit_sphere(P, weights=weights, groups=labels),
    ]:
        assert_array_equal(lines(draw(fit, group=7))["data"], P[labels == 7])
        assert len(lines(draw(fit, kind="residual", group=7))["residual"]) == 8
        points = lines(draw(fit, group=-1))["data (10,000 rows)"]
        assert_array_equal(points[[0, -1]], P[labels == -1][[0, -1]])


def test_many_points_are_thinned():
    x = np.arange(300_000.0)
    fit = of.fit_line(x, 2 * x, y_weights=3)
    assert len(pickle.dumps(fit)) < fit.residuals.nbytes + fit.inliers.nbytes + 200_000
    points = lines(draw(fit))["data (10,000 rows)"]
    assert_array_equal(points[[0, -1]], [[0, 0], [x[-1], 2 * x[-1]]])


def test_an_outline_lies_on_the_ellipse_or_bounds_the_ellipsoid():
    fit = RESULTS["ellipse"]
    assert_allclose(fit.distances(lines(draw(fit))["fit"]), 0, atol=1e-10)
    M = np.array([[3, 1, 1], [0, 2, 1], [1, 0, 1]])
    outline = lines(draw(of.fit_ellipsoid(BALL @ M.T)))["outline of the fit in 3 dimensions"]
    assert_allclose(outline.max(axis=0), np.linalg.norm(M[:2], axis=1), rtol=1e-4)


def test_a_stack_draws_one_problem():
    fits = of.fit_sphere([[RING, 2 * RING, np.nan * RING]], on_failure="nan")
    ax = draw(fits, index=(0, -2))
    assert ax.get_title() == "problem [0, 1]"
    assert_allclose(np.hypot(*(lines(ax)["fit"] - fits.center[0, 1]).T), fits.radius[0, 1])
    assert "no answer" in draw(fits, index=(0, 2)).get_title()
    for options, message in [
        ({"index": 1}, r"shape \(1, 3\)"),
        ({"kind": "residual"}, "needs the data"),
        ({"kind": "convergence"}, "no history"),
    ]:
        with pytest.raises(ValueError, match=message):
            draw(fits, **options)
    fits = of.tls([A, 2 * A], [Y, Y], exact=0)
    assert_array_equal(lines(draw(fits, index=1))["removed"], [[3, fits.singular_values[1, 2]]])


def test_column_names_stay_text():
    names = [r"_cost $\oops^$", "<b>"]
    frame = pd.DataFrame(RING, columns=names)
    for fit in of.identify(W, frame, 1), of.regress(frame[names[0]], Y), of.fit_sphere(frame):
        picture = io.StringIO()
        with plt.rc_context({"svg.fonttype": "none"}):
            draw(fit).figure.savefig(picture, format="svg")
        assert names[0] in picture.getvalue()
        assert not hasattr(fit, "_repr_html_")


def test_min_rank_shows_what_it_filled_in():
    matrix = np.outer([1.0, 2, 3], [1, 2, 3, 4])
    matrix[0, 0] = np.nan
    fit = of.min_rank(matrix)
    assert_allclose(fit.plot(Figure().subplots()).images[0].get_array(), fit.approx)
    fit = of.min_rank([1, 0.5, np.nan, 0.125, 0.0625], structure=of.Hankel(3))
    assert_allclose(fit.plot(Figure().subplots()).lines[0].get_ydata(), fit.approx)
    assert fit.plot(Figure().subplots(), kind="convergence").get_ylabel() == "cost"
