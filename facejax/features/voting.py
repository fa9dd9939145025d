"""Histograms in square cells, where a pixel's weight is shared bilinearly among the four nearest.

A pixel's four shares lie side by side in `votes`, so that one instruction adds them all.
"""

import functools
from typing import Any

import numba
import numpy as np
from llvmlite import ir

from facejax.kernels.compiling import Decorator, kernels
from facejax.kernels.vectors import Vector, add, intrinsic, load, multiply, multiply_add, store

compiled = kernels(fastmath=True, error_model="numpy")
part: Decorator = numba.njit(fastmath=True, error_model="numpy")  # which only compiled code calls

Ballot = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

_LANES = 8
_SHARES = 4 * _LANES


def cell_counts(shape: tuple[int, ...], cell_size: int) -> list[int]:
    return [(side + cell_size // 2) // cell_size for side in shape[-2:]]


def prepared(shape: tuple[int, ...], bin_count: int, cell_size: int) -> tuple[Ballot, np.ndarray]:
    """What `vote` needs for images of this shape, and its sums: [1 + rows + 1, bins, columns or more]."""
    rows, columns = cell_counts(shape, cell_size)
    columns += -columns % _LANES
    votes = np.zeros((bin_count, columns + 2, 4), np.float32)
    sums = np.empty((rows + 2, bin_count, columns), np.float32)
    return (*_shares(max(shape[-2:]), cell_size), votes), sums


@functools.lru_cache(256)
def _shares(side: int, cell_size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pixel's first cell, after a margin of one, and its shares for 2x2 cells: across, and down."""
    cells, second = np.divmod((np.arange(side) + 0.5) / cell_size + 0.5, 1)
    shares = np.stack([1 - second, second], axis=1, dtype=np.float32)
    return cells.astype(np.uint32), np.tile(shares, 2), shares.repeat(2, axis=1)


@part
def vote(y: int, last: int, bins: np.ndarray, weights: np.ndarray, ballot: Ballot, sums: np.ndarray) -> None:
    """Adds a row of pixels to `sums`. Rows must come in order, up to the `last`."""
    cells, across, down, votes = ballot
    own = load(down, 4 * y, 4)
    for x in range(len(bins)):
        at, shares = 4 * (bins[x] * votes.shape[1] + cells[x]), multiply(load(across, 4 * x, 4), own)
        store(votes, at, multiply_add(load(votes, at, 4), weights[x], shares))
    if y == last or cells[y + 1] > cells[y]:
        _count(votes, sums[cells[y]], sums[cells[y] + 1])


@part
def _count(votes: np.ndarray, upper: np.ndarray, lower: np.ndarray) -> None:
    """Empties the votes into two rows of cells. A cell has the right shares before it, and its own left."""
    for chosen in range(len(votes)):
        for x in range(0, upper.shape[1], _LANES):
            source, target = 4 * (chosen * votes.shape[1] + x), chosen * upper.shape[1] + x
            both = add(load(votes, source + 1, _SHARES), load(votes, source + 4, _SHARES))
            store(upper, target, add(load(upper, target, _LANES), _every_fourth(both, 0)))
            store(lower, target, _every_fourth(both, 2))
    flat = votes.ravel()
    for at in range(len(flat)):
        flat[at] = 0


@intrinsic(prefer_literal=True)
def _every_fourth(_: Any, vector: Any, first: Any) -> Any:
    lanes = list(range(first.literal_value, vector.count, 4))
    mask = ir.VectorType(ir.IntType(32), len(lanes))(lanes)

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.shuffle_vector(values[0], values[0], mask)

    return Vector(vector.dtype, len(lanes))(vector, first), generate
