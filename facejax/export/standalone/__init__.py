"""From a photo to the input of an exported model, with the preprocessing code of facejax."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from facejax.faces.preparation import Preparation, decode, prepare_faces
from facejax.media.images import UnreadableImage

__all__ = ["UnreadableImage", "prepare", "prepare_with_status"]

Photo = str | os.PathLike[str] | BinaryIO | bytes | np.ndarray


def prepare(file: Photo, settings: Mapping[str, Any]) -> np.ndarray:
    """Returns the model's input, [height, width, 3] uint8: the primary face, or else the whole photo.

    Args:
        file: A path, a binary file object, the bytes of a file, or an RGB array.
        settings: The `preprocessing` of the model's metadata.

    Raises:
        UnreadableImage: If `file` cannot be decoded.
    """
    return _prepare_primary_face(file, settings)[1]


def prepare_with_status(file: Photo, settings: Mapping[str, Any]) -> tuple[str, np.ndarray | None]:
    """Returns "ok" or "no_face" with the result of `prepare`, or "unreadable" with None."""
    try:
        return _prepare_primary_face(file, settings)
    except UnreadableImage:
        return "unreadable", None


def _prepare_primary_face(file: Photo, settings: Mapping[str, Any]) -> tuple[str, np.ndarray]:
    preparation = Preparation(
        **{field.name: settings[field.name] for field in dataclasses.fields(Preparation)}
    )
    if isinstance(file, str | os.PathLike):
        source: Path | bytes | np.ndarray = Path(file)
    else:
        source = file if isinstance(file, bytes | np.ndarray) else file.read()
    prepared = prepare_faces(source, preparation, most=1)
    status = "ok" if prepared.boxes is None or len(prepared.boxes) else "no_face"
    return status, decode(prepared.inputs[0])
