"""A network's layers as steps of a `Program`. Channels are padded with zeros to a multiple of 16.

An image's result does not depend on the others in its batch.
"""

import math

import numpy as np

from facejax.kernels import loops, winograd
from facejax.kernels.cells import cell_weights
from facejax.kernels.loops import BLOCK, LANES
from facejax.kernels.program import Maps, empty
from facejax.kernels.vectors import OPERANDS_PER_WORD, WEIGHT_DTYPE, WIDEST

Margins = tuple[int, int]  # before and after, of rows and of columns alike

_NOTHING = np.zeros(0, np.float32)


def widened(array: np.ndarray, axes: int = 1, dtype: type = np.float32) -> np.ndarray:
    """A copy with zeros after the channels, which are the last `axes`."""
    wide = empty((*array.shape[:-axes], *(side + -side % LANES for side in array.shape[-axes:])), dtype)
    if wide.shape != array.shape:
        wide[:] = 0
    wide[tuple(map(slice, array.shape))] = array
    return wide


def _require(fits: bool) -> None:
    if not fits:  # the loops check no bounds
        raise ValueError("the shapes of a network's layers do not fit together")


def _floor(relu: bool) -> float:
    return 0.0 if relu else -math.inf


class Convolution:
    """With a kernel of [size, size, inputs, outputs]. In int8, inputs must not be negative.

    Input channels are then divided by `input_steps`, and sums multiplied by `output_steps`.
    """

    def __init__(
        self,
        kernel: np.ndarray,
        bias: np.ndarray,
        input_steps: np.ndarray = _NOTHING,
        output_steps: np.ndarray = _NOTHING,
    ) -> None:
        self.size, self.in_bytes = len(kernel), kernel.dtype == np.int8
        _require(kernel.ndim == 4 and kernel.shape[1::2] == (self.size, *bias.shape))
        _require(
            not self.in_bytes or (input_steps.shape, output_steps.shape) == (kernel.shape[2:3], bias.shape)
        )
        self.bias, self.scales, self.reciprocals = map(widened, (bias, output_steps, 1 / input_steps))
        if any(side % LANES for side in kernel.shape[2:]):
            # An image's one or three channels come as they are.
            kernel = widened(kernel, 2 if self.in_bytes or kernel.shape[2] > 3 else 1, kernel.dtype.type)
        features, packed = kernel.shape[3], OPERANDS_PER_WORD if self.in_bytes else 1
        width = math.gcd(features, WIDEST)
        strips = kernel.reshape(-1, packed, features // width, width).transpose(2, 0, 3, 1)
        self.weights = empty(strips.shape, WEIGHT_DTYPE if self.in_bytes else np.float32)
        for byte in range(packed):  # many times quicker than one copy with so short a last axis
            self.weights[..., byte] = strips[..., byte]
        self.channels, self.code = kernel.shape[2], loops.convolver(width, self.in_bytes)
        # Transformed activations do not fit VNNI's bytes, and AVX-512 packs its weights in wider strips.
        self._supports_winograd = self.size == 3 and WIDEST == LANES and self.weights.dtype != np.int8
        self._supports_winograd = self._supports_winograd and (not self.in_bytes or winograd.is_exact(kernel))

    def __call__(
        self,
        maps: Maps,
        stride: int = 1,
        relu: bool = False,
        shortcut: Maps | None = None,
        margins: Margins | None = None,
    ) -> Maps:
        """`shortcut` is added before the ReLU. The margins are half the kernel, unless they are given."""
        margins = margins or (self.size // 2,) * 2
        if self.in_bytes and self.size == 1 and stride > 1:
            maps, stride = max_pool(maps, 1), 1
        count, height, width, channels = maps.shape
        framed = count, height + sum(margins), width + sum(margins)
        rows, columns = ((side - self.size) // stride + 1 for side in framed[1:])
        shape, gains = (count, rows, columns, len(self.bias)), None
        _require(channels == self.channels and (shortcut is None or shortcut.shape == shape))
        uses_winograd = self._supports_winograd and (stride, *margins) == (1, 1, 1)
        if uses_winograd := uses_winograd and winograd.is_faster(rows, columns, channels):
            framed = count, framed[1] + -rows % winograd.TILE_SIZE, framed[2] + -columns % winograd.TILE_SIZE
        if self.in_bytes:
            gains, sizes = Maps(shape[:3], maps.steps), {"size": rows * columns}
            if self.size == 1:  # then each place can have a scale of its own
                sizes = dict.fromkeys(("size", "height", "width", "rows", "columns"), 1)
                sizes["count"] = count * height * width
            maps = maps.then(
                loops.quantise,
                (*framed, channels // OPERANDS_PER_WORD),
                gains=gains,
                scales=self.reciprocals,
                margin=margins[0],
                **sizes,
            )
        elif any(margins):
            maps = maps.then(loops.frame, (*framed, channels), margin=margins[0])
        constants = {"weights": self.weights, "scales": self.scales, "bias": self.bias, "size": self.size}
        code, scratch_shape = self.code, (BLOCK, 2)
        if uses_winograd:
            code = winograd.make_convolver(self.in_bytes)
            scratch_shape = winograd.get_scratch_shape(maps.shape)
            constants["places"] = np.arange(5, dtype=np.int64) * maps.shape[3]
        others = {"shortcut": shortcut, "gains": gains, "scratch": Maps(scratch_shape, maps.steps)}
        return maps.then(code, shape, stride=stride, floor=_floor(relu), **constants, **others)


def depthwise(maps: Maps, kernel: np.ndarray, bias: np.ndarray, relu: bool) -> Maps:
    """With a [3, 3, channels] kernel, and a bias, that `widened` gave."""
    _require(kernel.shape == (3, 3, maps.shape[3]) and bias.shape == maps.shape[3:])
    return maps.then(loops.depthwise, maps.shape, weights=kernel, bias=bias, floor=_floor(relu))


def _pooled(
    maps: Maps,
    rows: np.ndarray,
    columns: np.ndarray,
    shares: np.ndarray | None = None,
    shortcut: Maps | None = None,
) -> Maps:
    shape = maps.shape[0], len(rows), len(columns), maps.shape[3]
    _require(maps.shape[3] % LANES == 0 and (shortcut is None or shortcut.shape == shape))
    places = np.concatenate([rows, columns], dtype=np.int64)
    return maps.then(loops.pool, shape, places=places, weights=shares, size=rows.shape[1], shortcut=shortcut)


def _windows(length: int, size: int) -> np.ndarray:
    margin = (size - 1) // 2
    return (np.arange(-margin, length + margin - size + 1, 2)[:, None] + np.arange(size)).clip(0, length - 1)


def max_pool(maps: Maps, size: int) -> Maps:
    """At a stride of 2, of maps that are not negative."""
    return _pooled(maps, _windows(maps.shape[1], size), _windows(maps.shape[2], size))


def average_pool(maps: Maps) -> Maps:
    """2x2, at a stride of 2."""
    rows, columns = (_windows(side, 2) for side in maps.shape[1:3])
    return _pooled(maps, rows, columns, np.full((len(rows) + len(columns), 2), 0.5, np.float32))


def add_doubled(fine: Maps, coarse: Maps) -> Maps:
    """With each place of `coarse` repeated to fill four."""
    rows, columns = (np.arange(2 * side)[:, None] // 2 for side in coarse.shape[1:3])
    return _pooled(coarse, rows, columns, np.ones(len(rows) + len(columns), np.float32), fine)


def cell_means(maps: Maps, grid: int) -> Maps:
    size = max(side // grid + 2 * bool(side % grid) for side in maps.shape[1:3])
    places, shares = [], []
    for side in maps.shape[1:3]:
        own = (np.arange(grid) * side // grid)[:, None] + np.arange(size)
        shares.append(np.take_along_axis(np.pad(cell_weights(side, grid), [(0, 0), (0, size)]), own, axis=1))
        places.append(np.minimum(own, side - 1))
    return _pooled(maps, places[0], places[1], np.concatenate(shares, dtype=np.float32))
