"""A clip's landmarks as distances over time, and the onset, apex and offset of its smile."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from facejax.detector import landmarks as points
from facejax.errors import FacejaxError
from facejax.faces.preparation import Preparation
from facejax.faces.tracking import Clip

REGIONS = ("mouth corners", "mouth opening", "cheeks", "eyelids")

_SMOOTHING = 0.025  # seconds: the deviation of a Gaussian


class Phases(NamedTuple):
    """The first and last frame of each. A phase that the clip lacks ends where it starts."""

    onset: tuple[int, int]
    apex: tuple[int, int]
    offset: tuple[int, int]


def check_landmarks(preparation: Preparation) -> None:
    if not preparation.landmarks:
        raise FacejaxError("This method reads the landmarks of each frame. Set input.landmarks to True.")


def _eyes(clip: Clip) -> np.ndarray:
    """[left and right, frames], as complex numbers."""
    corners = clip.landmarks[:, [points.OUTER_EYE_CORNERS, points.INNER_EYE_CORNERS]].astype(np.float64)
    return (corners.mean(axis=1) @ [1, 1j]).T


def head_path(clip: Clip) -> np.ndarray:
    """[frames, 4]: what `upright_shapes` removes. The eyes' place, size and tilt, beside the clip's mean."""
    left, right = _eyes(clip)
    across = np.where(np.abs(right - left) > 1e-3, right - left, 1)
    place = (left + right) / 2 / np.median(np.abs(across))
    path = np.stack([place.real, place.imag, np.log(np.abs(across)), np.unwrap(np.angle(across))], axis=1)
    return path - path.mean(axis=0)


def upright_shapes(clip: Clip) -> np.ndarray:
    """[frames, points, 2], with the eyes level, one unit apart and centred on the origin; 0 with no face."""
    marks, (left, right) = clip.landmarks.astype(np.float64) @ [1, 1j], _eyes(clip)
    seen = np.flatnonzero(np.abs(right - left) > 1e-3)
    if not len(seen):
        return np.zeros(clip.landmarks.shape)
    shapes = (marks[seen] - (left + right)[seen, None] / 2) / (right - left)[seen, None]
    shapes = at_positions(shapes, np.interp(np.arange(len(marks)), seen, np.arange(len(seen))))
    return np.stack([shapes.real, shapes.imag], axis=-1)


def at_positions(rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Linear interpolation between the rows of a matrix."""
    before = positions.astype(int)
    after = np.minimum(before + 1, len(rows) - 1)
    return rows[before] + (positions - before)[:, None] * (rows[after] - rows[before])


def signals(clip: Clip) -> np.ndarray:
    """[frames, REGIONS, the viewer's left and right], smoothed, in distances between the eyes."""
    shapes = upright_shapes(clip)
    upper, lower = shapes[:, points.UPPER_LIP], shapes[:, points.LOWER_LIP]
    middle = (upper + lower).mean(axis=1, keepdims=True) / 2
    gaps = np.linalg.norm(upper - lower, axis=-1)
    lids = shapes[:, points.UPPER_EYELIDS] - shapes[:, points.LOWER_EYELIDS]
    regions = [
        np.linalg.norm(shapes[:, points.LIP_CORNERS] - middle, axis=-1),
        np.stack([half.mean(axis=1) for half in (gaps[:, 2:5], gaps[:, 4:7])], axis=1),
        -shapes[:, points.CHEEKS, 1].mean(axis=-1),
        np.linalg.norm(lids, axis=-1).mean(axis=-1),
    ]
    return gaussian_filter1d(np.stack(regions, axis=1), _SMOOTHING * clip.rate, axis=0, mode="nearest")


def lip_signal(regions: np.ndarray) -> np.ndarray:
    return regions[:, 0].mean(axis=1)


def find_phases(lips: np.ndarray) -> Phases:
    """The greatest rise before the lip signal's peak, the greatest fall after it, and the apex between."""
    peak, last = int(lips.argmax()), len(lips) - 1
    onset = _rise(lips[: peak + 1])
    end, fading = (last - frame for frame in _rise(lips[peak:][::-1]))
    return Phases(onset, (onset[1], fading), (fading, end))


def _rise(signal: np.ndarray) -> tuple[int, int]:
    """The stretch that gains most over a slow climb, so that neither a wobble ends it nor a drift extends it.

    The climb is a share of the stretch's own speed, so the two are found in turn. `signal` ends at its peak.
    """
    start, stop = int(signal.argmin()), len(signal) - 1
    if signal[stop] - signal[start] < 1e-9:
        return 0, 0
    for _ in range(4):
        speed = (signal[stop] - signal[start]) / (stop - start)
        ahead = signal - 0.4 * speed * np.arange(len(signal))
        stop = int((ahead - np.minimum.accumulate(ahead)).argmax())
        start = int(ahead[:stop].argmin())
    return start, stop


def spread_frames(clip: Clip, count: int) -> np.ndarray:
    """`count` frames from first to last, among those with a face if there are any. Frames may repeat."""
    usable = np.flatnonzero(clip.found if clip.found.any() else ~clip.found)
    return usable[np.linspace(0, len(usable) - 1, count).round().astype(int)]


def apex_frame(clip: Clip) -> int:
    """The frame nearest the middle of the apex, among those with a face if the apex has any."""
    first, last = find_phases(lip_signal(signals(clip))).apex
    return min(range(first, last + 1), key=lambda at: (not clip.found[at], abs(2 * at - first - last)))
