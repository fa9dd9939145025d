"""3x3 convolutions of stride 1 by Winograd's F(4x4, 3x3), with a quarter of the multiplications.

In int8 the sums equal those of `loops.convolver` exactly. Both read the same packed weights: they are
transformed strip by strip on each call, which is faster than reading four times as many from memory.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from facejax.kernels.loops import LANES, LEVELS, inlined, store_output
from facejax.kernels.program import loop
from facejax.kernels.vectors import accumulate, at_address, for_each, load, several, store, zeros
from facejax.kernels.winograd_transforms import (
    OUTPUT_LIMIT,
    VECTOR_BYTES,
    transform_input,
    transform_kernel,
    transform_output,
)

TILE_SIZE = 4  # output pixels along each side

_POINTS = 36  # values in a transformed tile
_BLOCK_TILES = 200  # tiles that share one transform of the weights; a multiple of both group sizes
_STRIP_BYTES = 4 * LANES  # one word for each output channel of a strip; also a cache line


def is_faster(rows: int, columns: int, channels: int) -> bool:
    """Whether Winograd beats the direct kernel. The batch size must not affect results, so it is ignored."""
    tile_count = math.ceil(rows / TILE_SIZE) * math.ceil(columns / TILE_SIZE)
    return channels >= 32 and rows * columns >= 6 * tile_count  # a tile costs as much as 6 direct pixels


def is_exact(kernel: np.ndarray) -> bool:
    """Whether no activations up to `LEVELS` can overflow the output transform, for this int8 `kernel`."""
    positive, total = (part.sum(axis=(0, 1, 2), dtype=np.int32) for part in (np.maximum(kernel, 0), kernel))
    return LEVELS * int(np.maximum(positive, positive - total).max()) < OUTPUT_LIMIT


def get_scratch_shape(padded_shape: tuple[int, ...]) -> tuple[int, int]:
    """In 32-bit words, for a source of [images, rows, columns, words]. `convolve` divides it up."""
    count, height, width, word_count = padded_shape
    capacity = _get_tile_capacity.py_func(count * (height // TILE_SIZE) * (width // TILE_SIZE))
    return _POINTS, (capacity + LANES) * word_count + (capacity + 3) * LANES


@inlined
def _get_tile_capacity(tile_count: int) -> int:
    """The most tiles in a block, including the three at most that fill up its last group."""
    return min(_BLOCK_TILES, tile_count + 3)


@functools.cache
def make_convolver(is_integer: bool) -> Callable[[], int]:
    """The source is padded to whole tiles. `step.places` has the word offsets of a group's five tiles."""
    operand, word = (np.int16, np.int32) if is_integer else (np.float32, np.float32)

    def convolve(step: Any, memory: int) -> None:
        pixel_bytes, row_bytes = 4 * step.channels, 4 * step.channels * step.width
        tap_bytes = step.channels * _STRIP_BYTES
        tile_count = step.count * (step.height // TILE_SIZE) * (step.width // TILE_SIZE)
        capacity = _get_tile_capacity(tile_count)
        # An extra cache line keeps a tile's 36 points out of the same cache set.
        input_stride, kernel_stride = capacity * pixel_bytes + _STRIP_BYTES, tap_bytes + _STRIP_BYTES
        inputs = memory + step.scratch  # [points, tiles, channels]
        kernels = inputs + _POINTS * input_stride  # [points, channels, LANES]
        products = kernels + _POINTS * kernel_stride  # [tiles, points, LANES]
        outputs = products + _POINTS * capacity * _STRIP_BYTES  # [4, 4, LANES]
        for first_tile in range(0, tile_count, _BLOCK_TILES):
            count = min(_BLOCK_TILES, tile_count - first_tile)
            group_size = 4 if -count % 4 < -count % 5 else 5
            for tile in range(count + -count % group_size):  # the last tile fills up its group
                image, top, left = _locate_tile(step, first_tile + min(tile, count - 1))
                source = memory + step.source + (image * step.height + top) * row_bytes + left * pixel_bytes
                for offset in range(0, pixel_bytes, VECTOR_BYTES):
                    target = inputs + tile * pixel_bytes + offset
                    transform_input(operand, source + offset, row_bytes, pixel_bytes, target, input_stride)
            for feature in range(0, step.features, LANES):
                strip = step.weights + feature // LANES * 9 * tap_bytes
                for offset in range(0, tap_bytes, VECTOR_BYTES):
                    transform_kernel(
                        operand, strip + offset, 3 * tap_bytes, tap_bytes, kernels + offset, kernel_stride
                    )
                for point in range(_POINTS):
                    matrices = (
                        inputs + point * input_stride,
                        kernels + point * kernel_stride,
                        products + point * _STRIP_BYTES,
                    )
                    zero = zeros(at_address(inputs, word), LANES)
                    if group_size == 4:
                        _multiply_matrices(step, word, matrices, count, several(zero, 4))
                    else:
                        _multiply_matrices(step, word, matrices, count, several(zero, 5))
                for tile in range(count):
                    for offset in range(0, _STRIP_BYTES, VECTOR_BYTES):
                        source = products + tile * _POINTS * _STRIP_BYTES + offset
                        transform_output(
                            word, source, 6 * _STRIP_BYTES, _STRIP_BYTES, outputs + offset, _STRIP_BYTES
                        )
                    _store_tile(
                        step, memory, at_address(outputs, word), first_tile + tile, feature, is_integer
                    )

    convolve.__qualname__ += f"_{word.__name__}"  # Numba names its cache files by this
    return loop(convolve)


@inlined
def _locate_tile(step: Any, tile: int) -> tuple[int, int, int]:
    """Returns the tile's image index, and the row and column of its first pixel."""
    line, column = divmod(tile, step.width // TILE_SIZE)
    image, row = divmod(line, step.height // TILE_SIZE)
    return image, TILE_SIZE * row, TILE_SIZE * column


@inlined
def _multiply_matrices(
    step: Any, word: Any, matrices: tuple[int, int, int], tile_count: int, zero_sums: Any
) -> None:
    """[tiles, channels] by [channels, LANES], for as many tiles at once as `zero_sums` has vectors."""
    inputs, kernels, products = matrices[0], at_address(matrices[1], word), at_address(matrices[2], word)
    offsets, channels = at_address(step.places, np.int64), step.channels
    for first_tile in range(0, tile_count, len(zero_sums)):
        sums = zero_sums
        for channel in range(channels):
            factors = at_address(inputs + 4 * (first_tile * channels + channel), word)
            sums = accumulate(sums, factors, offsets, 0, load(kernels, channel * LANES, LANES))
        for_each(_store_product, sums, (products, first_tile))


@inlined
def _store_product(index: int, sums: Any, shared: tuple[Any, int]) -> None:
    products, first_tile = shared
    store(products, (first_tile + index) * _POINTS * LANES, sums)


@inlined
def _store_tile(step: Any, memory: int, sums: Any, tile: int, feature: int, is_integer: bool) -> None:
    """Applies the scales, bias, shortcut and ReLU to those pixels of a tile that lie inside the target."""
    image, top, left = _locate_tile(step, tile)
    gains = at_address(memory + step.gains, np.float32)
    shortcut = at_address(memory + step.shortcut, np.float32)
    scales, bias = at_address(step.scales, np.float32), at_address(step.bias, np.float32)
    target, features = at_address(memory + step.target, np.float32), step.features
    has_shortcut, floor = step.shortcut >= 0, np.float32(step.floor)
    width = min(TILE_SIZE, step.columns - left)
    for row in range(min(TILE_SIZE, step.rows - top)):
        first = (image * step.rows + top + row) * step.columns + left
        position = first, first + width, feature, features, target
        shared = position, is_integer, gains, scales, bias, has_shortcut, shortcut, floor
        for column in range(TILE_SIZE):
            store_output(column, load(sums, (row * TILE_SIZE + column) * LANES, LANES), shared)
