"""The similarity transform that puts a face upright, at one place and size."""

import dataclasses
import math

import numpy as np

from facejax.detector.faces import LEFT_EYE, LEFT_LIP_CORNER, NOSE, RIGHT_EYE
from facejax.detector.views import View

GEOMETRY_SIZE = 5  # values of `measure_geometry`
FACE_HEIGHT = 2.7  # from forehead to chin, in distances between the eyes
MOST_TILT = math.radians(25)  # of a face in a photo that stays whole
# The limits of `slide_into_photo`: fractions of the view's side, and the roll that it leaves uncorrected.
_MIN_SLIDE_SCALE, _MAX_SLIDE_SHIFT, _SLIDE_ROLL = 0.7, 0.2, math.radians(5)


def _pose(points: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The point between the eyes, the face's height, and its clockwise tilt."""
    eyes = points[:NOSE].mean(axis=0)
    across, down = points[RIGHT_EYE] - points[LEFT_EYE], points[LEFT_LIP_CORNER:].mean(axis=0) - eyes
    # A turn shortens the line between the eyes, and a nod the line to the mouth; the other one then counts.
    height = FACE_HEIGHT * max(math.hypot(*across), math.hypot(*down), 1)
    return eyes, height, math.atan2(across[1] - down[0], across[0] + down[1])


def frame(points: np.ndarray, size: int, eye_height: float, margin: float, tilt: float | None = None) -> View:
    """The square around five points, rotated by `tilt` radians or else by the face's own roll.

    `Preparation` says what the other settings mean.
    """
    eyes, height, roll = _pose(points)
    side = height * (1 + 2 * margin)
    drop = (0.5 - eye_height) * side
    x, y = eyes[0] - drop * math.sin(roll), eyes[1] + drop * math.cos(roll)
    return View(x, y, side, size, roll if tilt is None else tilt)


def slide_into_photo(view: View, height: float, width: float) -> View:
    """Shrinks, shifts and levels a view that passes the photo's edge, so that it holds more of the photo.

    A close crop has no pixel to spare: a strictly aligned view trades hair and ears for padding.
    """
    side = max(min(view.side, height, width), _MIN_SLIDE_SCALE * view.side)
    centre, size = np.array([view.x, view.y]), np.array([width, height])
    reach = np.minimum(side, size) / 2
    shift = (centre.clip(reach, size - reach) - centre).clip(
        -_MAX_SLIDE_SHIFT * side, _MAX_SLIDE_SHIFT * side
    )
    if side == view.side and not shift.any():
        return view
    roll = min(max(math.remainder(view.tilt, math.pi / 2), -_SLIDE_ROLL), _SLIDE_ROLL)
    x, y = (centre + shift).tolist()
    return dataclasses.replace(view, x=x, y=y, side=float(side), tilt=view.tilt - roll)


def measure_geometry(
    points: np.ndarray, height: float, width: float, quarter_turns: int = 0
) -> tuple[float, ...]:
    """Returns the eyes' x and y and the face's size, as fractions of the photo, its roll in radians,
    and the photo's aspect ratio.
    """
    (x, y), face_height, roll = _pose(points)
    roll = math.remainder(roll - quarter_turns * math.pi / 2, math.tau)
    return (
        float(x / width),
        float(y / height),
        float(face_height / max(height, width)),
        roll,
        float(width / height),
    )


def compute_padding(geometry: np.ndarray, eye_height: float, margin: float, crop: float = 1) -> np.ndarray:
    """Returns the fraction of each view's central `crop` that is beyond the photo, ignoring roll.

    `geometry` has a row of `measure_geometry` for each photo.
    """
    x, y, size, _, aspect_ratio = geometry.T
    photo_size = np.stack([aspect_ratio, np.ones_like(x)]) / np.maximum(aspect_ratio, 1)
    side = size * (1 + 2 * margin)
    centre = np.stack([x, y]) * photo_size + np.outer([0, 0.5 - eye_height], side)
    lengths = np.minimum(centre + crop * side / 2, photo_size) - np.maximum(centre - crop * side / 2, 0)
    return 1 - (lengths.clip(0) / (crop * side)).prod(axis=0)


def is_the_photo(view: View, height: float, width: float) -> bool:
    """Whether the whole photo shows the face about as `view` would. A profile's view is well off-centre."""
    longer = max(height, width)
    return (
        abs(view.tilt) < MOST_TILT
        and 2 / 3 * longer < view.side < 3 / 2 * longer
        and abs(view.x - width / 2) < 0.3 * longer
        and abs(view.y - height / 2) < 0.2 * longer
    )


def room(points: np.ndarray, height: int, width: int) -> float:
    """The margin at which the frame is as large as the photo."""
    return (max(height, width) / _pose(points)[1] - 1) / 2


def points_from_eyes(eyes: np.ndarray) -> np.ndarray:
    """The five points of a frontal face with these two eyes, the viewer's left one first."""
    across = eyes[RIGHT_EYE] - eyes[LEFT_EYE]
    down = np.array([-across[1], across[0]])
    return np.stack([*eyes, eyes.mean(axis=0) + down / 2, *(eyes + 1.05 * down)])
