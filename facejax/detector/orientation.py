"""A small classifier of a face's orientation. YuNet also fires on rotated faces, with upright keypoints."""

from typing import Any

import cv2
import numpy as np

from facejax.detector.backend import run_convnet
from facejax.detector.faces import Faces
from facejax.detector.views import View

INPUT_SIZE = 32
CONVOLUTIONS = ((16, 2), (32, 2), (48, 1), (64, 2))  # widths and strides; two dense layers follow
HIDDEN_WIDTH = 64
BACKGROUND = 4  # the last class; classes 0 to 3 count the face's clockwise quarter turns
CLASS_COUNT = 5


def standardize_crops(pixels: Any) -> Any:
    """Grayscale floats [crops, size, size] to [crops, size, size, 1] with zero mean and unit variance."""
    pixels = pixels - pixels.mean(axis=(1, 2), keepdims=True)
    return (pixels / ((pixels * pixels).mean(axis=(1, 2), keepdims=True) + 4) ** 0.5)[..., None]


def compute_logits(crops: np.ndarray) -> np.ndarray:
    """Grayscale uint8 [crops, INPUT_SIZE, INPUT_SIZE] to [crops, CLASS_COUNT]."""
    inputs = standardize_crops(crops.astype(np.float32))
    return run_convnet("orientation", CONVOLUTIONS, inputs)[:, :CLASS_COUNT]


def classify_orientations(image: np.ndarray, faces: Faces) -> np.ndarray:
    """[faces, CLASS_COUNT] probabilities for the boxes of `faces` in the RGB uint8 `image`."""
    logits = np.zeros((len(faces), CLASS_COUNT))
    for index, ((x, y), size) in enumerate(zip(faces.centres.tolist(), faces.sizes.tolist(), strict=True)):
        crop = cv2.cvtColor(View(x, y, size, INPUT_SIZE).cut(image), cv2.COLOR_RGB2GRAY)
        logits[index] = compute_logits(crop[None])
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)
