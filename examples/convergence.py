"""Plot how the three methods of `slra` converge on one synthetic signal. Needs Matplotlib.

Usage: python convergence.py [PICTURE]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import orthofit as of

t = np.arange(100)
clean = 0.99**t * np.cos(0.5 * t) + 0.6 * np.cos(1.2 * t + 1)
w = clean + 0.1 * np.random.default_rng(0).standard_normal(len(t))

# The two descents share a start. Cadzow's iteration begins at the data, and wants many rows.
start = np.linalg.svd(of.Hankel(5).matrix(w))[0][:, -1]
fits = {
    "variable projection": of.slra(w, of.Hankel(5), 4, init=start),
    "alternating projections": of.slra(w, of.Hankel(5), 4, init=start, method="alternating"),
    "Cadzow": of.slra(w, of.Hankel(30), 4, method="cadzow"),
}
lowest = min(fit.cost for fit in fits.values())

figure, panels = plt.subplots(1, 3, figsize=(11, 3.4), sharey=True, layout="constrained")
for panel, (name, fit) in zip(panels, fits.items(), strict=True):
    panel.semilogy(np.maximum(abs(fit.history / lowest - 1), 1e-12), ".-")
    panel.set(title=f"{name}: cost {fit.cost:.4f}", xlabel="iteration")
    print(f"{name:24} cost {fit.cost:.6f} after {fit.iterations} iterations")
panels[0].set_ylabel("distance from the lowest cost, relative")
if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    plt.show()
