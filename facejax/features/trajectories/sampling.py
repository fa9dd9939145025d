"""A bounded sample of a face clip's trajectories, and those of a whole dataset kept on disk."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from facejax.data.examples import Examples, Rows
from facejax.faces.tracking import Clip
from facejax.features import fisher_vectors
from facejax.features.cache import is_complete_array
from facejax.features.trajectories.extraction import stream
from facejax.features.trajectories.settings import Settings
from facejax.media.files import map_in_threads
from facejax.runtime import caches, hosts
from facejax.runtime.progress import progress_bar
from facejax.runtime.storage import (
    PACKAGE_DIRECTORY,
    atomically,
    clear_leftovers,
    digest_sources,
    fingerprint,
)

_ROWS_PER_COMPONENT = 200


def sample(clip: Clip, settings: Settings, most: int) -> dict[str, np.ndarray]:
    """Each descriptor, in float16, of up to `most` trajectories drawn evenly from the whole clip."""
    random = np.random.default_rng(0)
    kept = {name: np.empty((most, width), np.float16) for name, width in settings.widths.items()}
    seen = 0
    for frames in _stretches(clip):
        for part in stream(frames, settings, threads=1):
            numbers = seen + np.arange(len(part.points))
            places = np.where(numbers < most, numbers, random.integers(numbers + 1))  # reservoir sampling
            for name, rows in kept.items():
                rows[places[places < most]] = part.descriptors[name][places < most]
            seen += len(numbers)
    return {name: rows[:seen] for name, rows in kept.items()}


def _stretches(clip: Clip) -> Iterator[np.ndarray]:
    """The runs of frames that show the face, as a cut to black is not its motion. With no face, all."""
    edges = [0, *np.flatnonzero(np.diff(clip.found)) + 1, len(clip.found)]
    for start, stop in itertools.pairwise(edges):
        if clip.found[start] or not clip.found.any():
            yield clip.frames[start:stop]


@dataclasses.dataclass(frozen=True)
class Stored:
    """A file for each clip and descriptor, so that runs share them and a stopped one loses none."""

    folder: Path

    def path(self, row: int, name: str) -> Path:
        return self.folder / f"{row}.{name}.npy"

    def read(self, row: int, name: str) -> np.ndarray:
        return np.load(self.path(row, name), mmap_mode="r")

    def codebooks(
        self, rows: Rows, names: Sequence[str], components: int, seed: int
    ) -> dict[str, fisher_vectors.Codebook]:
        """From a like number of each clip's trajectories, so that long clips do not rule."""

        def fit(name: str) -> fisher_vectors.Codebook:
            size, random = _ROWS_PER_COMPONENT * components, np.random.default_rng(seed)
            drawn = []
            for row in rows.tolist():
                values = self.read(row, name)
                drawn.append(values[random.permutation(len(values))[: size // len(rows) + 1]])
            return fisher_vectors.fit(drawn, seed, components, size)

        with threadpool_limits(1):  # the descriptors have a core each already
            return dict(zip(names, map_in_threads(fit, names), strict=True))


def cached_samples(examples: Examples, settings: Settings, most: int) -> Stored:
    code = digest_sources(PACKAGE_DIRECTORY, "features/trajectories/*.py", "kernels/*.py")
    tracking = {**vars(settings), "descriptors": None}
    key = fingerprint(examples.image_fingerprint, tracking, most, code)
    stored = Stored(caches.lease_entry(caches.get_cache_directory("trajectories") / key))
    clear_leftovers(stored.folder)

    lacking = [
        [row, name]
        for row in range(len(examples))
        for name in settings.descriptors
        if not is_complete_array(stored.path(row, name))
    ]
    anywhere = {(row, name) for each in hosts.gather(lacking) for row, name in each}
    missing = {
        row: tuple(name for name in settings.descriptors if (row, name) in anywhere)
        for row in sorted({row for row, _ in anywhere})
    }

    def describe(row: int) -> np.ndarray:
        [clip] = examples.clips(np.array([row]))
        found = sample(clip, dataclasses.replace(settings, descriptors=missing[row]), most)
        return np.concatenate([found[name] for name in missing[row]], axis=1)

    done = len(examples) - len(missing)
    with progress_bar("Trajectories", len(examples), "clip", done) as bar:
        for (row, names), joined in zip(
            missing.items(), hosts.map_shared(describe, list(missing)), strict=True
        ):
            ends = np.cumsum([settings.widths[name] for name in names])
            for name, values in zip(names, np.split(joined, ends[:-1], axis=1), strict=True):
                if not is_complete_array(stored.path(row, name)):
                    with atomically(stored.path(row, name)) as written:
                        np.save(written, values)
            bar.update()
    return stored
