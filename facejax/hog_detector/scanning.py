"""Sliding a template over a grey photo at many scales."""

import dataclasses
import math
from collections.abc import Iterator

import cv2
import numpy as np

from facejax.errors import FacejaxError
from facejax.features.hog import hog
from facejax.features.voting import cell_counts, compiled
from facejax.kernels.vectors import WIDEST, load, multiply_add, store, zeros

WINDOW = 36  # a face's box, in pixels, at the scale where it is found
CONTEXT = 2  # cells on each side of a window that bear on its features
_BAND_PIXELS = 2**19  # features are held for about so many at a time, however large the photo
_TAPS, _LANES = 8, max(WIDEST // 4, 8)  # so many vectors of this width stay in the registers
_AROUND = np.ones((3, 3), np.uint8)


@dataclasses.dataclass(frozen=True)
class Pyramid:
    smallest_face: int
    scales_per_octave: int
    scales: tuple[float, ...]  # if there are any, they take the place of the other two

    def __post_init__(self) -> None:
        usable = all(isinstance(scale, int | float) and 0 < scale <= 3 for scale in self.scales)
        if not (usable and self.smallest_face >= WINDOW / 3 and 1 <= self.scales_per_octave <= 32):
            raise FacejaxError(
                f"Give a pyramid.smallest_face of {WINDOW // 3} or more, from 1 to 32 "
                "pyramid.scales_per_octave, and pyramid.scales above 0 and up to 3."
            )

    def levels(self, grey: np.ndarray) -> Iterator[np.ndarray]:
        """The photo at each scale that has room for most of a window, the largest first."""
        height, width = grey.shape
        octaves = math.log2(min(height, width) / self.smallest_face)
        steps = np.arange(math.floor(octaves * self.scales_per_octave) + 2) / self.scales_per_octave
        for scale in sorted(self.scales or WINDOW / self.smallest_face / 2**steps, reverse=True):
            size = (round(width * scale), round(height * scale))
            if min(size) < 0.8 * WINDOW:
                return
            # Bilinear sampling is quick, but skips pixels if it shrinks by more than half.
            while grey.shape[1] >= 2 * size[0]:
                grey = cv2.resize(grey, (grey.shape[1] // 2, grey.shape[0] // 2))
            yield cv2.resize(grey, size)


def as_grey(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def padded(level: np.ndarray, border: int) -> np.ndarray:
    return cv2.copyMakeBorder(level, border, border, border, border, cv2.BORDER_REPLICATE)


def scan(
    level: np.ndarray, template: np.ndarray, cell_size: int, least: float, peaks: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The top left corners (x, y) and the responses of the windows that respond with `least` or more.

    The template is [cells, cells, 31], in the middle of the window. It may reach past the edge by a cell.
    With `peaks`, a window is left out if one of the eight around it responds more.
    """
    cells = len(template)
    level = padded(level, cell_size)
    weights = np.zeros((cells * 31, cells + -cells % _TAPS), np.float32)
    weights[:, :cells] = template.swapaxes(1, 2).reshape(-1, cells)
    responses = np.zeros([max(count - cells + 1, 0) for count in cell_counts(level.shape, cell_size)], "f")
    step = max(_BAND_PIXELS // level.shape[1] // cell_size, 8 * cells)
    for top in range(0, len(responses), step):
        above = min(top, CONTEXT)
        band = level[(top - above) * cell_size : (top + step + cells + CONTEXT) * cell_size]
        features = hog(band[None], cell_size)[0, above:].swapaxes(1, 2)
        if features.shape[2] < _LANES:
            features = np.pad(features, ((0, 0), (0, 0), (0, _LANES - features.shape[2])))
        sums = np.empty((weights.shape[1], features.shape[2]), np.float32)
        _correlate(features, weights, sums, responses[top : top + step])
    floor = np.maximum(cv2.dilate(responses, _AROUND), least) if peaks and responses.size else least
    rows, columns = np.divmod(np.flatnonzero(responses >= floor), responses.shape[1])
    corners = (np.stack([columns, rows], axis=1) - 1) * cell_size - (WINDOW - cells * cell_size) // 2
    return corners, responses[rows, columns]


@compiled
def _correlate(features: np.ndarray, weights: np.ndarray, sums: np.ndarray, out: np.ndarray) -> None:
    """Each column of the template gets a row of `sums`, so that eight share each load of features."""
    values, columns = features.shape[1:]
    cells = len(weights) // values
    for y in range(len(out)):
        for tap in range(0, cells, _TAPS):
            own = weights[:, tap:]
            for start in range(0, columns, _LANES):
                x = min(start, columns - _LANES)
                a = b = c = d = e = f = g = h = zeros(features, _LANES)
                for line in range(len(weights)):
                    run, w = load(features, (y * values + line) * columns + x, _LANES), own[line]
                    a, b = multiply_add(a, w[0], run), multiply_add(b, w[1], run)
                    c, d = multiply_add(c, w[2], run), multiply_add(d, w[3], run)
                    e, f = multiply_add(e, w[4], run), multiply_add(f, w[5], run)
                    g, h = multiply_add(g, w[6], run), multiply_add(h, w[7], run)
                for offset, total in enumerate((a, b, c, d, e, f, g, h)):
                    store(sums, (tap + offset) * columns + x, total)
        for tap in range(cells):
            shifted = sums[tap, tap:]
            for x in range(out.shape[1]):
                out[y, x] += shifted[x]
