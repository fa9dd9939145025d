"""The compiled loops behind `layers`. Each takes a `STEP`, and the address of the memory that maps lie in.

Maps are [images, rows, columns, channels], with channels in multiples of LANES.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from facejax.kernels.program import OPTIONS, loop
from facejax.kernels.vectors import (
    ACTIVATION_DTYPE,
    WIDEST,
    accumulate,
    add,
    as_floats,
    at_address,
    for_each,
    largest,
    load,
    maximum,
    multiply,
    multiply_add,
    prefetch,
    several,
    store,
    zeros,
)
from facejax.runtime.hardware import get_activation_levels

LANES = 16
BLOCK = 200  # places whose inputs stay in the cache while the weights pass by

LEVELS = get_activation_levels()  # inputs follow a ReLU, so all levels are spent on values from zero up
_UNWRAPPED: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inlined: Any = numba.njit(forceinline=True, **_UNWRAPPED, **OPTIONS)


@inlined
def _floats(address: int) -> Any:
    return at_address(address, np.float32)


@functools.cache
def convolver(width: int, in_bytes: bool) -> Callable[[], int]:
    """For weights in strips of `width` outputs. In int8, the channels in one 32-bit word count as one."""
    word, together = np.int32 if in_bytes else np.float32, 5 if width == WIDEST else 10
    prefetches = in_bytes and ACTIVATION_DTYPE is np.int16

    def convolve(step: Any, memory: int) -> None:
        """Places go together, as many as the registers have sums for, and share each load of weights."""
        source, weights = memory + step.source, at_address(step.weights, word)
        starts, places = at_address(memory + step.scratch, np.int64), step.count * step.rows * step.columns
        size, run, line = step.size, step.size * step.channels, step.width * step.channels
        gains, scales, bias = _floats(memory + step.gains), _floats(step.scales), _floats(step.bias)
        shortcut, target = _floats(memory + step.shortcut), _floats(memory + step.target)
        features, floor, adds = step.features, np.float32(step.floor), step.shortcut >= 0
        for block in range(0, places, BLOCK):
            _find_starts(step, block, min(BLOCK, places - block), starts)
            for column in range(0, features, width):
                for first in range(block, min(block + BLOCK, places), together):
                    if prefetches:
                        _prefetch_outputs(step, memory, first, together, column)
                    sums = several(zeros(weights, width), together)
                    for row in range(size):
                        for along in range(run):
                            own = load(weights, column * size * run + (row * run + along) * width, width)
                            inputs = at_address(source + 4 * (row * line + along), word)
                            sums = accumulate(sums, inputs, starts, first - block, own)
                    where = first, places, column, features, target
                    for_each(
                        store_output, sums, (where, in_bytes, gains, scales, bias, adds, shortcut, floor)
                    )

    # Under one name, two processes that compile at once could each file their code as the other's.
    convolve.__qualname__ += f"_{width}_{word.__name__}"
    return loop(convolve)


@inlined
def _find_starts(step: Any, first: int, count: int, starts: Any) -> None:
    """Where the kernel's corner lies in the inputs, for some places of the output."""
    line, column = divmod(first, step.columns)
    image, row = divmod(line, step.rows)
    for index in range(count):
        starts[index] = (
            (image * step.height + row * step.stride) * step.width + column * step.stride
        ) * step.channels
        column += 1
        if column == step.columns:
            column, row = 0, row + 1
            if row == step.rows:
                row, image = 0, image + 1
    for index in range(count, BLOCK):  # these are summed too, and then dropped
        starts[index] = 0


@inlined
def _prefetch_outputs(step: Any, memory: int, first_pixel: int, pixel_count: int, feature: int) -> None:
    """A strip of `LANES` features is one cache line in each pixel, too far apart for hardware prefetching."""
    for pixel in range(first_pixel, first_pixel + pixel_count):
        offset = 4 * (pixel * step.features + feature)
        prefetch(memory + step.target + offset)
        if step.shortcut >= 0:
            prefetch(memory + step.shortcut + offset)


@inlined
def store_output(index: int, sums: Any, shared: tuple[Any, ...]) -> None:
    (first, places, column, features, target), in_bytes, gains, scales, bias, adds, shortcut, floor = shared
    place = first + index
    if place >= places:
        return
    values = as_floats(sums)
    if in_bytes:
        values = multiply(multiply(values, gains[place]), load(scales, column, sums))
    values = add(values, load(bias, column, sums))
    if adds:
        values = add(values, load(shortcut, place * features + column, sums))
    store(target, place * features + column, maximum(values, floor))


@loop
def frame(step: Any, memory: int) -> None:
    """Copies the maps into larger ones, with zeros around. Any number of channels will do."""
    source, target = _floats(memory + step.source), _floats(memory + step.target)
    length, left, line = step.width * step.channels, step.margin * step.channels, step.columns * step.channels
    for index in range(step.count * step.rows):
        image, row = index // step.rows, index % step.rows - step.margin
        own, start = length if 0 <= row < step.height else 0, (image * step.height + row) * length
        for at in range(left):
            target[index * line + at] = 0
        for at in range(own):
            target[index * line + left + at] = source[start + at]
        for at in range(left + own, line):
            target[index * line + at] = 0


@loop
def quantise(step: Any, memory: int) -> None:
    """As `frame`, to integers up to `LEVELS` that span each image. Its scale is written to `size` gains."""
    source, target = _floats(memory + step.source), at_address(memory + step.target, ACTIVATION_DTYPE)
    gains, reciprocals = _floats(memory + step.gains), _floats(step.scales)
    height, width, channels, margin = step.height, step.width, step.channels, step.margin
    for at in range(step.count * step.rows * step.columns * channels if margin else 0):
        target[at] = 0
    for image in range(step.count):
        first, peaks = image * height * width, zeros(source, LANES)
        for place in range(first, first + height * width):
            for lane in range(0, channels, LANES):
                values = load(source, place * channels + lane, LANES)
                peaks = maximum(multiply(values, load(reciprocals, lane, LANES)), peaks)
        gain = (largest(peaks) + np.float32(1e-20)) * np.float32(1 / LEVELS)
        for at in range(image * step.size, (image + 1) * step.size):
            gains[at] = gain
        factor = np.float32(1) / gain
        for row in range(height):
            start, end = first + row * width, (image * step.rows + row + margin) * step.columns + margin
            for column in range(width):
                for lane in range(0, channels, LANES):
                    values = load(source, (start + column) * channels + lane, LANES)
                    values = multiply(multiply(values, load(reciprocals, lane, LANES)), factor)
                    store(target, (end + column) * channels + lane, add(values, 0.5))


@loop
def depthwise(step: Any, memory: int) -> None:
    """Each column is read once, and adds to the three sums that it is part of."""
    source, target, kernel = (
        _floats(memory + step.source),
        _floats(memory + step.target),
        _floats(step.weights),
    )
    height, width, channels, floor = step.height, step.width, step.channels, np.float32(step.floor)
    for line in range(step.count * height):
        has_above, has_below = line % height > 0, line % height < height - 1
        for lane in range(0, channels, LANES):
            left = _taps(kernel, lane, channels, has_above, has_below)
            middle = _taps(kernel, channels + lane, channels, has_above, has_below)
            right = _taps(kernel, 2 * channels + lane, channels, has_above, has_below)
            behind = level = bias = load(_floats(step.bias), lane, LANES)
            for column in range(width):
                at = (line * width + column) * channels + lane
                values = (
                    load(source, at - has_above * width * channels, LANES),
                    load(source, at, LANES),
                    load(source, at + has_below * width * channels, LANES),
                )
                if column:
                    store(target, at - channels, maximum(_weighed(behind, right, values), floor))
                behind, level = _weighed(level, middle, values), _weighed(bias, left, values)
            store(target, ((line + 1) * width - 1) * channels + lane, maximum(behind, floor))


@inlined
def _taps(kernel: Any, at: int, channels: int, has_above: bool, has_below: bool) -> tuple[Any, Any, Any]:
    above, below = load(kernel, at, LANES), load(kernel, at + 6 * channels, LANES)
    return multiply(above, has_above), load(kernel, at + 3 * channels, LANES), multiply(below, has_below)


@inlined
def _weighed(sums: Any, taps: tuple[Any, ...], values: tuple[Any, ...]) -> Any:
    sums = multiply_add(multiply_add(sums, taps[0], values[0]), taps[1], values[1])
    return multiply_add(sums, taps[2], values[2])


@loop
def pool(step: Any, memory: int) -> None:
    """The sum of shares of some places, or with no `weights` the largest. It starts from any shortcut.

    `places` lists `size` rows behind each of the output's, and then as many columns behind each of its own.
    """
    source, target = _floats(memory + step.source), _floats(memory + step.target)
    places, shares, shortcut = (
        at_address(step.places, np.int64),
        _floats(step.weights),
        _floats(memory + step.shortcut),
    )
    width, channels, size, at = step.width, step.channels, step.size, 0
    adds, takes_largest = step.shortcut >= 0, step.weights < 0
    for line in range(step.count * step.rows):
        top, y = line // step.rows * step.height, line % step.rows * size
        for x in range(step.rows * size, (step.rows + step.columns) * size, size):
            for lane in range(0, channels, LANES):
                total = load(shortcut, at, LANES) if adds else zeros(source, LANES)
                for down in range(y, y + size):
                    for across in range(x, x + size):
                        values = load(
                            source, ((top + places[down]) * width + places[across]) * channels + lane, LANES
                        )
                        if takes_largest:
                            total = maximum(values, total)
                        else:
                            total = multiply_add(total, shares[down] * shares[across], values)
                store(target, at, total)
                at += LANES
