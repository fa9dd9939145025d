"""Trains the five-point network on FairFace's training photos, as labelled by the dense landmarks."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from safetensors.numpy import save_file

from facejax.detector import landmarks, pointer
from facejax.detector.faces import MIRRORED_POINTS, Faces
from facejax.detector.making.trainer import train_network
from facejax.detector.modules import Pointer
from facejax.detector.search import search
from facejax.detector.shipped import weights_file
from facejax.detector.views import View
from facejax.media.files import find_images
from facejax.media.images import read_image

_FIVE = [*landmarks.PUPILS, landmarks.NOSE_TIP, *landmarks.LIP_CORNERS]
_AGREEMENT = 0.035  # of the face's size, between the mesh on a photo and on its mirror image
_STEPS, _BATCH_SIZE, _HELD_OUT = 4000, 64, 300
_LEVELS = np.linspace(0, 1, 256)

Labelled = tuple[np.ndarray, Faces]  # a grey photo and its one face


def label(path: Path) -> Labelled | None:
    """Where the mesh contradicts itself in a mirror, as on full profiles, YuNet's rough points stand in."""
    image = read_image(path)
    width, rough, fine = image.shape[1], [], []
    for mirrored in (True, False):
        seen = cv2.flip(image, 1) if mirrored else image
        face = search(seen, 0.7)[:1]
        if not face or face.sizes[0] < width / 2:
            return None
        both = np.stack([face.points[0], landmarks.dense_landmarks(seen, face)[0, _FIVE]])
        both = both[:, MIRRORED_POINTS] * (-1, 1) + (width, 0) if mirrored else both
        rough.append(both[0])
        fine.append(both[1])
    agreed = np.linalg.norm(fine[0] - fine[1], axis=1).mean() < _AGREEMENT * face.sizes[0]
    points = np.mean(fine if agreed else rough, axis=0)
    halved = cv2.resize(
        cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA
    )
    return halved, Faces(face.boxes / 2, face.scores, points[None] / 2)


def _example(labelled: Labelled, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Framed as badly as the detector may frame it, and at times blurred, covered or badly exposed."""
    photo, face = labelled
    side, doubt = pointer.VIEW * face.sizes[0], generator.uniform(0.2, 1.3)
    across, down, zoom, turn, exposure = generator.normal(size=5)
    x, y = face.points[0].mean(axis=0) + 0.06 * doubt * side * np.array([across, down])
    mirrored = generator.random() < 0.5
    view = View(x, y, side * np.exp(0.12 * zoom), pointer.SIZE, face.tilts[0] + 0.22 * doubt * turn, mirrored)
    crop = view.cut(photo, int(generator.choice([0, int(generator.integers(256))])))
    points = view.from_photo(face.points[0, MIRRORED_POINTS] if mirrored else face.points[0])
    shade = (int(generator.integers(256)),)
    if generator.random() < 0.06:  # sunglasses
        radii = generator.integers([9, 6], [14, 11]).tolist()
        for eye in points[:2] + generator.normal(0, 1, 2):
            cv2.ellipse(
                crop, eye.round().astype(int).tolist(), radii, 0, 0, 360, (shade[0] // 5,), cv2.FILLED
            )
    elif generator.random() < 0.2:
        cv2.rectangle(crop, generator.integers([-8, -8, 6, 6], [60, 60, 24, 24]).tolist(), shade, cv2.FILLED)
    if generator.random() < 0.35:
        crop = cv2.GaussianBlur(crop, (0, 0), generator.uniform(0.5, 2))
    return cv2.LUT(crop, (255 * _LEVELS ** np.exp(0.3 * exposure)).astype(np.uint8)), points


def _batch(photos: Sequence[Labelled], count: int, seed: int) -> list[np.ndarray]:
    generator = np.random.default_rng(seed)
    examples = [_example(photos[row], generator) for row in generator.integers(len(photos), size=count)]
    return [np.stack(part) for part in zip(*examples, strict=True)]


def _compute_error(predicted: jax.Array, points: jax.Array) -> jax.Array:
    """The mean distance in pixels."""
    return jnp.sqrt(((predicted - points) ** 2).sum(axis=-1) + 0.01).mean()


def train(photos: Sequence[Labelled], steps: int = _STEPS) -> dict[str, np.ndarray]:
    return train_network(
        Pointer(),
        _compute_error,
        lambda step: _batch(photos[_HELD_OUT:], _BATCH_SIZE, step),
        _batch(photos[:_HELD_OUT], 1024, seed=0),
        steps,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="FairFace's train folder")
    cv2.setNumThreads(1)  # the crops are too small to share out
    labelled = list(filter(None, map(label, find_images(parser.parse_args().folder))))
    save_file(train(labelled), weights_file("pointer"))
