"""Histograms of oriented gradients: Felzenszwalb's 31 values a cell, with VLFeat's conventions.

The loops are compiled once for images of every size. The innermost run along a row, so that they vectorise.
"""

import numpy as np

from facejax.features.voting import Ballot, cell_counts, compiled, part, prepared, vote

_SLOPES = tuple(np.tan(np.radians([10, 30, 50, 70])).astype(np.float32))  # between the bins of a quadrant
_ZERO, _HALF, _ONE, _NINE = np.array([0, 0.5, 1, 9], np.float32)
_CLIP, _EPSILON, _TEXTURE = np.array([0.2, 1e-4, 18**-0.5], np.float32)


def hog(images: np.ndarray, cell_size: int) -> np.ndarray:
    """[images, rows, columns, 31] float32: 18 directed and 9 undirected orientations, and 4 of texture.

    Images are grey: uint8, or floats in [0, 1]. A side has `side / cell_size` cells, rounded.
    In memory, the result is [images, rows, 31, columns].
    """
    rows, columns = cell_counts(images.shape, cell_size)
    features = np.empty((len(images), rows, 31, columns), np.float32)
    if features.size:
        _hog(
            np.ascontiguousarray(images, np.uint8 if images.dtype == np.uint8 else np.float32),
            np.float32(1 / 255 if images.dtype == np.uint8 else 1),
            *prepared(images.shape, 18, cell_size),
            np.zeros(images.shape[2], np.float32),
            np.zeros(images.shape[2], np.uint32),
            np.empty((rows + 2, columns + 2), np.float32),
            np.empty((4, columns), np.float32),
            features,
        )
    return features.swapaxes(2, 3)


def cell_histograms(bins: np.ndarray, weights: np.ndarray, bin_count: int, cell_size: int) -> np.ndarray:
    """[images, rows, columns, bins] sums; a pixel's weight is shared bilinearly among the nearest cells."""
    histograms = np.empty((len(bins), *cell_counts(bins.shape, cell_size), bin_count), np.float32)
    _vote_all(
        np.ascontiguousarray(bins, np.uint32),
        np.ascontiguousarray(weights, np.float32),
        *prepared(bins.shape, bin_count, cell_size),
        histograms,
    )
    return histograms


@compiled
def _vote_all(
    bins: np.ndarray, weights: np.ndarray, ballot: Ballot, sums: np.ndarray, histograms: np.ndarray
) -> None:
    for image in range(len(bins)):
        sums[:] = 0
        for y in range(bins.shape[1]):
            vote(y, bins.shape[1] - 1, bins[image, y], weights[image, y], ballot, sums)
        for row, column, chosen in np.ndindex(histograms.shape[1:]):
            histograms[image, row, column, chosen] = sums[row + 1, chosen, column]


@part
def _orient(image: np.ndarray, y: int, scale: float, lengths: np.ndarray, bins: np.ndarray) -> None:
    """One row's central differences: their lengths, and the nearest of 18 bins. The ends are not written."""
    above, row, below = image[y - 1], image[y], image[y + 1]
    for x in range(len(bins) - 2):
        across = np.float32(row[x + 2]) - np.float32(row[x])
        down = np.float32(below[x + 1]) - np.float32(above[x + 1])
        steep = _ZERO  # counted in floats, since Numba's integers are twice as wide
        for slope in _SLOPES:
            steep += _ONE if abs(down) > abs(across) * slope else _ZERO
        # A vertical gradient is midway between two bins, and VLFeat gives it to the first.
        first_half = steep if across >= 0 else _NINE - steep
        second_half = _NINE + steep if across <= 0 else (_NINE + _NINE - steep if steep else _ZERO)
        bins[x + 1] = np.int32(first_half if down >= 0 else second_half)
        lengths[x + 1] = np.sqrt(across * across + down * down) * scale


@part
def _measure(sums: np.ndarray, energy: np.ndarray) -> None:
    """Each cell's squared length without direction, in a margin that repeats the outer cells."""
    rows, columns = energy.shape[0] - 2, energy.shape[1] - 2
    for row in range(rows + 2):
        cells, own = sums[min(max(row, 1), rows)], energy[row, 1:]
        for x in range(columns):
            own[x] = 0
        for angle in range(9):
            for x in range(columns):
                both = cells[angle, x] + cells[angle + 9, x]
                own[x] += both * both
        energy[row, 0], energy[row, -1] = energy[row, 1], energy[row, -2]


@part
def _normalise(directed: np.ndarray, energy: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
    """One row of cells, each divided by the lengths of its four blocks of 2x2 cells, and clipped."""
    columns = out.shape[1]
    for corner in range(4):
        upper, lower = energy[corner // 2, corner % 2 :], energy[corner // 2 + 1, corner % 2 :]
        for x in range(columns):
            factors[corner, x] = _ONE / np.sqrt(upper[x] + upper[x + 1] + lower[x] + lower[x + 1] + _EPSILON)
            out[27 + corner, x] = 0
    for angle in range(27):
        for x in range(columns):
            out[angle, x] = 0
    for corner in range(4):
        for angle in range(9):
            for x in range(columns):
                forth, back = (
                    directed[angle, x] * factors[corner, x],
                    directed[angle + 9, x] * factors[corner, x],
                )
                both = min(forth + back, _CLIP)
                out[angle, x] += min(forth, _CLIP) * _HALF
                out[angle + 9, x] += min(back, _CLIP) * _HALF
                out[angle + 18, x] += both * _HALF
                out[27 + corner, x] += both * _TEXTURE


@compiled
def _hog(
    images: np.ndarray,
    scale: float,
    ballot: Ballot,
    sums: np.ndarray,
    lengths: np.ndarray,
    bins: np.ndarray,
    energy: np.ndarray,
    factors: np.ndarray,
    features: np.ndarray,
) -> None:
    """The arrays from `sums` to `factors` are scratch space: allocating them here would slow compilation."""
    for index in range(len(images)):
        sums[:] = 0
        for y in range(1, images.shape[1] - 1):
            _orient(images[index], y, scale, lengths, bins)
            vote(y, images.shape[1] - 2, bins, lengths, ballot, sums)
        _measure(sums, energy)
        for row in range(features.shape[1]):
            _normalise(sums[row + 1], energy[row:], factors, features[index, row])
