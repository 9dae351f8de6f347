"""MKL's `dgels` and its batched form, through ctypes. Both overwrite, so each call copies first."""

import ctypes
import platform
import sys
from pathlib import Path
from typing import Any

import numpy as np
from harness import Call


def mkl_peers(A: Any, y: Any) -> dict[str, Call]:
    """For one problem or a stack; none where MKL does not exist."""
    if platform.machine() != "x86_64":
        return {}
    library = ctypes.CDLL(str(next(Path(sys.prefix, "lib").glob("libmkl_rt.so*"))))
    m, n = A.shape[-2:]
    columns, right = np.empty_like(A.swapaxes(-1, -2), order="C"), np.empty_like(y)
    work, info = np.empty(64 * (m + n) + 10_000), np.zeros(y.size // m, np.int32)
    if A.ndim == 2:
        name, sizes = "dgels", [m, n, 1, columns, m, right, m, work, len(work), info]
    else:
        name, sizes = "dgels_batch_strided", [m, n, 1, columns, m, m * n, right, m, m, len(A), info]
    arrays = [np.array(size, np.int32) if isinstance(size, int) else size for size in sizes]
    function, pointers = getattr(library, name), [np.asarray(a).ctypes for a in arrays]

    def solve() -> Any:
        columns[...], right[...] = A.swapaxes(-1, -2), y
        function(b"N", *pointers)
        return right[..., :n]

    return {f"MKL {name}": solve}
