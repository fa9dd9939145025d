"""An activation map drawn over its photo. `predict` imports this, so it stays light."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from facejax.data.schema import Schema

_SIDE = 224
_WARM = np.array([255, 70, 0])


def overlay(image: np.ndarray, activation: np.ndarray) -> np.ndarray:
    """The photo in grey, and in orange where the map is above its median, strongest at its peak."""
    size = [round(side * _SIDE / max(image.shape[:2])) for side in image.shape[1::-1]]
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_CUBIC)
    heat = cv2.resize(activation.astype(np.float32), size, interpolation=cv2.INTER_CUBIC)
    heat = np.maximum(heat - np.median(heat), 0)
    strength = (0.7 * heat / (heat.max() or 1))[..., None]
    return np.rint((1 - strength) * grey[..., None] + strength * _WARM).astype(np.uint8)


def encode_maps(
    row_number: int, path: str | None, schema: Schema, image: np.ndarray, maps: np.ndarray
) -> Iterator[tuple[str, bytes]]:
    """The name, ROW_PHOTO_NUMBER_ATTRIBUTE.jpg, and the content of each attribute's file.

    The numbers keep apart names that are equal once sanitized.
    """
    for number, (attribute, activation) in enumerate(zip(schema, maps, strict=True), start=1):
        photo, name = (
            re.sub(r"[^\w-]+", "-", text)[:24] for text in (Path(path or "array").stem, attribute.name)
        )
        encoded = io.BytesIO()
        Image.fromarray(overlay(image, activation)).save(encoded, "JPEG", quality=90)
        yield f"{row_number:04}_{photo}_{number}_{name}.jpg", encoded.getvalue()
