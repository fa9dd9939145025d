"""Trains the orientation classifier on FairFace's training photos, which are upright."""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import optax
from safetensors.numpy import save_file

from facejax.detector.faces import Faces
from facejax.detector.making.trainer import train_network
from facejax.detector.modules import OrientationClassifier
from facejax.detector.orientation import BACKGROUND, INPUT_SIZE
from facejax.detector.search import search
from facejax.detector.shipped import weights_file
from facejax.detector.views import View
from facejax.faces.scenes import clutter
from facejax.media.files import find_images
from facejax.media.images import read_image

_PHOTO_COUNT, _VALIDATION_COUNT = 5000, 200  # later photos are left for choosing thresholds
_STEP_COUNT, _BATCH_SIZE = 4000, 128
_PHOTO_SIZE, _PADDING = 56, 20
_SCENE_COUNT, _SCENE_SIZE = 200, 192
_BACKGROUND_FRACTION = 0.25
_LEVELS = np.linspace(0, 1, 256)

Example = tuple[np.ndarray, Faces]  # a reduced grayscale photo and its face


def load_example(path: Path) -> Example | None:
    """None if the photo has no large face."""
    image = read_image(path)
    face, scale = search(image, 0.5)[:1], _PHOTO_SIZE / len(image)
    if not face or face.sizes[0] < len(image) / 2:
        return None
    gray = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    reduced = cv2.resize(gray, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return reduced, Faces(face.boxes * scale, face.scores, face.points * scale)


def _sample_face(example: Example, generator: np.random.Generator) -> np.ndarray:
    """An upright crop with random padding, occlusion and box error."""
    photo, face = example
    size, shade = float(face.sizes[0]), int(generator.integers(256))
    border = (cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE)[generator.integers(2)]
    fill = shade * int(generator.integers(2))
    padded = cv2.copyMakeBorder(photo, _PADDING, _PADDING, _PADDING, _PADDING, border, value=fill)
    eyes, occlusion = face.points[0, :2] + _PADDING, generator.random()
    radii = size * generator.uniform((0.1, 0.05), (0.22, 0.13))
    if occlusion < 0.12:  # sunglasses
        for eye in eyes.round().astype(int).tolist():
            cv2.ellipse(padded, eye, radii.round().astype(int).tolist(), 0, 0, 360, (shade // 5,), cv2.FILLED)
    elif occlusion < 0.24:  # a visor
        corners = np.array([eyes.min(axis=0) - radii, eyes.max(axis=0) + radii]).round().astype(int).tolist()
        cv2.rectangle(padded, corners[0], corners[1], (shade // 5,), cv2.FILLED)
    elif occlusion < 0.4:
        rectangle = generator.integers([10, 10, 6, 6], [70, 70, 30, 30]).tolist()
        cv2.rectangle(padded, rectangle, (shade,), cv2.FILLED)
    x, y = face.centres[0] + _PADDING + generator.normal(0, 0.07 * size, 2)
    zoom, tilt = generator.normal(0, (0.15, 0.25))
    return View(x, y, size * math.exp(zoom), INPUT_SIZE, tilt, generator.random() < 0.5).cut(padded)


def _sample_background(photo: np.ndarray, scene: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """A crop of the generated `scene`, or a part of `photo` that is too small to contain its face."""
    source, min_side, max_side = (photo, 10, 24) if generator.random() < 0.5 else (scene, 16, 100)
    side = generator.uniform(min_side, max_side)
    x, y = generator.uniform(0.4 * side, len(source) - 0.4 * side, 2)
    return View(x, y, side, INPUT_SIZE, generator.uniform(0, math.tau)).cut(source)


def _degrade_crop(crop: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Applies random blur, gamma, gain and noise."""
    if generator.random() < 0.4:
        crop = cv2.GaussianBlur(crop, (0, 0), generator.uniform(0.4, 1.3))
    tone_curve = 255 * generator.uniform(0.15, 1) * _LEVELS ** math.exp(generator.normal(0, 0.4))
    noise = generator.normal(0, generator.uniform(0, 2.5), crop.shape)
    return (tone_curve[crop] + noise).clip(0, 255).astype(np.uint8)


def sample_batch(
    examples: Sequence[Example], scenes: Sequence[np.ndarray], batch_size: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns crops and their classes."""
    generator = np.random.default_rng(seed)
    labels = generator.integers(4, size=batch_size)
    labels[: round(_BACKGROUND_FRACTION * batch_size)] = BACKGROUND
    crops = []
    for label, index in zip(labels, generator.integers(len(examples), size=batch_size), strict=True):
        if label == BACKGROUND:
            crop = _sample_background(examples[index][0], scenes[index % len(scenes)], generator)
        else:
            crop = _sample_face(examples[index], generator)
        crops.append(np.rot90(_degrade_crop(crop, generator), -label))
    return np.stack(crops), labels


def train_classifier(photo_directory: Path) -> dict[str, np.ndarray]:
    """Returns the parameters by path."""
    paths = sorted(find_images(photo_directory), key=lambda path: int(path.stem))[:_PHOTO_COUNT]
    examples = list(filter(None, map(load_example, paths)))
    scenes = [cv2.cvtColor(clutter(seed, _SCENE_SIZE), cv2.COLOR_RGB2GRAY) for seed in range(_SCENE_COUNT)]
    return train_network(
        OrientationClassifier(),
        lambda logits, labels: optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean(),
        lambda step: sample_batch(examples[_VALIDATION_COUNT:], scenes, _BATCH_SIZE, step),
        sample_batch(examples[:_VALIDATION_COUNT], scenes, 2048, seed=0),
        _STEP_COUNT,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo_directory", type=Path, help="FairFace's train directory")
    cv2.setNumThreads(1)  # the crops are too small to parallelize
    save_file(train_classifier(parser.parse_args().photo_directory), weights_file("orientation"))
