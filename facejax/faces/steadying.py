"""Landmarks that move as the picture does.

The mesh sees each frame alone, and its error wanders by as much as a slow smile moves in several frames.
Optical flow is exact from one frame to the next, but drifts. So flow gives the steps, and the mesh the place.
"""

import itertools
from collections.abc import Iterable

import cv2
import numpy as np
from scipy.linalg import solve_banded

from facejax.detector.landmarks import PUPILS

_MEMORY = 1.0  # seconds over which the mesh corrects the flow's drift
_WINDOW = 0.2  # in distances between the pupils


def steadied(
    landmarks: np.ndarray, frames: Iterable[np.ndarray], found: np.ndarray, rate: float, places: np.ndarray
) -> np.ndarray:
    """[frames, points, 2], with the flow measured at `places`. Where no face was `found`, it alone counts."""
    count = len(landmarks)
    eyes = np.median(np.linalg.norm(np.diff(landmarks[:, PUPILS], axis=1), axis=-1))
    window = max(5, round(_WINDOW * eyes) | 1)
    greys = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames)
    # Least squares for the correction, whose steps should be what the flow adds to the mesh's own.
    pulls = np.zeros(landmarks.shape)
    for index, (before, after) in enumerate(itertools.pairwise(greys)):
        start, end = places[index : index + 2]
        forth, back = _flow(before, after, start, window), _flow(after, before, end, window)
        agree = np.linalg.norm(forth + back, axis=1, keepdims=True) < window / 4
        surplus = np.where(agree, (forth - back) / 2 - (landmarks[index + 1] - landmarks[index]), 0)
        pulls[index] -= surplus
        pulls[index + 1] += surplus
    bands = np.full((3, count), -1.0)
    bands[1] = np.bincount(np.r_[: count - 1, 1:count], minlength=count) + found / (_MEMORY * rate) ** 2
    return landmarks + solve_banded((1, 1), bands, pulls.reshape(count, -1)).reshape(landmarks.shape).astype(
        np.float32
    )


def _flow(source: np.ndarray, target: np.ndarray, points: np.ndarray, window: int) -> np.ndarray:
    """Each point's step, or NaN where it is lost."""
    moved, kept, _ = cv2.calcOpticalFlowPyrLK(
        source, target, points, points.copy(), winSize=(window, window), maxLevel=1
    )
    return np.where(kept, moved - points, np.nan)
