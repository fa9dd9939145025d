"""Clips of any length as records of one size, and those records as a temporal network's input."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from facejax.detector import landmarks as points
from facejax.faces.tracking import Clip
from facejax.features.smile_signals import at_positions, head_path, spread_frames, upright_shapes
from facejax.networks.backbones import BACKBONES
from facejax.networks.running import Encoded, as_records

_GROUPS = (points.LIP_CORNERS, points.UPPER_LIP, points.LOWER_LIP, points.UPPER_EYELIDS, points.LOWER_EYELIDS)
_POINTS = np.concatenate([*_GROUPS, points.CHEEKS, points.BROWS, points.NOSE_TIP, points.CHIN], axis=None)
_COMPONENTS = 24  # of each stream


def vocabulary_file(backbone: str) -> Path:
    return Path(__file__).parent / "vocabulary" / f"{backbone}.npy"


def load_vocabulary(embedding: str) -> np.ndarray:
    """[embedding, words]: the directions of words for expressions. Empty unless it is a CLIP transformer."""
    if embedding in BACKBONES and BACKBONES[embedding].transformer == "clip":
        return np.load(vocabulary_file(embedding)).astype(np.float32)
    return np.zeros((0, 0), np.float32)


def encode(
    clips: Sequence[Clip],
    embed: Callable[[np.ndarray], np.ndarray],
    vocabulary: np.ndarray,
    steps: int,
    embedded_frames: int,
) -> Encoded:
    """A clip of more than `steps` frames is thinned evenly to that many, and a shorter one is padded."""
    shapes = np.zeros((len(clips), steps, 2 * len(_POINTS)), np.float32)
    paths = np.zeros((len(clips), steps, 4), np.float32)
    lengths, rates, frames = np.zeros(len(clips), np.int32), np.zeros(len(clips), np.float32), []
    for row, clip in enumerate(map(_trimmed, clips)):
        count = len(clip.frames)
        lengths[row] = length = min(count, steps)
        moments = np.linspace(0, count - 1, length)
        shapes[row, :length] = at_positions(upright_shapes(clip)[:, _POINTS].reshape(count, -1), moments)
        paths[row, :length] = at_positions(head_path(clip), moments)
        rates[row] = clip.rate * length / count
        frames.append(clip.frames[spread_frames(clip, embedded_frames)])
    looks = embed(np.concatenate(frames)).reshape(len(clips), embedded_frames, -1)
    fields = {"shapes": shapes, "path": paths, "looks": looks, "length": lengths, "rate": rates}
    return as_records(fields | ({"words": looks @ vocabulary} if vocabulary.size else {}))


def _trimmed(clip: Clip) -> Clip:
    """Without the frames before the face appears and after it goes, such as a black lead-in."""
    kept = slice(clip.found.argmax(), len(clip.found) - clip.found[::-1].argmax())
    return Clip(clip.frames[kept], clip.landmarks[kept], clip.found[kept], clip.rate)


def _streams(record: np.void) -> dict[str, np.ndarray]:
    """Each as [moments, features]. Change is since the start, which cancels the person."""
    shapes, path = (record[field][: record["length"]] for field in ("shapes", "path"))
    looks = record["looks"]
    streams = {
        "landmarks": shapes,
        "change of landmarks": shapes - shapes[:3].mean(axis=0),
        "speed of landmarks": np.diff(shapes, axis=0, prepend=shapes[:1]) * record["rate"],
        "speed of head": np.diff(path, axis=0, prepend=path[:1]) * record["rate"],
        "embedding": looks,
        "change of embedding": looks - looks[0],
    }
    return streams | ({"expression": record["words"]} if "words" in (record.dtype.names or ()) else {})


def summaries(record: np.void) -> dict[str, np.ndarray]:
    """Each stream's mean over time; for a speed, whose mean is only the net change, its deviation."""
    return {
        name: stream.std(axis=0) if "speed" in name else stream.mean(axis=0)
        for name, stream in _streams(record).items()
    }


@dataclasses.dataclass(frozen=True, eq=False)
class Projection:
    """Each stream's principal components, scaled so that no stream outweighs another."""

    means: Mapping[str, np.ndarray]
    axes: Mapping[str, np.ndarray]

    @classmethod
    def fit(cls, records: Encoded, seed: int) -> Projection:
        from sklearn.utils.extmath import randomized_svd  # here, so that `predict` starts quickly

        means, axes, streams = {}, {}, [_streams(record) for record in records]
        for name in streams[0]:
            moments = np.concatenate([each[name] for each in streams])
            means[name] = moments.mean(axis=0)
            _, sizes, directions = randomized_svd(moments - means[name], _COMPONENTS, random_state=seed)
            deviation = np.sqrt((sizes**2).sum() / len(moments) / _COMPONENTS)
            axes[name] = np.ascontiguousarray(directions.T / max(deviation, 1e-6), np.float32)
        return cls(means, axes)

    def __call__(self, records: Encoded) -> tuple[np.ndarray, np.ndarray]:
        """[clips, steps, channels] and the mask. The few embedded frames are interpolated to every step."""
        mask = np.arange(records["shapes"].shape[1]) < records["length"][:, None]
        steps = np.zeros((*mask.shape, sum(axes.shape[1] for axes in self.axes.values())), np.float32)
        for row, record in enumerate(records):
            parts = [
                at_positions(
                    (stream - self.means[name]) @ self.axes[name],
                    np.linspace(0, len(stream) - 1, record["length"]),
                )
                for name, stream in _streams(record).items()
            ]
            steps[row, mask[row]] = np.concatenate(parts, axis=1)
        return steps, mask
