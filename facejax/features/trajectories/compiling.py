"""How the trajectories' loops become machine code, once for every clip size."""

from typing import Any

import numba
import numpy as np

from facejax.kernels.compiling import Decorator, kernels

# Bounds are not checked, and division by zero does not raise: either would rule out vector instructions.
# For the same reason, loops index with unsigned numbers where the compiler cannot see that they are positive.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "nsz", "nnan", "ninf"},
    "no_cfunc_wrapper": True,
}

# For functions that only compiled code calls. Those in an innermost loop must be inlined.
_INNER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
part: Decorator = numba.njit(**_INNER)
inlined: Decorator = numba.njit(forceinline=True, **_INNER)
kernel = kernels(**_OPTIONS)


@part
def aligned(rows: int, width: int) -> np.ndarray:
    """Zeros in rows of whole vectors that start on a cache line: one that lies across two loads slowly."""
    padded = (width + 15) // 16 * 16
    flat = np.zeros(rows * padded + 16, np.float32)
    start = -np.int64(flat.ctypes.data) % 64 // 4
    return flat[start : start + rows * padded].reshape(rows, padded)
