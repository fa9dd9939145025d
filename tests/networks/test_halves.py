import numpy as np

from facejax.networks.halves import as_float16, as_float32


def test_every_finite_float16_converts_as_numpy_has_it():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)]
    np.testing.assert_array_equal(as_float32(halves), np.float32(halves))
    np.testing.assert_array_equal(as_float16(np.float32(abs(halves))), abs(halves))


def test_other_values_go_to_the_nearest():
    np.testing.assert_array_equal(
        as_float16(np.float32([1.0004, 1.0006, 1e9, 1e-9])), [1, 1 + 2**-10, 65504, 0]
    )
