"""Our own small network that places the five points. YuNet's are off by a tenth of the eyes' distance."""

from typing import Any

import cv2
import numpy as np

from facejax.detector.backend import run_convnet
from facejax.detector.faces import MIRRORED_POINTS, Faces
from facejax.detector.views import View

SIZE = 64
VIEW = 0.9  # the side of the view, which is centred on the points, as a multiple of the face's size
CONVOLUTIONS = ((32, 1), (48, 2), (48, 1), (96, 2))  # widths and strides; two dense layers follow
_PATCH, _CELLS = 4, 16
_ASKEW, _ASIDE = 0.1, 0.05  # radians, and a share of the face: a view that was further off is taken again
_FACES_AT_ONCE = 8


def patches(pixels: Any) -> Any:
    """The network's input, from grey floats."""
    pixels = pixels - pixels.mean(axis=(1, 2), keepdims=True)
    pixels = pixels / ((pixels * pixels).mean(axis=(1, 2), keepdims=True) + 4) ** 0.5
    return (
        pixels.reshape(-1, _CELLS, _PATCH, _CELLS, _PATCH)
        .swapaxes(2, 3)
        .reshape(-1, _CELLS, _CELLS, _PATCH**2)
    )


def points(outputs: Any) -> Any:
    return SIZE / 2 + SIZE / 8 * outputs.reshape(-1, 5, 2)


def run(images: np.ndarray) -> np.ndarray:
    """Roughly upright faces, grey uint8 of SIZE, to [faces, 5, 2] in pixels."""
    return points(run_convnet("pointer", CONVOLUTIONS, patches(images.astype(np.float32)))[:, :10])


def refined(image: np.ndarray, faces: Faces) -> np.ndarray:
    """[faces, 5, 2], from rough points."""
    first = Faces(faces.boxes, faces.scores, _marked(image, faces))
    shifts = np.abs((first.points - faces.points).mean(axis=1)).max(axis=1)
    if (again := (np.abs(first.tilts - faces.tilts) > _ASKEW) | (shifts > _ASIDE * faces.sizes)).any():
        first.points[again] = _marked(image, first[again])
    return first.points


def _marked(image: np.ndarray, faces: Faces) -> np.ndarray:
    """The mean of the answers for a view that the present points frame, and for its mirror image."""
    frames = zip(faces.points.mean(axis=1).tolist(), faces.sizes.tolist(), faces.tilts.tolist(), strict=True)
    views = [View(x, y, VIEW * size, SIZE, tilt) for (x, y), size, tilt in frames]
    found: list[np.ndarray] = []
    for own in (views[at : at + _FACES_AT_ONCE] for at in range(0, len(views), _FACES_AT_ONCE)):
        grey = np.array([cv2.cvtColor(view.cut(image), cv2.COLOR_RGB2GRAY) for view in own])
        plain, mirrored = run(np.concatenate([grey, grey[:, :, ::-1]])).reshape(2, -1, 5, 2)
        means = (plain + mirrored[:, MIRRORED_POINTS] * (-1, 1) + (SIZE, 0)) / 2
        found += map(View.to_photo, own, means, strict=True)
    return np.array(found)
