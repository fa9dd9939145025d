"""From a photo of any orientation and exposure to its faces and their five keypoints."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from facejax.detector import pointer, search
from facejax.detector.faces import Faces, rotate_faces
from facejax.detector.orientation import classify_orientations
from facejax.detector.search import CONFIDENT_SCORE, DEFAULT_THRESHOLD

_UPRIGHT_SCORE = 0.92  # YuNet gives this to 1 rotated face in 3,000, so such a face is not classified
# Thresholds on the result of `compute_odds`, chosen on FairFace's training photos and scenes without faces.
_VERIFIED_ODDS = 4.0  # of the best face, for no other exposure or orientation to be tried
_MIN_PROPOSAL_ODDS = 1.2  # of a rotated candidate, for the rotated photo to be searched
_MIN_ROTATED_ODDS, _MIN_ODDS_RATIO = 2.3, 1.65  # of the rotated photo's faces, for the rotation to be kept
_CLASSIFIER_EXPONENT, _PROBABILITY_FLOOR = 0.3, 0.01  # low, as the classifier is unreliable on profiles
_MAX_CLASSIFIED_COUNT = 6  # of the highest-scoring faces of a photo
_HIGHLIGHT_PERCENTILE, _HIGHLIGHT_LEVEL = 95, 220  # exposure correction maps the first to the second
_MIN_GAIN, _MAX_GAIN = 1.5, 12.0
_MIN_REFINED_SIZE, _MIN_REFINED_SCORE = 24, 0.25  # below these, YuNet's keypoints cannot be improved

SearchFunction = Callable[[np.ndarray, float], Faces]  # takes an image and a threshold


class OrientedFaces(NamedTuple):
    faces: Faces  # best first, in the coordinates of the image as given
    quarter_turns: int  # `np.rot90(image, quarter_turns)` is upright


def detect_faces(image: np.ndarray, threshold: float = DEFAULT_THRESHOLD) -> Faces:
    """The faces of an RGB uint8 photo, best first."""
    return detect_oriented_faces(image, search.search, threshold).faces


def main_faces(image: np.ndarray) -> Faces:
    """The large faces, from a glance at a small copy; without a confident one, all that the search finds."""
    return detect_oriented_faces(image, search.search_large_faces).faces


def detect_oriented_faces(
    image: np.ndarray,
    search_function: SearchFunction,
    threshold: float = DEFAULT_THRESHOLD,
) -> OrientedFaces:
    """Runs `search_function` on `image`; without a verified face, also on a brightened and a rotated copy.

    The choice of exposure and orientation does not depend on `threshold`.
    """

    def search_faces(copy: np.ndarray) -> Faces:
        return search_function(copy, min(threshold, DEFAULT_THRESHOLD))

    faces, quarter_turns = search_faces(image), 0
    if _get_best_score(faces) < _UPRIGHT_SCORE and _compute_upright_odds(image, faces[:1]) < _VERIFIED_ODDS:
        image, faces, quarter_turns = _search_alternatives(image, faces, search_faces)
    faces = _refine_faces(image, faces[faces.scores >= threshold])
    return OrientedFaces(rotate_faces(faces, image.shape, -quarter_turns), quarter_turns)


def _search_alternatives(
    image: np.ndarray, faces: Faces, search_faces: Callable[[np.ndarray], Faces]
) -> tuple[np.ndarray, Faces, int]:
    """Returns the best of `image` and its brightened and rotated copies, with its faces and quarter turns."""
    brightened = _correct_exposure(image)
    if brightened is not image and _get_best_score(faces) < CONFIDENT_SCORE:
        brightened_faces = search_faces(brightened)
        if _get_best_score(brightened_faces) > max(_get_best_score(faces), DEFAULT_THRESHOLD):
            image, faces = brightened, brightened_faces
    proposal_odds, quarter_turns = max((_score_rotation(brightened, turns), turns) for turns in (1, 2, 3))
    if proposal_odds > _MIN_PROPOSAL_ODDS and proposal_odds > _compute_upright_odds(image, faces[:1]):
        rotated = _rotate_image(brightened, quarter_turns)
        rotated_faces = search_faces(rotated)
        min_odds = max(_MIN_ODDS_RATIO * _compute_upright_odds(image, faces), _MIN_ROTATED_ODDS)
        if _compute_upright_odds(rotated, rotated_faces) > min_odds:
            return rotated, rotated_faces, quarter_turns
    return image, faces, 0


def _get_best_score(faces: Faces) -> float:
    return float(faces.scores.max(initial=0))


def compute_odds(image: np.ndarray, faces: Faces, quarter_turns: int) -> np.ndarray:
    """The odds that each box is a face rotated clockwise by `quarter_turns`, as `faces.scores` assume."""
    probabilities = classify_orientations(image, faces)[:, quarter_turns]
    likelihoods = (probabilities + _PROBABILITY_FLOOR) ** _CLASSIFIER_EXPONENT
    return likelihoods * faces.scores / (1 - faces.scores)


def _compute_upright_odds(image: np.ndarray, faces: Faces) -> float:
    """Summed over the best of `faces`, so that one person's pose does not rotate a group photo."""
    return float(
        compute_odds(image, faces[faces.scores >= DEFAULT_THRESHOLD][:_MAX_CLASSIFIED_COUNT], 0).sum()
    )


def _correct_exposure(image: np.ndarray) -> np.ndarray:
    """A brightened copy of an underexposed `image`; any other is returned itself."""
    stride = 1 + max(image.shape[:2]) // 64
    highlight = float(np.percentile(image[::stride, ::stride].max(axis=2), _HIGHLIGHT_PERCENTILE))
    gain = min(_MAX_GAIN, _HIGHLIGHT_LEVEL / max(highlight, 1))
    return cv2.convertScaleAbs(image, alpha=gain) if gain >= _MIN_GAIN else image


def _rotate_image(image: np.ndarray, quarter_turns: int) -> np.ndarray:
    """A contiguous `np.rot90(image, quarter_turns)`, for `quarter_turns` from 1 to 3."""
    codes = cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE
    return cv2.rotate(image, codes[quarter_turns - 1])


def _score_rotation(image: np.ndarray, quarter_turns: int) -> float:
    """The highest odds of a face that is upright in `np.rot90(image, quarter_turns)`."""
    candidates = search.scan_rotated_copy(image, quarter_turns)[:_MAX_CLASSIFIED_COUNT]
    return float(compute_odds(image, candidates, quarter_turns).max(initial=0))


def _refine_faces(image: np.ndarray, faces: Faces) -> Faces:
    """Regresses the keypoints, and clips the boxes to `image`."""
    points, (height, width) = faces.points.copy(), image.shape[:2]
    if (is_refined := (faces.sizes >= _MIN_REFINED_SIZE) & (faces.scores >= _MIN_REFINED_SCORE)).any():
        points[is_refined] = pointer.refined(image, faces[is_refined])
    return Faces(faces.boxes.clip(0, (width, height, width, height)), faces.scores, points)
