"""The faces of a photo, decoded no larger than finding them takes."""

import dataclasses
from pathlib import Path

import numpy as np

from facejax.detector.faces import Faces
from facejax.detector.pipeline import SearchFunction, compute_odds, detect_oriented_faces
from facejax.detector.search import search, search_large_faces
from facejax.faces.alignment import points_from_eyes
from facejax.faces.boxes import SUPPRESSION_OVERLAP, overlaps
from facejax.media.images import read_scaled

GLANCE_SIDE, _SEARCH_SIDE = 320, 1600
_PORTRAIT = 1 / 4  # beside one face of this share of the photo, those too small for a glance are bystanders
_RELIABLE_SCORE, _RELIABLE_ODDS = 0.85, 4.5  # a detection that reaches either has a weight of 1
_WEIGHT_EXPONENT = 4  # a detection that scores 0.76 has a weight of at most 0.25


@dataclasses.dataclass(frozen=True, eq=False)
class Found:
    """The primary face, then the rest by descending size, in pixels of the decoded photo at its full size."""

    image: np.ndarray
    scale: float  # of `image` to the full size
    boxes: np.ndarray
    points: np.ndarray
    quarter_turns: int = 0  # `np.rot90(image, quarter_turns)` is upright; boxes and points are not rotated


def find_faces(source: Path | bytes | np.ndarray, eyes: tuple[float, ...] = ()) -> Found:
    """`eyes` are a dataset's own x, y, x, y. They say which face is meant, and replace the detector's."""
    found, weight = _detect_at_size(source, GLANCE_SIDE, search_large_faces)
    min_size = _PORTRAIT * max(found.image.shape[:2]) / found.scale
    size = (found.boxes[:, 2:] - found.boxes[:, :2]).max(initial=0)
    if len(found.boxes) != 1 or size < min_size:
        found, _ = _detect_at_size(source, _SEARCH_SIDE, search)
    elif size * weight < min_size:  # a face too small for the low-resolution scan may outrank this one
        searched, _ = _detect_at_size(source, _SEARCH_SIDE, search)
        if (overlaps(searched.boxes[:1], found.boxes) < SUPPRESSION_OVERLAP).any():
            found = searched
    if not eyes:
        return found
    given, boxes = np.reshape(eyes, (2, 2)), found.boxes
    around = ((boxes[:, :2] <= given.mean(axis=0)) & (given.mean(axis=0) <= boxes[:, 2:])).all(axis=1)
    own = np.concatenate([given, found.points[around][0, 2:]]) if around.any() else points_from_eyes(given)
    box = np.concatenate([own.min(axis=0), own.max(axis=0)])
    return dataclasses.replace(found, boxes=box[None], points=own[None])


def compute_weights(image: np.ndarray, faces: Faces, quarter_turns: int) -> np.ndarray:
    """1 for a reliable detection, falling steeply to 0 for one that may be a false positive."""
    weights, is_doubtful = np.ones(len(faces)), faces.scores < _RELIABLE_SCORE
    if is_doubtful.any():
        odds = compute_odds(image, faces[is_doubtful], quarter_turns)
        weights[is_doubtful] = np.minimum(odds / _RELIABLE_ODDS, 1) ** _WEIGHT_EXPONENT
    return weights


def rank_faces(sizes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Indices of the primary face, which maximizes size times weight, then the rest by descending size."""
    is_primary = np.arange(len(sizes)) == (np.argmax(sizes * weights) if len(sizes) else 0)
    return np.lexsort((-sizes, ~is_primary))


def _detect_at_size(
    source: Path | bytes | np.ndarray, min_side: int, search_function: SearchFunction
) -> tuple[Found, float]:
    """Returns the faces of a copy of at least `min_side` pixels, and their highest weight."""
    image, scale = read_scaled(source, min_side)
    faces, quarter_turns = detect_oriented_faces(image, search_function)
    weights = compute_weights(image, faces, quarter_turns)
    faces = faces[rank_faces(faces.sizes, weights)]
    found = Found(image, scale, faces.boxes / scale, faces.points / scale, quarter_turns)
    return found, float(weights.max(initial=0))
