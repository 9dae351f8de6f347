"""Look for cliffs: `lstsq` beside `numpy.linalg.lstsq` over shapes, layouts and kinds of input.

Prints NumPy's time over orthofit's, and orthofit's time on hard input over its time on plain input.
Run it with OMP_NUM_THREADS=1. The data is synthetic.
"""

import itertools
from functools import partial
from typing import Any

import numpy as np
import orthofit as of
from harness import best_time

SHAPES = [
    *((m, n) for m in (2, 30, 1000, 30_000) for n in (1, 4, 17, 60)),
    *((300, 300), (3000, 300), (1000, 1000), (4, 30_000), (60, 1000), (300, 3000)),
]
rng = np.random.default_rng(0)
quickly = partial(best_time, budget=0.02)


def normal(kind: type, *shape: int) -> Any:
    values = rng.standard_normal(shape)
    return values + 1j * rng.standard_normal(shape) if kind is complex else values


def laid_out(array: Any, order: Any) -> Any:
    return np.asarray(array, order=order)


def ratio(A: Any, y: Any) -> float:
    ours, peer = partial(of.lstsq, A, y), partial(np.linalg.lstsq, A, y, rcond=1e-11)
    np.testing.assert_allclose(ours().x, peer()[0], atol=1e-7 * abs(ours().x).max())
    return quickly(peer) / quickly(ours)


def sweep_shape(m: int, n: int) -> str:
    ratios = {
        f"{kind.__name__}, {order} order, {k} right-hand": ratio(
            laid_out(normal(kind, m, n), order), laid_out(normal(kind, m, k), order)
        )
        for kind, order, k in itertools.product((float, complex), ("C", "F"), (1, 8, 100))
    }
    worst = min(ratios, key=ratios.__getitem__)
    A, y = normal(float, m, n), normal(float, m)
    deficient = A[np.arange(m) % max(1, m - 1)][:, np.arange(n) % max(1, n - 1)]
    scaled = A * np.logspace(-150, 150, n)
    plain, *hard = (quickly(partial(of.lstsq, M, y)) for M in (A, deficient, scaled))
    cells = [
        f"{m:,} × {n:,}",
        f"{np.median(list(ratios.values())):.1f}×",
        f"{ratios[worst]:.1f}× ({worst})",
        f"{ratio(deficient, y):.1f}×",
        *(f"{time / plain:.1f}" for time in hard),
    ]
    return f"| {' | '.join(cells)} |"


def rls_slowdown(n: int) -> float:
    A = normal(float, 20_000, n)
    decaying = A * 0.95 ** np.arange(20_000)[:, None]
    runs = (partial(of.RLS(n, forgetting=0.99).run, M, M.sum(axis=1)) for M in (decaying, A))
    return quickly(next(runs)) / quickly(next(runs))


if __name__ == "__main__":
    print("| Shape | Median | Worst | Deficient | Deficient / plain | Badly scaled / plain |")
    print("| --- " * 6 + "|")
    for shape in SHAPES:
        print(sweep_shape(*shape), flush=True)
    for size in 4, 16:
        print(
            f"\nRLS, n = {size}, on a signal that decays to zero / plain: {rls_slowdown(size):.1f}"
        )
