"""The one way from a video file to a model's input, for building, training and predicting alike."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from facejax.errors import UnreadableClip
from facejax.faces import preparation as stills
from facejax.faces.preparation import Preparation, Prepared
from facejax.media.clips import MOST_FRAMES, check_length, read_clip

_SHORTEST = 0.65  # seconds of the face without a break
_NOISE = 8  # grey levels by which compression changes a block of a still picture


@dataclasses.dataclass(frozen=True, eq=False)
class Clip:
    """A steady crop of one face. It has at least one frame, and no value is NaN."""

    frames: np.ndarray  # [T, height, width, 3] uint8; of a clip with no face, the whole frames
    # [T, points, 2] float32 in the crop's pixels, numbered as in detector/landmarks.py. They go by the flow
    # where no face was found, and 0 if none ever was. With `input.landmarks` off, there are no points.
    landmarks: np.ndarray
    found: np.ndarray  # [T] bool
    rate: float  # frames a second

    @property
    def status(self) -> str:
        """Either "ok", or why an answer about this clip is a guess."""
        if not self.found.any():
            return "no_face"
        gaps = np.flatnonzero(~np.pad(self.found, 1))
        if np.diff(gaps).max() - 1 < _SHORTEST * self.rate:
            return "too_short"
        blocks = [
            cv2.resize(frame, (16, 16), interpolation=cv2.INTER_AREA) for frame in self.frames[self.found]
        ]
        return "still" if np.ptp(blocks, axis=0).max() <= _NOISE else "ok"


def track(source: Path | bytes, preparation: Preparation) -> Clip:
    """The input that a model gets for a video file, or for its bytes. Raises `UnreadableClip`."""
    return decode_clip(**prepare_clip(source, preparation).clip, rate=preparation.rate)


def decode_clip(frames: Sequence[bytes], landmarks: np.ndarray, found: np.ndarray, rate: float) -> Clip:
    pixels = np.stack([stills.decode(frame) for frame in frames])
    return Clip(pixels, np.array(landmarks, np.float32).reshape(len(frames), -1, 2), found.astype(bool), rate)


def prepare_clip(source: Path | bytes, preparation: Preparation) -> Prepared:
    """Reads the clip twice, to find the face and then to cut it out, so no full frame is kept."""
    # Here, as the detector takes time to import, which reading a built dataset does without.
    from facejax.detector.landmarks import POINTS, dense_landmarks
    from facejax.faces.following import filled, follow, steady_views
    from facejax.faces.steadying import steadied

    rate, height, width = preparation.rate, preparation.height, preparation.width
    side, frames, marked = max(height, width), [], []
    with _as_file(source) as path:
        check_length(path, rate)
        track = follow(_frames(path, rate), rate, by_mesh=preparation.landmarks)
        has_face = bool(track.found.any())
        aligns = has_face and preparation.align != "never"
        views = steady_views(track, rate, side, preparation.eye_height, preparation.margin) if aligns else []
        for index, (pixels, found) in enumerate(zip(_frames(path, rate), track.found, strict=True)):
            pixels, shape = stills.degraded(pixels, preparation), np.array(pixels.shape[1::-1])
            if aligns:
                frames.append(stills.cut(pixels, views[index], shape.max(), preparation))
            else:
                frames.append(stills.padded(pixels, preparation))
            if found and preparation.landmarks:
                [points] = dense_landmarks(pixels, track.faces[[index]])
                if aligns:
                    marked.append(
                        views[index].from_photo(points) - ((side - width) // 2, (side - height) // 2)
                    )
                else:
                    scale = min((width, height) / shape)
                    marked.append(points * scale + ((width, height) - (shape * scale).round()) // 2)
    with_face = np.flatnonzero(track.found)
    landmarks = np.zeros((len(frames), POINTS * preparation.landmarks, 2), np.float32)
    if marked:
        landmarks[:] = filled(np.array(marked), with_face, len(frames))
        places = landmarks
        for _ in range(2):  # flow that is measured where the mesh has slipped follows the wrong thing
            places = steadied(landmarks, map(stills.decode, frames), track.found, rate, places)
        landmarks = places
    shown = with_face[len(with_face) // 2] if has_face else len(frames) // 2
    # Only the followed face has a box of its own; the rows after it count the others.
    boxes = track.faces.boxes[[shown] * (1 + track.others) * has_face]
    return Prepared(
        [frames[shown]], boxes, clip={"frames": frames, "landmarks": landmarks.ravel(), "found": track.found}
    )


def _frames(path: Path, rate: float) -> Iterator[np.ndarray]:
    for index, frame in enumerate(read_clip(path, rate=rate)):
        if index == MOST_FRAMES:
            raise UnreadableClip(
                path, f"it has over {MOST_FRAMES:,} frames at {rate:g} a second; cut it, or lower input.rate"
            )
        yield frame.pixels


@contextlib.contextmanager
def _as_file(source: Path | bytes) -> Iterator[Path]:
    if isinstance(source, Path):
        yield source
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "clip"
        path.write_bytes(source)
        yield path
