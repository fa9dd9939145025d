"""To and from float16, by shifting bits. NumPy's own conversions would take a tenth of a network's time."""

import numpy as np

LARGEST_FLOAT16 = 65504

_BIAS = np.float32(2.0**112)  # the gap between the two types' exponents


def as_float16(values: np.ndarray) -> np.ndarray:
    """Of float32 values from zero up."""
    bits = (np.minimum(values, LARGEST_FLOAT16) * (1 / _BIAS)).view(np.uint32)
    return ((bits + 2**12) >> 13).astype(np.uint16).view(np.float16)


def as_float32(values: np.ndarray) -> np.ndarray:
    """Of finite values."""
    if values.dtype != np.float16:
        return values.astype(np.float32)
    bits = values.view(np.int16).astype(np.int32)
    bits <<= 13
    bits &= ~(7 << 28)  # the copies of the sign that widening left
    return np.multiply(bits.view(np.float32), _BIAS, out=bits.view(np.float32))
