"""Dense landmarks: the 468 points of MediaPipe's face mesh, in its order, and then the two pupils."""

import math
from collections.abc import Sequence

import numpy as np

from facejax.detector.faces import Faces
from facejax.detector.views import View
from facejax.media.files import map_in_threads

MESH_SIZE, MESH_POINTS = 192, 468
EYE_SIZE, EYE_POINTS, IRIS_POINTS = 64, 71, 5
POINTS = MESH_POINTS + 2

# Pairs are (left, right) as the viewer sees them. Lips run from left to right, and lids towards the nose.
PUPILS = [468, 469]
OUTER_EYE_CORNERS = [33, 263]
INNER_EYE_CORNERS = [133, 362]
UPPER_EYELIDS = [[246, 161, 160, 159, 158, 157, 173], [466, 388, 387, 386, 385, 384, 398]]
LOWER_EYELIDS = [[7, 163, 144, 145, 153, 154, 155], [249, 390, 373, 374, 380, 381, 382]]
CHEEKS = [[117, 118, 101, 50, 205], [346, 347, 330, 280, 425]]
NOSE_TIP = 1
BROWS = [[70, 63, 105, 66, 107], [300, 293, 334, 296, 336]]
CHIN = 152
LIP_CORNERS = [61, 291]
UPPER_LIP = [185, 40, 39, 37, 0, 267, 269, 270, 409]
LOWER_LIP = [146, 91, 181, 84, 17, 314, 405, 321, 375]

# What each network was trained to see, as multiples of the face's size and of the eye's width.
_FACE_VIEW, _EYE_VIEW = 1.5, 2.3


def dense_landmarks(image: np.ndarray, faces: Faces) -> np.ndarray:
    """[faces, POINTS, 2], in pixels of the photo."""
    return np.reshape([_mark(image, faces[[row]]) for row in range(len(faces))], (-1, POINTS, 2))


def clip_landmarks(frames: Sequence[np.ndarray] | np.ndarray, faces: Faces) -> np.ndarray:
    """[frames, POINTS, 2], given one face for each frame. The frames are shared among the cores."""
    pairs = zip(frames, range(len(faces)), strict=True)
    marked = map_in_threads(lambda pair: _mark(pair[0], faces[[pair[1]]]), pairs)
    return np.reshape(list(marked), (-1, POINTS, 2))


def _mark(image: np.ndarray, face: Faces) -> np.ndarray:
    from facejax.detector import jitted, mesh  # here, as finding faces does without JAX

    (x, y), size, tilt = face.centres[0], face.sizes[0], face.tilts[0]
    view = View(x, y, _FACE_VIEW * size, MESH_SIZE, tilt)
    points = np.zeros((POINTS, 2))
    points[:MESH_POINTS] = view.to_photo(jitted.run(mesh.Mesh, view.cut(image)[None], 1)[0])
    # The mesh has no pupils and hardly follows a blink, so each eye gets a look of its own.
    views = [_eye_view(points, side) for side in range(2)]
    eyes = jitted.run(mesh.Eye, np.stack([view.cut(image) for view in views]), 2)
    for side, (view, eye) in enumerate(zip(views, eyes, strict=True)):
        outline = [
            OUTER_EYE_CORNERS[side],
            *LOWER_EYELIDS[side],
            INNER_EYE_CORNERS[side],
            *UPPER_EYELIDS[side],
        ]
        points[outline] = view.to_photo(eye[: len(outline)])
        points[PUPILS[side]] = view.to_photo(eye[EYE_POINTS])
    return points


def _eye_view(points: np.ndarray, side: int) -> View:
    corners = points[[OUTER_EYE_CORNERS[side], INNER_EYE_CORNERS[side]]]
    across, down = corners[1 - side] - corners[side]
    x, y = corners.mean(axis=0)
    return View(x, y, _EYE_VIEW * math.hypot(across, down), EYE_SIZE, math.atan2(down, across), bool(side))
