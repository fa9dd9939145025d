"""The temporal model's trajectories: of a small, slow copy of a clip, and of its mirror image."""

import dataclasses

import cv2
import numpy as np

from facejax.data.examples import Examples
from facejax.faces.tracking import Clip
from facejax.features.trajectories import sampling
from facejax.features.trajectories.settings import DESCRIPTORS, Settings
from facejax.runtime.storage import fingerprint

_SIDE, _RATE = 112, 12.5
_SETTINGS = Settings(length=9, static_threshold=0.5, descriptors=DESCRIPTORS)


def both_ways(clip: Clip) -> Clip:
    """The clip and then its mirror image, with a faceless frame between them that no trajectory crosses."""
    step = max(1, round(clip.rate / _RATE))
    shape = np.array(clip.frames.shape[2:0:-1])
    size = np.rint(shape * min(1, _SIDE / shape.max())).astype(int).tolist()
    small = np.stack([cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in clip.frames])
    usable = clip.found if clip.found.any() else ~clip.found
    plain, between = slice(0, None, step), slice(step // 2, None, step)  # so that no frame is wasted
    frames = np.concatenate([small[plain], small[:1], small[between, :, ::-1]])
    found = np.concatenate([usable[plain], [False], usable[between]])
    return Clip(frames, np.zeros((len(frames), 0, 2), np.float32), found, clip.rate / step)


def describe(clip: Clip, most: int) -> dict[str, np.ndarray]:
    return sampling.sample(both_ways(clip), _SETTINGS, most)


def cached_descriptors(examples: Examples, most: int) -> sampling.Stored:
    """What `describe` gives for each clip."""
    mirrored = dataclasses.replace(
        examples,
        clips=lambda rows: [both_ways(clip) for clip in examples.clips(rows)],
        image_fingerprint=fingerprint(examples.image_fingerprint, "both ways", _SIDE, _RATE),
    )
    return sampling.cached_samples(mirrored, _SETTINGS, most)
