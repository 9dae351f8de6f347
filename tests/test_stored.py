"""Pickles of every format version open whole. Run this file to store the present format."""

import copy
import dataclasses
import pickle
from pathlib import Path

import numpy as np
import orthofit as of
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_equal
from orthofit._results import Result
from orthofit._storage import FORMAT_VERSION
from orthofit._storage import stored as stored_state

STORED = Path(__file__).parent / "stored"
T = np.arange(24.0)
A = np.c_[np.cos(T), np.sin(2 * T), T / 24]
Y = A @ [1, 2, 3] + 0.05 * np.cos(T**2)
RING = np.c_[3 * np.cos(T), np.sin(T)] + 0.01 * np.cos(T**2)[:, None]
COUNTS = np.round(np.outer([50, 90], 0.8**T) + 2 + np.cos(T**2))
HALVES = ["early"] * 12 + ["late"] * 12
GAPPY = np.where(np.eye(*A.shape), np.nan, np.outer(1 + T, [1, 2, 3]) + A)


def fed(stream, rows=24):
    (stream.add if isinstance(stream, of.Accumulator) else stream.run)(A[:rows], Y[:rows])
    return stream


def specimens():
    """Each object, with a use of it that depends on all that it holds."""

    def go_on(rls):
        return np.r_[rls.run(A[::-1], Y).errors, rls.x, rls.count]

    bank = of.RLS(3, shape=5, outputs=2, forgetting=0.9)
    bank.run([A[:5], A[1:6]], [A[2:7, 1:], A[3:8, 1:]])
    system = of.identify(A[:, :2], Y, 1, offset=True, delay=[0, 1])
    instrument = {"response": [0.8, 0.2], "noise": "poisson", "poles": "real", "offset": True}
    counted = of.fit_exponentials(COUNTS, 1, shared=True, **instrument)
    return {
        "RLS": (fed(of.RLS(3, forgetting=0.9, ridge=1, x0=[1, 2, 3])), go_on),
        "RLS short of rank": (fed(of.RLS(3, dtype=complex), 2), go_on),
        "RLS with a window": (fed(of.RLS(3, window=7)), go_on),
        "RLS bank": (bank, lambda rls: np.append(rls.update(A[5:10], A[:5, :2]), rls.x)),
        "Accumulator": (fed(of.Accumulator(3)), lambda total: fed(total, 5).lstsq().x),
        "RLSRun": (of.RLS(3).run(A, Y, path=True), lambda run: run.path),
        "lstsq": (of.lstsq(A, Y), lambda fit: fit.x),
        "least_norm": (of.least_norm(A.T, Y[:3]), lambda fit: fit.kernel @ fit.kernel.T),
        "QR": (of.QR(A), lambda qr: qr.solve(Y)),
        "QR as given": (
            of.QR(A * [1, 1, 1e-20], scale_columns=False),
            lambda qr: qr.nested(Y).x,
        ),
        "ridge": (of.ridge(A, Y, 1.0), lambda fit: fit.x),
        "nnls": (of.nnls(A, Y), lambda fit: fit.x),
        "regress": (of.regress(A, Y), lambda fit: fit.predict(A)),
        "polyfit": (of.polyfit(T, Y, 2), lambda fit: fit.predict(T)),
        "spline": (of.thin_plate_spline(RING, Y, smoothing=1), lambda spline: spline(RING / 2)),
        "rolling": (of.rolling_lstsq(A, Y, 9), lambda fit: fit.x),
        "tls": (of.tls(A, Y), lambda fit: fit.correction(A, Y)),
        "lra": (of.lra(A, 2, center=True), lambda fit: np.c_[fit.approx, fit.transform(A)]),
        "nmf": (of.nmf(np.outer(T, [1, 2]), 1), lambda fit: fit.approx),
        "shrunk lra": (of.lra(GAPPY, 1, center=True), lambda fit: fit.transform(GAPPY[::-1])),
        "shrunk nmf": (of.nmf(GAPPY, 1), lambda fit: fit.transform(GAPPY[::-1])),
        "lra of new gaps": (of.lra(A, 2), lambda fit: fit.transform(GAPPY)),
        "ellipse": (of.fit_ellipsoid(RING), lambda fit: fit.distances(2 * RING)),
        "slra": (of.slra(Y, of.Hankel(9), 6), lambda fit: fit.kernel.T @ fit.kernel),
        "exponentials": (of.fit_exponentials(A[:, 0], 2, t0=1), lambda fit: fit.predict(T / 3)),
        "coloured noise": (
            of.fit_exponentials(Y, 2, noise=2),
            lambda fit: np.r_[fit.noise.coefficients, fit.noise.sigma],
        ),
        "modes": (
            of.fit_exponentials(A[:, 0] + 1, 2, t=T + A[:, 1] / 99, offset=True),
            lambda fit: np.r_[fit.predict(T / 3), fit.offset, fit.stderr.offset],
        ),
        "shared counts": (counted, lambda fit: np.c_[fit.predict(T), fit.forecast(2).upper]),
        "Forecast": (counted.forecast(3), lambda ahead: ahead.upper),
        "separable": (
            of.fit_separable(lambda rate: np.exp(-rate * T), COUNTS.T, [0.1]),
            lambda fit: np.r_[fit.parameters, fit.stderr.amplitudes[0]],
        ),
        "identify": (system, lambda fit: fit.simulate(A[:, :2], fit.x0)),
        "identify a step": (of.identify(T * 0 + 1, 1 - 0.5**T, 1), lambda fit: fit.unique),
        "gcd": (of.approximate_gcd([[2, -3, 1], [-2, -1, 1]], 1), lambda fit: fit.divisor),
        "structure": (of.MosaicHankel([2, 1], phi=A[:2]), lambda S: S.matrix(T[:9])),
        "Varpro": (of.Varpro(Y, of.Hankel(3), weights=1 + T), lambda f: f.project([1, 2, 3])),
        "line": (of.fit_line(T, Y), lambda fit: fit.slope),
        "sphere": (of.fit_sphere([RING, 2 * RING]), lambda fit: fit.radius),
        "robust groups": (
            of.regress(A, Y, loss="tukey", stderr="hc1", groups=HALVES),
            lambda fit: np.hstack([*fit.interval(A, groups=HALVES), fit.f_p_value, fit.inliers]),
        ),
        "lstsq by date": (
            of.lstsq(A, Y, groups=(T // 12).astype("M8[D]")),
            lambda fit: np.c_[fit.x, fit.groups.astype(int)],
        ),
        "tls errors": (of.tls(A, Y, exact=[2]), lambda fit: fit.stderr),
        "robust lines": (
            of.fit_line(T, Y, loss="huber", groups=HALVES),
            lambda fit: np.r_[fit.predict(T, groups=HALVES), fit.residuals, fit.sigma],
        ),
        "robust ellipse": (
            of.fit_ellipsoid(RING, loss="tukey"),
            lambda fit: np.r_[fit.stderr.semi_axes, fit.calibration[0], fit.inliers],
        ),
        "SphereErrors": (of.fit_sphere(RING).stderr, lambda errors: errors.center),
        "kernel regression": (of.kernel_regression(A, Y, width=2), lambda fit: fit.predict(A / 2)),
        "kernel PCA": (of.kernel_pca(A, 2), lambda fit: fit.transform(A / 2)),
        "quadric": (of.fit_quadric(RING), lambda fit: fit.A),
        "tradeoff": (of.tradeoff(A, Y, [1, 2]), lambda curve: curve.x),
        "min_l1": (of.min_l1(A.T, Y[:3]), lambda fit: fit.x),
        "Affine": (of.Affine([[0, -1]], offset=[[1, 2]]), lambda S: S.matrix([3])),
    }


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_stored_objects_still_work(version):
    stored, uses = pickle.loads((STORED / f"format{version}.pickle").read_bytes()), specimens()
    assert len(stored) >= 23
    for name, (data, expected) in stored.items():
        assert_allclose(uses[name][1](pickle.loads(data)), expected, atol=1e-9, err_msg=name)


def test_results_are_immutable_and_pickle_whole():
    for result, _ in specimens().values():
        twin = pickle.loads(pickle.dumps(result))
        assert repr(twin) == repr(result)
        assert len(repr(result)) < 600
        if isinstance(result, Result):
            assert_equal(dataclasses.asdict(twin), dataclasses.asdict(result))
            with pytest.raises(AttributeError):
                result.cost = 0


def test_format_1_results_draw_without_their_data():
    stored = pickle.loads((STORED / "format1.pickle").read_bytes())
    for name in "regress", "polyfit", "ellipse", "slra", "exponentials", "identify":
        fit = pickle.loads(pickle.dumps(pickle.loads(stored[name][0])))
        assert fit.plot(Figure().subplots()).has_data()
    with pytest.raises(ValueError, match="stored in format 1"):
        fit.plot(Figure().subplots(), kind="residual")


def test_factors_from_before_the_penalty_shrink_nothing():
    stored = pickle.loads((STORED / "format3.pickle").read_bytes())
    old, parts = (pickle.loads(stored[name][0]) for name in ("lra", "nmf"))
    assert old.penalty == parts.penalty == 0
    assert_allclose(old.transform(GAPPY), of.lra(A, 2, center=True, penalty=0).transform(GAPPY))
    assert_allclose(parts.transform([2, np.nan]) @ parts.L, [2, 4])


def test_results_from_before_format_7_have_nan_for_what_they_lack():
    stored = pickle.loads((STORED / "format6.pickle").read_bytes())
    fit, ellipse, total, line = (
        pickle.loads(stored[name][0]) for name in ("regress", "ellipse", "tls", "line")
    )
    assert fit.summary().endswith("F nan (p nan)\nclassical standard errors")
    assert np.isnan([*ellipse.stderr.center, *total.stderr]).all()
    assert fit.inliers.all()
    assert ellipse.inliers.all()
    assert line.residuals is None
    assert_allclose(line.predict(T), of.fit_line(T, Y).predict(T))
    assert line.plot(Figure().subplots(), kind="residual").has_data()


def test_inliers_that_were_not_stored_are_refused():
    def as_before_format_7(fit):
        fields = fit.__getstate__()["fields"]
        older = {name: value for name, value in fields.items() if name not in fit._added[7]}
        old = copy.copy(fit)
        old.__setstate__(stored_state(older) | {"format_version": 6})
        return old

    weights = T > 3
    few = as_before_format_7(of.fit_sphere(RING, weights=weights))
    assert_equal(few.inliers, weights)
    unknown = [
        as_before_format_7(of.fit_sphere(RING.repeat(1250, axis=0))),
        as_before_format_7(of.regress(A, Y, weights=weights)),
    ]
    for version, name in (1, "ellipse"), (6, "sphere"), (6, "line"):
        stored = pickle.loads((STORED / f"format{version}.pickle").read_bytes())
        unknown.append(pickle.loads(stored[name][0]))
    for fit in unknown:
        with pytest.raises(ValueError, match="before format 7.*fit it again"):
            _ = fit.inliers


def test_a_stored_summary_names_no_private_module():
    summary = of.regress(A, Y).summary()
    stored = pickle.dumps(summary)
    assert b"orthofit" not in stored
    assert pickle.loads(stored) == summary


def test_a_summary_that_was_stored_under_its_private_class_opens():
    stored = b"\x80\x02corthofit._linear.regression_result\n_Table\nVcoef\n\x85\x81."
    assert pickle.loads(stored) == "coef"


def damages(state):
    fields = state["fields"]
    yield state | {"format_version": FORMAT_VERSION + 1}, f"format {FORMAT_VERSION + 1}"
    for other in None, b"", {}, state | {"fields": None}, state | {"checksum": None}:
        yield other, "damaged"
    yield state | {"fields": fields | {"extra": 1}}, "'extra' is unknown"
    for name, value in fields.items():
        yield state | {"fields": {k: v for k, v in fields.items() if k != name}}, "is missing"
        yield state | {"fields": fields | {name: "text"}}, "damaged"
        if isinstance(value, np.ndarray) and value.size:
            flipped = value.copy()
            flipped.reshape(-1).view(np.uint8)[0] ^= 1
            for other in flipped, value[:-1]:
                yield state | {"fields": fields | {name: other}}, "checksum"


def test_damaged_or_later_state_is_refused_and_changes_nothing():
    for item, _ in specimens().values():
        before = pickle.dumps(item)
        for state, message in damages(item.__getstate__()):
            with pytest.raises(ValueError, match=message):
                item.__setstate__(state)
        assert pickle.dumps(item) == before


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("least_norm", "_A", [[1.0]]),
        ("QR", "Q", np.array(1.0)),
        ("lra", "L", np.ones((2, 3), np.int8)),
        ("exponentials", "approx", None),
        ("RLS", "factor", np.ones(2)),
        ("RLS", "n", "three"),
        ("Accumulator", "triangles", np.ones(2)),
        ("Accumulator", "classes", None),
        ("structure", "rows", [2, 2]),
    ],
)
def test_format_1_has_no_checksum_but_its_fields_are_checked(name, field, value):
    item = specimens()[name][0]
    fields = item.__getstate__()["fields"] | {field: value}
    with pytest.raises(ValueError, match="damaged"):
        item.__setstate__({"format_version": 1, "fields": fields})


def test_a_truncated_pickle_raises():
    for item, _ in specimens().values():
        data = pickle.dumps(item)
        for length in range(0, len(data), 17):
            with pytest.raises((pickle.UnpicklingError, EOFError)):
                pickle.loads(data[:length])


def test_every_protocol_keeps_the_checksum():
    for item, use in specimens().values():
        for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
            assert_equal(use(pickle.loads(pickle.dumps(item, protocol))), use(copy.deepcopy(item)))


if __name__ == "__main__":
    entries = {
        name: (pickle.dumps(item, 4), use(item)) for name, (item, use) in specimens().items()
    }
    with (STORED / f"format{FORMAT_VERSION}.pickle").open("xb") as file:
        pickle.dump(entries, file, 4)
