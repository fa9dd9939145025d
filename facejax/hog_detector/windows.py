"""The windows that the template learns from: faces, random background, and background mistaken for faces.

A patch is a window with its context, so that its features are the ones that a scan would see.
"""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from facejax.features.hog import hog
from facejax.hog_detector.scanning import CONTEXT, WINDOW, padded, scan
from facejax.media.files import map_in_threads

FEATURE_UNIT = 0.43 / 255  # no HOG value is above 9 * 0.2 / sqrt(18)
_ZOOM, _TILT, _BLUR, _NOISE = 1.07, 12, 0.9, 7  # the most: a factor, degrees, pixels and grey levels
_MOST_PER_SCENE = 300
_BATCH = 64


def patch_side(cell_size: int) -> int:
    return WINDOW + 2 * CONTEXT * cell_size


def placed(crop: np.ndarray, side: int, zoom: float, degrees: float, shift: Sequence[float]) -> np.ndarray:
    """The crop, zoomed and turned about the middle of a square; its mirror images fill the rest."""
    middle = (len(crop) - 1) / 2
    matrix = cv2.getRotationMatrix2D((middle, middle), degrees, zoom)
    matrix[:, 2] += np.add(shift, (side - len(crop)) / 2)
    return cv2.warpAffine(
        crop, matrix, (side, side), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT_101
    )


def face_patches(
    crops: np.ndarray, cell_size: int, copies: int, generator: np.random.Generator
) -> np.ndarray:
    """Each crop as it is, and `copies` more as a scan may meet it: shifted, tilted and degraded."""
    side = patch_side(cell_size)
    patches = [placed(crop, side, 1, 0, (0, 0)) for crop in crops]
    for _ in range(copies):
        for crop in crops:
            zoom, tilt, x, y = generator.uniform(-1, 1, 4)
            moved = placed(crop, side, _ZOOM**zoom, _TILT * tilt, (x * cell_size / 2, y * cell_size / 2))
            patches.append(degraded(moved, generator))
    return np.array(patches)


def degraded(image: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    blurred = cv2.GaussianBlur(image, (0, 0), generator.uniform(0.1, _BLUR))
    noise = generator.normal(0, generator.uniform(0, _NOISE), image.shape)
    return (blurred + noise).round().clip(0, 255).astype(np.uint8)


def cut(level: np.ndarray, corners: np.ndarray, cell_size: int) -> np.ndarray:
    """The patches of the windows at these corners, which may lie a little outside, as `scan` gives them."""
    side = patch_side(cell_size)
    patches = np.lib.stride_tricks.sliding_window_view(padded(level, side), (side, side))
    columns, rows = (corners + side - CONTEXT * cell_size).T
    return patches[rows, columns]


def random_patches(
    levels: Sequence[np.ndarray], count: int, cell_size: int, generator: np.random.Generator
) -> np.ndarray:
    """Every level gives about as many."""
    parts = []
    for level, share in zip(
        levels, generator.multinomial(count, [1 / len(levels)] * len(levels)), strict=True
    ):
        room = np.maximum(np.array(level.shape[::-1]) - WINDOW, 0)
        parts.append(cut(level, generator.integers(room + 1, size=(share, 2)), cell_size))
    return np.concatenate(parts)


def hardest_patches(
    levels: Iterable[np.ndarray], template: np.ndarray, cell_size: int, least: float
) -> tuple[np.ndarray, np.ndarray]:
    """The patches of one scene that respond most, with their responses."""
    found = []
    for level in levels:
        corners, responses = scan(level, template, cell_size, least)
        best = np.argsort(-responses, kind="stable")[:_MOST_PER_SCENE]
        found.append((cut(level, corners[best], cell_size), responses[best]))
    return strongest(found, _MOST_PER_SCENE)


def strongest(found: Iterable[tuple[np.ndarray, np.ndarray]], most: int) -> tuple[np.ndarray, np.ndarray]:
    patches, responses = (np.concatenate(parts) for parts in zip(*found, strict=True))
    best = np.argsort(-responses, kind="stable")[:most]
    return patches[best], responses[best]


def features(
    patches: np.ndarray, cell_size: int, whole_window: bool = False, stretch_contrast: bool = False
) -> np.ndarray:
    """[patches, cells, cells, 31].

    A crop has no true surroundings, and an SVM would learn that from its outer cells. So either those are
    left out, or, with `whole_window`, every window is described without its surroundings.
    """
    context = CONTEXT * cell_size
    inside = np.s_[:, context:-context, context:-context]
    if stretch_contrast:  # gradients do not see the shift to black, so only the gain is applied
        patches = patches / np.maximum(np.ptp(patches[inside], axis=(1, 2), keepdims=True), np.float32(1))
    if whole_window:
        return hog(patches[inside], cell_size)
    # Side by side as one image, whose long rows are quicker. Only cells that are left out touch a neighbour.
    rows = patches[:, cell_size:-cell_size, cell_size:-cell_size].swapaxes(0, 1)
    strip = hog(rows.reshape(1, len(rows), -1), cell_size)[0]
    return strip.reshape(len(strip), len(patches), -1, 31)[2:-2, :, 2:-2].swapaxes(0, 1)


def in_bytes(values: np.ndarray) -> np.ndarray:
    return (values / np.float32(FEATURE_UNIT) + np.float32(0.5)).astype(np.uint8, order="C")


def describe(
    patches: np.ndarray, cell_size: int, whole_window: bool = False, stretch_contrast: bool = False
) -> np.ndarray:
    """The features of many patches, in bytes of FEATURE_UNIT."""

    def quantised(start: int) -> np.ndarray:
        return in_bytes(features(patches[start : start + _BATCH], cell_size, whole_window, stretch_contrast))

    return np.concatenate(list(map_in_threads(quantised, range(0, len(patches), _BATCH))))
