"""Fit 44 years of weekly Mauna Loa CO2, gaps and all, by Hankel low-rank approximation."""

from pathlib import Path

import numpy as np
import orthofit as of

WEEKS_A_YEAR = 365.25 / 7

weeks, co2 = np.genfromtxt(Path(__file__).with_name("co2.csv"), delimiter=",", unpack=True)
gaps = np.isnan(co2)

# Three poles for the trend, and a conjugate pair for each of two cycles.
fit = of.fit_exponentials(co2, 7)

print(f"Mauna Loa CO2 (Keeling and Whorf): {len(co2)} weeks, {gaps.sum()} of them missing")
rms = np.sqrt(fit.cost / (~gaps).sum())
print(f"Rank {fit.order} fit: cost {fit.cost:.2f}, RMS error {rms:.2f} ppm")
for k in np.flatnonzero(fit.frequencies * len(co2) > 2):  # anything slower is trend
    period = 1 / fit.frequencies[k]
    error = fit.stderr.frequencies[k] * period**2
    print(f"  cycle of {period:.2f} ± {error:.3f} weeks, {fit.amplitudes[k]:.2f} ppm")
print(f"  a year is {WEEKS_A_YEAR:.2f} weeks")

print("\nThe longest gap, in 1964 (o measured, + fitted):")
for week in range(282, 345, 3):
    line = [" "] * 60
    for value, mark in (fit.approx[week], "+"), (co2[week], "o"):
        if np.isfinite(value):
            line[round(7 * (value - 315))] = mark
    print(f"  {weeks[week]:.0f}  {fit.approx[week]:.1f} ppm |{''.join(line).rstrip()}")
