"""A built dataset as methods and protocols see it: labels in memory, images read on demand."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from facejax.data.schema import MISSING, Schema
from facejax.faces.preparation import Preparation

if TYPE_CHECKING:
    from facejax.faces.tracking import Clip

Rows = np.ndarray  # integer positions in an `Examples`

_COPIES = 320


def rows_to_copy(splits: np.ndarray) -> Rows:
    """The photos that get a second input to train on, where `Prepared.aligned` applies to them."""
    rows = np.flatnonzero(splits != "test")
    return np.sort(np.random.default_rng(0).permutation(rows)[: max(_COPIES, len(rows) // 12)])


@dataclasses.dataclass(frozen=True, eq=False)
class Listed:
    """What a protocol needs to know of the photos. Arrays follow the order of the user's table."""

    title: str  # what to call the data in a report; never an absolute path
    schema: Schema
    subjects: np.ndarray  # all "" when the data does not say who is who
    splits: np.ndarray  # "train", "validation", "test", or "" where the data has no split of its own
    digests: np.ndarray  # of each file's bytes
    labels: np.ndarray  # [examples, attributes] class indices, or MISSING
    _: dataclasses.KW_ONLY
    values: np.ndarray | None = None  # [examples, attributes] numbers, whose bins are `labels`; else NaN
    # A number that copies of a photo share and, with no subjects, frames of one sitting; None until decoded.
    alike: np.ndarray | None = None
    too_alike: bool = False  # nearly all photos are alike, so `alike` had to join fewer than it should

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_labelled(self) -> np.ndarray:
        """Whether each example has a label for any attribute."""
        return (self.labels != MISSING).any(axis=1)

    def count_labelled(self, rows: Rows) -> int:
        """Counts the labelled photos among `rows`, and no second input or exact copy of one."""
        return len(np.unique(self.digests[rows[self.is_labelled[rows]]]))

    @property
    def has_subjects(self) -> bool:
        return bool((self.subjects != "").any())


@dataclasses.dataclass(frozen=True, eq=False)
class Examples(Listed):
    layout: str  # the builder's name, such as "label_table" or "iiitm_face"
    rendered: bool  # results on rendered data must say so
    credit: str  # citation and licence of a public dataset, or ""
    preparation: Preparation
    folder: Path  # of the TFDS dataset
    paths: np.ndarray  # as the user wrote them, with forward slashes
    faces: np.ndarray  # how many were found in each photo, or -1 where none was looked for
    as_framed: np.ndarray  # photos that have a second input, as `images(len(self) + rows)`
    slices: Mapping[str, np.ndarray]  # the text of the columns that are not learnt
    skipped: Mapping[str, str]  # for each of those columns, why it is not learnt
    fingerprint: str  # changes with any photo, cell or input setting
    image_fingerprint: str  # changes with the prepared images and their order alone: a key for features
    images: Callable[[Rows], np.ndarray]  # [rows, height, width, 3] uint8, prepared; safe in threads
    # Where `preparation.rate` is above 0; `images` then gives one frame of each clip. Safe in threads.
    clips: Callable[[Rows], list[Clip]]
    left_out: Sequence[str] = ()  # the place of each clip that cannot be read, with the cause
    thumbnails: np.ndarray | None = None  # [examples, 16, 16] grey, by which copies are known
    # "backdrop", "file size" and "file format" of the files as they came, each [examples, n]; none for clips
    traits: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    # [examples, 5], as `alignment.measure_geometry` gives; NaN where no face was measured
    geometry: np.ndarray | None = None

    def inputs(self, rows: Rows) -> Any:
        """What a model takes: clips, or else images."""
        return self.clips(rows) if self.preparation.rate else self.images(rows)

    def batches(self, rows: Rows, size: int) -> Iterator[Any]:
        """The inputs of `rows` in order; the last batch may be short."""
        for start in range(0, len(rows), size):
            yield self.inputs(rows[start : start + size])
