"""YuNet (Wu, Peng and Yu, 2023), with batch norm folded in and the four heads of each level joined."""

import functools
import itertools
from typing import Any, Protocol

import numpy as np

STRIDES = (8, 16, 32)
_OFFSETS = np.array([1, 2, *range(6, 16)])  # the outputs for the centre and the five points


class Layers(Protocol):
    def first(self, images: Any) -> Any:
        """A 3x3 convolution of stride 2, and a ReLU."""

    def unit(self, number: int, maps: Any, width: int, relu: bool = True) -> Any:
        """A 1x1 convolution, and then a 3x3 one of each channel."""

    def halved(self, maps: Any) -> Any:
        """2x2 max pooling."""

    def add_doubled(self, fine: Any, coarse: Any) -> Any:
        """With each place of `coarse` repeated to fill four."""


def wiring(own: Layers, images: Any) -> list[Any]:
    """From RGB with sides that divide by 32 to [images, rows, columns, 16] for each of `STRIDES`."""
    numbers = itertools.count()

    def units(maps: Any, *widths: int) -> Any:
        for width in widths:
            maps = own.unit(next(numbers), maps, width)
        return maps

    maps = units(own.halved(units(own.first(images), 16)), 16, 64, 64, 64)
    fine = units(own.halved(maps), 64, 64)
    middle = units(own.halved(fine), 64, 64)
    coarse = units(own.halved(middle), 64, 64, 64)
    middle = units(own.add_doubled(middle, coarse), 64)
    fine = units(own.add_doubled(fine, middle), 64)
    levels = [units(level, 64) for level in (fine, middle, coarse)]
    return [own.unit(next(numbers), level, 16, relu=False) for level in levels]


def scores(outputs: np.ndarray) -> np.ndarray:
    """For each cell, the geometric mean of its chance of a face and its box's expected overlap."""
    return np.sqrt((1 + np.tanh(outputs[..., 0] / 2)) * (1 + np.tanh(outputs[..., 5] / 2))) / 2


def centres(outputs: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Of every cell's box, in images of this width and height."""
    return _grid(*shape)[:, :2] + outputs[..., 1:3] * _grid(*shape)[:, 2:]


def places(rows: np.ndarray, cells: np.ndarray, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """From the outputs of some cells: [n, 2] box sides, and [n, 6, 2] box centres and five points."""
    grid = _grid(*shape)[cells]
    offsets = rows[:, _OFFSETS].reshape(-1, 6, 2)
    return np.exp(rows[:, 3:5]) * grid[:, 2:], grid[:, None, :2] + offsets * grid[:, None, 2:]


@functools.lru_cache(512)
def _grid(width: int, height: int) -> np.ndarray:
    """Each cell's x, y and stride."""
    levels = [
        np.broadcast_arrays(*np.ogrid[:height:stride, :width:stride][::-1], stride) for stride in STRIDES
    ]
    return np.concatenate([np.stack(level, axis=-1).reshape(-1, 3) for level in levels], dtype=np.float32)
