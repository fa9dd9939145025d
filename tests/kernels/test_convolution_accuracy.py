"""Direct and Winograd convolutions against NumPy in 64 bits, including the worst cases for overflow."""

import numpy as np
import pytest

from facejax.kernels import winograd
from facejax.kernels.layers import Convolution
from facejax.kernels.loops import LEVELS
from facejax.kernels.program import Program
from facejax.runtime.hardware import has_integer_kernels

requires_int8 = pytest.mark.skipif(not has_integer_kernels(), reason="int8 needs VNNI or AVX2")

# (images, rows, columns): partial tiles, groups of 4 and of 5 tiles, two blocks of tiles, and no Winograd.
SHAPES = [(1, 4, 4), (3, 5, 5), (2, 7, 18), (1, 3, 3), (9, 20, 19), (2, 2, 2)]


def convolve_in_float64(inputs, kernel):
    margin = len(kernel) // 2
    padded = np.pad(np.float64(inputs), [(0, 0), (margin, margin), (margin, margin), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, kernel.shape[:2], axis=(1, 2))
    return np.tensordot(windows, np.float64(kernel), [(4, 5, 3), (0, 1, 2)])


def run_layer(layer, inputs):
    return Program(lambda maps: {"outputs": layer(maps)}, inputs.shape)(inputs)["outputs"]


def assert_integer_sums_are_exact(levels, kernel):
    """Every pixel of `levels` must contain `LEVELS` or be all zeros, so that quantization changes nothing."""
    input_steps, output_steps = (np.ones(count, np.float32) for count in kernel.shape[2:])
    layer = Convolution(kernel, 0 * output_steps, input_steps, output_steps)
    gain = np.float32(LEVELS) * np.float32(1 / LEVELS)
    expected = np.float32(convolve_in_float64(levels, kernel)) * gain
    np.testing.assert_array_equal(run_layer(layer, np.float32(levels)), expected)


@requires_int8
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("size", [1, 3])
def test_int8_sums_are_exact(shape, size):
    generator = np.random.default_rng(0)
    levels = generator.integers(0, LEVELS + 1, (*shape, 48))
    levels[..., 0] = LEVELS
    assert_integer_sums_are_exact(levels, generator.integers(-128, 128, (size, size, 48, 32), np.int8))


@requires_int8
@pytest.mark.parametrize(("size", "channels"), [(1, 2048), (3, 48), (3, 64), (3, 512)])
def test_extreme_int8_operands_neither_saturate_nor_overflow(size, channels):
    """With 64 channels of -128, Winograd's output transform would overflow."""
    # Image (i, j) maximizes point (i, j) of the input transform in the tile at row 4 and column 4.
    coefficients = [[1, 0, -1, 0, 1, 0], [0, -1, -1, 1, 1, 0], [0, 1, -1, -1, 1, 0], [1, 1, 1, 1, 1, 1]]
    patterns = [np.outer(first, second) > 0 for first in coefficients for second in coefficients]
    levels = LEVELS * np.pad(patterns, [(0, 0), (3, 3), (3, 3)])[..., None].repeat(channels, axis=3)
    kernel = np.full((size, size, channels, 16), 127, np.int8)
    kernel[..., 1::2] = -128
    kernel[:, 1::2, :, 2:4] = kernel[:, 1::2, :, 3:1:-1]
    assert_integer_sums_are_exact(levels, kernel)


@requires_int8
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("excess", [0, 1])
def test_int8_is_exact_on_both_sides_of_winograds_output_limit(sign, excess):
    quotient, remainder = divmod((2**25 - 1) // LEVELS + excess, 127)
    weights = np.zeros((9 * 128, 16), np.int8)
    weights[:quotient, 1], weights[quotient, 1] = 127 * sign, remainder * sign
    kernel = weights.reshape(3, 3, 128, 16)
    assert winograd.is_exact(kernel) == (not excess)
    assert_integer_sums_are_exact(np.full((1, 8, 8, 128), LEVELS), kernel)


@pytest.mark.parametrize("shape", SHAPES)
def test_float32_is_accurate_and_independent_of_the_batch(shape):
    generator = np.random.default_rng(0)
    inputs, kernel, bias = (
        generator.standard_normal(dimensions, np.float32) for dimensions in [(*shape, 48), (3, 3, 48, 48), 48]
    )
    convolution = Convolution(kernel, bias)

    def apply_block(maps):
        return convolution(maps, relu=True, shortcut=maps)

    outputs = run_layer(apply_block, inputs)
    expected = np.maximum(convolve_in_float64(inputs, kernel) + bias + inputs, 0)
    np.testing.assert_allclose(outputs, expected, atol=3e-6 * expected.max())
    np.testing.assert_array_equal(run_layer(apply_block, inputs[-1:]), outputs[-1:])
