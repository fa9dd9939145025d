"""Train, evaluate and use face-attribute models."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

    from facejax.commands.detect import Detected
    from facejax.features.trajectories.table import Trajectories
    from facejax.predictor import Input, Predictor


def load(run: str | os.PathLike[str]) -> Predictor:
    """The model of a finished run: `facejax.load(run).predict(paths_or_rgb_arrays)`."""
    from facejax.predictor import Predictor  # here, so that importing facejax costs nothing

    return Predictor(run)


def detect(inputs: Input | Iterable[Input], **options: Any) -> list[Detected]:
    """The faces of each photo in files, folders or RGB arrays. `options` are those of `facejax detect`."""
    from facejax.commands import detect as detect_command

    return detect_command.detect(inputs, **options)


def trajectories(
    clip: str | os.PathLike[str] | Iterable[np.ndarray], *, threads: int | None = None, **settings: Any
) -> Trajectories:
    """The dense trajectories of a video file, or of uint8 frames. `settings` are the fields of `Settings`."""
    from facejax.features.trajectories.extraction import extract
    from facejax.features.trajectories.settings import Settings

    return extract(clip, Settings(**settings), threads)
