"""The options of `fit_exponentials` for instruments, on synthetic signals."""

import numpy as np
import orthofit as of
import pytest
from helpers import generators, hidden, normal
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from orthofit import reference
from scipy import optimize
from scipy.signal import lfilter

EVEN = np.linspace(0, 10, 90)
UNEVEN = 10 * np.linspace(0, 1, 90) ** 1.4
RESPONSE = np.exp(-(((EVEN - 0.5) / 0.2) ** 2))
DECAYS, RINGING, TONES = [-0.4, -3], [-0.5, -0.2 + 5j], [2j, 2j * np.pi]


def modes(rng, exponents, t, signals=(), is_complex=False, response=(1,)):
    waves = np.exp(np.outer(exponents, t))
    waves = np.array([np.convolve(response, wave)[: len(t)] for wave in waves])
    clean = rng.uniform(1, 2, (*signals, len(exponents))) @ waves
    return clean if is_complex else clean.real


def assert_as_the_reference(fit, expected):
    assert fit.cost == pytest.approx(expected.cost, rel=1e-4)
    for name in "dampings", "frequencies":
        errors = getattr(expected.stderr, name)
        assert (abs(getattr(fit, name) - getattr(expected, name)) <= 0.01 * errors + 1e-12).all()
        assert_allclose(getattr(fit.stderr, name), errors, rtol=0.01)
    size = abs(expected.approx).max()
    assert_allclose(fit.shapes, expected.shapes, atol=1e-3 * size)
    assert_allclose(fit.offset, expected.offset, atol=1e-4 * size)
    assert_allclose(fit.approx, expected.approx, atol=1e-4 * size)


KINDS = {
    "decays": (DECAYS, {"poles": "real"}),
    "ringing": (RINGING, {"poles": "any"}),
    "tones": (TONES, {"poles": "undamped"}),
    "hum": (TONES, {"poles": "undamped", "frequencies": [1]}),
    "known ringing": (RINGING, {"poles": "any", "frequencies": [2.5 / np.pi]}),
}


@pytest.mark.parametrize("kind", KINDS)
@given(rng=generators, flags=st.lists(st.booleans(), min_size=5, max_size=5))
def test_the_options_combine_as_in_the_reference(kind, rng, flags):
    has_response, has_offset, is_shared, is_complex, has_weights = flags
    exponents, options = KINDS[kind]
    t, response = (EVEN, RESPONSE) if has_response else (UNEVEN, None)
    clean = modes(
        rng, exponents, t, (3,) * is_shared, is_complex, RESPONSE if has_response else [1]
    )
    w = clean + 0.3 * has_offset + 0.01 * normal(rng, *clean.shape, is_complex=is_complex)
    options = options | {"t": t, "offset": has_offset, "response": response, "noise": "white"}
    if has_weights:
        w[..., rng.choice(range(1, 89), 9)] = np.nan
        options["weights"] = rng.uniform(0.5, 2, w.shape)
    order = len(exponents) + (0 if is_complex else np.count_nonzero(np.imag(exponents)))
    fit = of.fit_exponentials(w, order, shared=is_shared, **options)
    start = sorted(exponents, key=lambda exponent: (np.imag(exponent), -np.real(exponent)))
    if is_complex and kind != "decays":
        # Their frequencies come out near 0, on either side.
        assert fit.cost == pytest.approx(reference.fit_modes(w, start, **options).cost, rel=1e-6)
    else:
        assert_as_the_reference(fit, reference.fit_modes(w, start, **options))


@pytest.mark.parametrize("signals", [(), (3,)])
def test_counts_as_in_the_reference(rng, signals):
    counts = rng.poisson(60 * modes(rng, DECAYS, EVEN, signals, response=RESPONSE) + 2)
    options = {"t": EVEN, "offset": True, "poles": "real", "response": RESPONSE, "noise": "poisson"}
    fit = of.fit_exponentials(counts, 2, shared=bool(signals), **options)
    assert_as_the_reference(fit, reference.fit_modes(counts.astype(float), DECAYS, **options))
    assert_allclose(fit.approx.sum(axis=-1), counts.sum(axis=-1), rtol=1e-5)


def test_few_counts_give_no_bias(rng):
    counts = rng.poisson(8 * np.exp(-EVEN / 2), (2000, len(EVEN)))
    fit = of.fit_exponentials(counts, 1, t=EVEN, poles="real", noise="poisson")
    assert np.median(fit.lifetimes) == pytest.approx(2, rel=0.01)
    is_covered = abs(fit.lifetimes - 2) < 1.96 * fit.stderr.lifetimes
    assert is_covered.mean() == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize(("unit", "size"), [(1e-9, 1e100), (1, 1), (1e6, 1e-100)])
@pytest.mark.parametrize("exponents", [DECAYS, RINGING])
def test_exact_data_in_any_units_gives_its_order_and_goes_on(exponents, unit, size):
    def signal(t):
        return size * (0.5 + np.exp(np.outer(t, exponents)).real @ [1, 2])

    fit = of.fit_exponentials(signal(UNEVEN), t=unit * UNEVEN, offset=True)
    assert_allclose(unit * (fit.dampings + 2j * np.pi * fit.frequencies), exponents, rtol=1e-7)
    assert_allclose(fit.predict(unit * 2 * EVEN), signal(2 * EVEN), atol=1e-7 * size)
    assert_allclose(fit.lifetimes, -unit / np.real(exponents), rtol=1e-7)
    assert_allclose(fit.damping_ratios, -np.real(exponents) / np.abs(exponents), rtol=1e-7)


NOISES = {
    "counts": lambda rng, clean: rng.poisson(clean),
    "a share": lambda rng, clean: clean * (1 + 0.03 * normal(rng, len(clean))),
}


@pytest.mark.parametrize(
    ("noise", "options"),
    [("counts", {}), ("counts", {"offset": True}), ("a share", {"poles": "real"})],
)
def test_noise_that_follows_a_fast_decay_adds_no_modes(rng, noise, options):
    t = np.linspace(0, 20, 256)
    clean = 100 * np.exp(-t / 4) + 500 * np.exp(-t / 0.5)
    orders = [of.fit_exponentials(NOISES[noise](rng, clean), **options).order for _ in range(8)]
    assert orders.count(2) >= 6


def test_a_tail_of_zeros_adds_no_modes(rng):
    counts = rng.poisson(500 * 0.925 ** np.arange(256), (8, 256))
    assert np.median([of.fit_exponentials(signal).order for signal in counts]) == 1


def test_the_closest_of_logarithmic_times_add_no_tones(rng):
    t = np.geomspace(1e-6, 100, 200)
    w = np.exp(-100 * t) + 0.01 * normal(rng, 15, 200)
    assert (np.nan_to_num(of.fit_exponentials(w, t=t).frequencies) == 0).all()


def test_counts_over_their_peak_are_seen_to_be_scaled(rng):
    counts = rng.poisson(300 * modes(rng, DECAYS, EVEN, (9,)) + 1)
    options = {"t": EVEN, "poles": "real", "offset": True, "noise": "poisson"}
    errors = of.fit_exponentials(counts, 2, **options).stderr.dampings
    scaled = counts / counts.max()
    for fit in (of.fit_exponentials(w, 2, **options) for w in (scaled, scaled[0])):
        assert_allclose(np.ravel(fit.stderr.dampings)[:2], errors[0], rtol=0.3)


def test_amplitudes_behind_a_response_do_not_depend_on_the_origin():
    w = np.convolve(RESPONSE, np.exp(np.outer(EVEN, DECAYS)) @ [3, 6])[:90]
    fit = of.fit_exponentials(w, 2, t=EVEN - 0.5, response=RESPONSE, poles="real")
    assert_allclose(fit.amplitudes, [3, 6])


def test_even_times_are_a_step_and_an_origin(rng):
    w = modes(rng, RINGING, EVEN) + 0.01 * normal(rng, 90)
    by_times = of.fit_exponentials(w, 3, t=2 + EVEN)
    by_step = of.fit_exponentials(w, 3, dt=EVEN[1], t0=2)
    assert_allclose(by_times.amplitudes, by_step.amplitudes)
    assert_allclose(by_times.frequencies, by_step.frequencies)


def test_a_tone_above_the_mean_nyquist_frequency_at_random_times(rng):
    t = np.sort(rng.uniform(0, 100, 100))
    w = np.cos(2 * np.pi * 0.9 * t) + 0.2 * normal(rng, 100)
    assert_allclose(of.fit_exponentials(w, 2, t=t, poles="undamped").frequencies, [0.9], atol=1e-3)


def test_nonnegative_amplitudes_are_the_best_of_their_kind(rng):
    w = np.exp(-0.4 * UNEVEN) - 0.5 * np.exp(-3 * UNEVEN) + 0.01 * normal(rng, 90)
    fit = of.fit_exponentials(w, 2, t=UNEVEN, poles="real", nonnegative=True, noise="white")
    assert (fit.shapes.real >= 0).all()
    on_a_grid = optimize.nnls(np.exp(-np.outer(UNEVEN, np.geomspace(0.01, 100, 300))), w)[1]
    assert fit.cost <= on_a_grid**2


def test_an_exact_sample_is_met(rng):
    w, weights = modes(rng, DECAYS, UNEVEN) + 0.05 * normal(rng, 90), np.ones(90)
    weights[7] = np.inf
    fit = of.fit_exponentials(w, 2, t=UNEVEN, weights=weights, offset=True)
    assert fit.approx[7] == pytest.approx(w[7])


def test_the_axis_of_time_may_be_anywhere(rng):
    w = modes(rng, DECAYS, UNEVEN, (2, 3)) + 0.01 * normal(rng, 2, 3, 90)
    for shared in False, True:
        last = of.fit_exponentials(w, 2, t=UNEVEN, shared=shared)
        middle = of.fit_exponentials(w.swapaxes(1, 2), 2, t=UNEVEN, shared=shared, axis=1)
        assert_array_equal(middle.amplitudes, last.amplitudes)
        assert_array_equal(middle.approx.swapaxes(1, 2), last.approx)


def test_shared_poles_do_not_depend_on_the_units_of_a_signal(rng):
    w = modes(rng, RINGING, UNEVEN, (4,)) + np.c_[[0.01, 0.1, 0.01, 0.3]] * normal(rng, 4, 90)
    plain = of.fit_exponentials(w, t=UNEVEN, shared=True)
    scaled = of.fit_exponentials(w * np.c_[[1, 1, 1e-3, 1e4]], t=UNEVEN, shared=True)
    assert plain.order == scaled.order == 3
    assert (abs(scaled.dampings - plain.dampings) < 0.1 * plain.stderr.dampings).all()


def test_noise_that_many_signals_share_widens_the_errors_of_their_poles(rng):
    own = modes(rng, DECAYS, UNEVEN, (300,)) * normal(rng, 300, 1) + 0.5 * normal(rng, 300, 90)
    fit = of.fit_exponentials(
        own + 0.1 * own[:, :1] * normal(rng, 90), 2, t=UNEVEN, shared=True, poles="real"
    )
    apart = of.fit_exponentials(own, 2, t=UNEVEN, shared=True, poles="real")
    assert (fit.stderr.dampings > 2 * apart.stderr.dampings).all()
    assert (abs(fit.dampings - DECAYS) < 4 * fit.stderr.dampings).all()


def test_many_signals_with_gaps_share_their_poles(rng):
    w = hidden(rng, modes(rng, DECAYS, UNEVEN, (300,)) + 0.3 * normal(rng, 300, 90), 0.2)
    fit = of.fit_exponentials(w, t=UNEVEN, shared=True, poles="real")
    assert (abs(fit.dampings - DECAYS) < 4 * fit.stderr.dampings).all()


@pytest.mark.parametrize(("outputs", "lag"), [(2, 2), (4, 1)])
def test_identify_and_slra_reach_the_minimum_of_shared_poles(rng, outputs, lag):
    shapes = normal(rng, outputs, 2, is_complex=True)
    w = (shapes @ np.exp(np.outer([-0.1 + 2j, -0.2 + 7j], EVEN))).real
    w += 0.2 * normal(rng, outputs, 90)
    cost = of.fit_exponentials(w, 4, shared=True, poles="any", noise="white").cost
    system = of.identify(None, w.T, lag, poles="any", noise="white")
    assert system.cost == pytest.approx(cost, rel=1e-6)
    structure = of.MosaicHankel([5], [86] * outputs)
    assert of.slra(w.ravel(), structure, 4).cost == pytest.approx(cost, rel=1e-6)


@pytest.mark.parametrize("colour", [0, 0.8])
@pytest.mark.parametrize("options", [{}, {"offset": True}])
def test_a_forecast_covers_what_comes(rng, colour, options):
    t, hits = np.arange(155), []
    for _ in range(100):
        w = np.cos(0.7 * t) * 0.995**t + 0.1 * lfilter([1], [1, -colour], normal(rng, 155))
        ahead = of.fit_exponentials(w[:150], 2, **options).forecast(5, level=0.9)
        hits.append((ahead.lower <= w[150:]) & (w[150:] <= ahead.upper))
    assert_array_equal(ahead.t, t[150:])
    assert np.mean(hits) == pytest.approx(0.9, abs=0.05)


def test_the_summary_and_the_plots_show_the_modes(rng):
    w = modes(rng, RINGING, UNEVEN) + 0.001 * normal(rng, 90)
    fit = of.fit_exponentials(w, 3, t=UNEVEN, offset=True)
    assert "0.795" in str(fit.summary())
    assert "offset" in str(fit.summary())
    x, y = fit.plot(Figure().subplots(), kind="spectrum").lines[0].get_data()
    assert x[x > 0.4][y[x > 0.4].argmax()] == pytest.approx(0.796, abs=0.03)
    assert fit.plot(Figure().subplots(), kind="modes").has_data()
    times, values = fit.plot(Figure().subplots()).lines[0].get_data()
    assert_allclose(values, fit.predict(times))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"t": UNEVEN[::-1]}, r"t\[1\]"),
        ({"t": UNEVEN[1:]}, "t has 89"),
        ({"t": UNEVEN, "dt": 2}, "t is given with dt"),
        ({"t": UNEVEN, "response": RESPONSE}, "response"),
        ({"t": UNEVEN, "method": "esprit"}, "method"),
        ({"response": 0 * RESPONSE}, "response"),
        ({"nonnegative": True}, "nonnegative"),
        ({"poles": "real", "frequencies": [0.1]}, "frequencies"),
        ({"frequencies": [0.1, 0.2]}, "frequencies"),
        ({"noise": "poisson"}, "poisson"),
        ({"axis": 1}, "axis is 1"),
    ],
)
def test_what_cannot_work_is_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        of.fit_exponentials(np.cos(EVEN), 2, **options)


def test_times_in_the_place_of_the_data_are_explained():
    with pytest.raises(TypeError, match="t="):
        of.fit_exponentials(EVEN, np.cos(EVEN))
