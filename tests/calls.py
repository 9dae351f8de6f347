"""Every public call that takes arrays, with synthetic whole numbers for each array argument."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import orthofit as of
import orthofit.dask

RNG = np.random.default_rng(0)
T = np.arange(16.0)
A = RNG.integers(0, 9, (16, 3)).astype(float)
Y = A @ [1, 2, 3] + RNG.integers(0, 3, 16)
W = RNG.integers(1, 4, 16).astype(float)
ENTRY_W = RNG.integers(1, 4, (16, 3)).astype(float)
COV = 3 * np.eye(16) + np.eye(16, k=1) + np.eye(16, k=-1)
ROW_COV, ROW = COV[:3, :3], np.array([1.0, 2, 4])
RING = np.round(50 + np.c_[40 * np.cos(T), 25 * np.sin(T)])
WAVE = np.round(50 * 0.9**T + 40 * 0.5**T)
HANKEL = of.Hankel(3)


@dataclass
class Call:
    """`arguments` maps a name to its value and a letter for each axis. Shared letters must agree.

    `gaps` are the arguments in which NaN is allowed, and `complex` those that may be complex.
    """

    name: str
    run: object
    arguments: dict
    gaps: tuple = ()
    complex: tuple = ()


def call(name, run=None, /, *, gaps="", complex="", options=None, **arguments):
    run = partial(run or getattr(of, name), **(options or {}))
    return Call(name, run, arguments, tuple(gaps.split()), tuple(complex.split()))


def rls_after(method, **arguments):
    rls = of.RLS(3, ridge=1)
    return getattr(rls, method)(**arguments), rls.x


def bank_after(method, **arguments):
    bank = of.RLS(3, shape=16, outputs=3, ridge=1)
    return getattr(bank, method)(**arguments), bank.x


def outputs_after(**arguments):
    rls = of.RLS(3, outputs=3, ridge=1)
    return rls.run(**arguments), rls.x


def accumulated(**arguments):
    rows = of.Accumulator(3)
    rows.add(**arguments)
    return rows


def fits():
    problem = {"A": (A, "mn"), "y": (Y, "m")}
    weights = {"weights": (W, "m")}
    penalty = {"B": (ROW_COV, "pn"), "z": (ROW, "p")}
    for noise in weights, {"weight_matrix": (COV, "mm")}, {"cov": (COV, "mm")}:
        either = "A y weight_matrix cov"
        yield call("lstsq", **problem, **noise, complex=either)
        yield call("project", **problem, **noise, complex=either)
        yield call("pinv", A=(A, "mn"), **noise, complex=either)
    for noise in weights, {"cov": (COV, "mm")}:
        yield call("regress", X=(A, "mn"), y=(Y, "m"), **noise)
        yield call("polyfit", t=(T, "m"), y=(Y, "m"), **noise, options={"degree": 2})
    columns = (np.c_[Y, W], "mk")
    yield call("regress", X=(A, "mn"), y=columns)
    yield call("polyfit", t=(T, "m"), y=columns, options={"degree": 2})
    stack = {"A": (np.stack([A, A[::-1]]), "smn"), "y": (np.stack([Y, W]), "sm")}
    yield call("lstsq", **stack, **weights, complex="A y")
    yield call("pinv", A=stack["A"], complex="A")
    yield call("lra", D=stack["A"], options={"rank": 1}, complex="D")
    yield call("tls", **stack, complex="A y")
    yield call("tls", **problem, complex="A y")
    yield call("least_norm", A=(A.T, "nm"), y=(ROW, "n"), complex="A y")
    yield call("ridge", **problem, **penalty, **weights, options={"mu": 2}, complex="A y B z")
    yield call("tradeoff", **problem, **penalty, **weights, mu=(ROW, "u"), complex="A y B z")
    yield call(
        "multiobjective",
        lambda A, y: of.multiobjective([(A, y, 1), (np.eye(3), ROW, 2)]),
        **problem,
        complex="A y",
    )
    yield call("nnls", **problem)
    yield call(
        "lstsq",
        lambda A, y, bounds, equal: of.lstsq(A, y, bounds=(bounds, None), equal=(equal, [9])),
        **problem,
        bounds=(ROW, "n"),
        equal=(ROW_COV[:1], "en"),
    )
    kernel = {"width": 5, "smoothing": 1}
    yield call("kernel_regression", X=(A, "mn"), y=(Y, "m"), **weights, options=kernel)
    yield call("kernel_pca", X=(A, "mn"), options={"rank": 2})
    yield call("thin_plate_spline", points=(RING, "md"), values=(Y, "m"))
    yield call("rolling_lstsq", **problem, **weights, options={"window": 8})
    yield call("rank1_update", P_inv=(ROW_COV, "nn"), a=(ROW, "n"), complex="P_inv a")
    errors = {"x_weights": (W, "m"), "y_weights": (W[::-1], "m"), "correlation": (0 * W, "m")}
    yield call("fit_line", x=(T, "m"), y=(Y, "m"), **errors)

    one = {"rank": 1}
    data = {"D": (A, "mn"), "weights": (ENTRY_W, "mn")}
    yield call("lra", D=(A, "mn"), options=one, gaps="D", complex="D")
    yield call("lra", **data, init=(ROW[None], "rn"), options=one, gaps="D init")
    yield call("lra", D=(A, "mn"), weights=(ROW, "n"), options=one, gaps="D")
    yield call("lra", D=(A, "mn"), row_cov=(ROW_COV, "nn"), options=one, gaps="D")
    yield call("lra", D=(A[:4], "mn"), weight_matrix=(COV[:12, :12], "ef"), options=one, gaps="D")
    yield call(
        "nmf",
        lambda D, weights, init: of.nmf(D, 1, weights=weights, init=(init, ROW[None])),
        **data,
        init=(W[:, None], "mr"),
        gaps="D",
    )
    yield call("min_l1", A=(A.T, "nm"), y=(ROW, "n"), init=(W, "m"))
    yield call(
        "min_rank",
        data=(A, "mn"),
        weights=(ENTRY_W, "mn"),
        init=(A, "mn"),
        options={"max_cost": 100},
        gaps="data",
    )
    yield call("fit_quadric", points=(RING, "md"))
    yield call("fit_ellipsoid", points=(RING, "md"), **weights)
    yield call("fit_sphere", points=(RING, "md"), **weights)

    series = {"options": {"structure": HANKEL, "rank": 2}, "p": (WAVE, "m"), "gaps": "p"}
    yield call("slra", **series, **weights, init=(ROW[None], "dr"), complex="p init")
    yield call("slra", **series, weight_matrix=(COV, "mm"), complex="p weight_matrix")
    yield call("slra", **series, kernel_basis=(ROW_COV[:2], "kr"), complex="p kernel_basis")
    signal = {"options": {"order": 1}, "gaps": "w", "complex": "w init"}
    yield call("fit_exponentials", w=(WAVE, "m"), **weights, init=(ROW[:1], "p"), **signal)
    yield call("fit_exponentials", w=(np.stack([WAVE, 2 * WAVE]), "sm"), **weights, **signal)
    yield call("fit_exponentials", w=(WAVE, "m"), t=(T**2, "m"), **weights, **signal)
    yield call("fit_exponentials", w=(WAVE, "m"), response=(ROW, "r"), **signal)
    hum = {"options": {"order": 3, "dt": 0.1}, "gaps": "w", "complex": "w"}
    yield call("fit_exponentials", w=(WAVE, "m"), frequencies=(ROW[1:2], "f"), **hum)
    shared = signal | {"options": {"order": 1, "shared": True}}
    yield call("fit_exponentials", w=(np.stack([WAVE, 2 * WAVE]), "sm"), **weights, **shared)
    yield call(
        "fit_separable",
        lambda y, init, weights, bounds: of.fit_separable(
            lambda lifetimes: np.exp(-T[:, None] / lifetimes),
            y,
            init,
            weights=weights,
            bounds=(bounds, None),
        ),
        y=(WAVE, "m"),
        init=(np.array([2.0, 9]), "p"),
        **weights,
        bounds=(ROW[:2], "b"),
        gaps="y",
        complex="y",
    )
    yield call(
        "from_linear_prediction",
        predictor=(ROW, "p"),
        initial=(ROW, "q"),
        complex="predictor initial",
    )
    modes = dict.fromkeys(("frequencies", "dampings", "amplitudes", "phases"), (ROW, "k"))
    yield call("to_linear_prediction", **modes, options={"dt": 0.1})
    record = {"u": (A[:, :2], "mi"), "y": (Y, "m"), **weights, "gaps": "u y"}
    yield call("identify", **record, init=(1 + T[None, :6], "dr"), options={"lag": 1})
    yield call(
        "identify",
        lambda u, y, weights: of.identify([A[:, 1:], u], [W, y], 1, weights=[W, weights]),
        **record,
    )
    yield call(
        "approximate_gcd",
        lambda polynomials, init: of.approximate_gcd([polynomials, W[:4]], 1, init=init),
        polynomials=(ROW, "p"),
        init=(ROW[:2], "d"),
    )

    yield call("dask.lstsq", orthofit.dask.lstsq, **problem, **weights)
    yield call("dask.accumulate", orthofit.dask.accumulate, **problem, **weights)
    yield call("dask.ridge", orthofit.dask.ridge, **problem, **penalty, options={"mu": 2})
    yield call("dask.tls", orthofit.dask.tls, **problem)
    yield call("dask.lra", lambda D: orthofit.dask.lra(D, 1).L, D=(A, "mn"))


def methods():
    problem = {"A": (A, "mn"), "y": (Y, "m")}
    weights = {"weights": (W, "m")}
    yield call("QR", lambda A, y: of.QR(A).solve(y), **problem, complex="A y")
    for name in "solve", "project", "nested":
        yield call(f"QR.{name}", getattr(of.QR(A), name), y=(Y, "m"), complex="y")
    yield call("RLS", lambda x0: of.RLS(3, x0=x0).x, x0=(ROW, "n"))
    yield call("RLS.update", partial(rls_after, "update", y=1.0), a=(ROW, "n"))
    yield call("RLS.run", partial(rls_after, "run"), **problem, **weights)
    frame = {"a": (A, "mn"), "y": (ENTRY_W, "mk"), "weight": (W, "m")}
    yield call("RLS.update of a bank", partial(bank_after, "update"), **frame)
    yield call("RLS.run with outputs", outputs_after, A=(A, "mn"), y=(ENTRY_W, "mk"), **weights)
    yield call("Accumulator.add", accumulated, **problem, **weights)
    penalty = {"B": (ROW_COV, "pn"), "z": (ROW, "p"), "options": {"mu": 2}}
    yield call("Accumulator.ridge", accumulated(A=A, y=Y).ridge, **penalty)
    regression = of.regress(A, Y)
    yield call("RegressionResult.predict", regression.predict, X=(A, "mn"), gaps="X")
    yield call("RegressionResult.predict", of.polyfit(T, Y, 2).predict, X=(T, "m"), gaps="X")
    yield call("RegressionResult.interval", regression.interval, X=(A, "mn"), **weights, gaps="X")
    yield call("ThinPlateSpline.__call__", of.thin_plate_spline(RING, Y), points=(RING + 1, "md"))
    yield call("TlsResult.correction", of.tls(A, Y).correction, **problem, complex="A y")
    for noise in {"weights": (ENTRY_W, "mn")}, {"row_cov": (ROW_COV, "nn")}:
        transform = of.lra(A, 1).transform
        yield call("LraResult.transform", transform, new_rows=(A, "mn"), **noise, gaps="new_rows")
    transform = of.nmf(A, 1).transform
    by_entry = {"weights": (ENTRY_W, "mn")}
    yield call("NmfResult.transform", transform, new_rows=(A, "mn"), **by_entry, gaps="new_rows")
    yield call("EllipsoidResult.distances", of.fit_ellipsoid(RING).distances, points=(RING, "md"))
    yield call("SphereResult.distances", of.fit_sphere(RING).distances, points=(RING, "md"))
    yield call("LineResult.predict", of.fit_line(T, Y).predict, x=(T, "m"), gaps="x")
    smooth, components = of.kernel_regression(A, Y), of.kernel_pca(A, 2)
    yield call("KernelRegressionResult.predict", smooth.predict, X=(A, "mn"), gaps="X")
    yield call("KernelPcaResult.transform", components.transform, X=(A, "mn"), gaps="X")

    yield call("Structure.matrix", HANKEL.matrix, p=(Y, "m"), gaps="p", complex="p")
    yield call(
        "MosaicHankel",
        lambda phi: of.MosaicHankel([2, 1], phi=phi).matrix(T[:9]),
        phi=(ROW_COV, "ab"),
        complex="phi",
    )
    yield call(
        "Affine",
        lambda index, offset: of.Affine(index, offset=offset).matrix(T[: int(np.max(A)) + 1]),
        index=(A, "mn"),
        offset=(ENTRY_W, "mn"),
        complex="offset",
    )
    yield call(
        "Varpro",
        lambda p, weights: of.Varpro(p, HANKEL, weights=weights).project(ROW),
        p=(Y, "m"),
        **weights,
        gaps="p",
    )
    for name in "cost", "gradient", "project", "jacobian":
        yield call(f"Varpro.{name}", getattr(of.Varpro(Y, HANKEL), name), R=(ROW[None], "dr"))
    yield call("ExponentialFit.predict", of.fit_exponentials(WAVE, 2).predict, t=(T, "m"))
    system = of.identify(A[:, :2], Y, 2)
    yield call("SystemFit.simulate", system.simulate, u=(A[:, :2], "mi"), x0=(ROW[:2], "s"))
    yield call("SystemFit.compare", system.compare, u=(A[:, :2], "mi"), y=(Y, "m"), gaps="y")


CALLS = [*fits(), *methods()]
