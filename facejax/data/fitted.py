"""The photos that shaped a model, so that no later score counts them or their people."""

import base64
import dataclasses
import re

import numpy as np

from facejax.data.examples import Examples, Rows
from facejax.media.originals import THUMBNAIL_SIDE


@dataclasses.dataclass(frozen=True)
class Fitted:
    digests: list[str]
    subjects: list[str]
    thumbnails: list[str] = dataclasses.field(default_factory=list)  # in base 64

    @classmethod
    def of(cls, examples: Examples, rows: Rows) -> Fitted:
        thumbnails = () if examples.thumbnails is None else examples.thumbnails[rows]
        encoded = [base64.b64encode(thumbnail.tobytes()).decode() for thumbnail in thumbnails]
        return cls(examples.digests[rows].tolist(), examples.subjects[rows].tolist(), encoded)

    def __add__(self, other: Fitted) -> Fitted:
        return Fitted(
            self.digests + other.digests, self.subjects + other.subjects, self.thumbnails + other.thumbnails
        )

    def covers(self, digests: np.ndarray, subjects: np.ndarray, thumbnails: np.ndarray | None) -> np.ndarray:
        """Which photos show someone seen."""
        return np.logical_or(*self.sightings(digests, subjects, thumbnails))

    def sightings(
        self, digests: np.ndarray, subjects: np.ndarray, thumbnails: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which photos are a fitted one, its copy or of their subjects; and which have a fitted name."""
        same_photo = np.isin(digests, self.digests)
        if self.thumbnails and thumbnails is not None:
            from facejax.data.grouping import copies_of  # here, as `predict` has no use for it

            known = np.frombuffer(b"".join(map(base64.b64decode, self.thumbnails)), np.uint8)
            same_photo |= copies_of(known.reshape(-1, THUMBNAIL_SIDE, THUMBNAIL_SIDE), thumbnails)
        return same_photo | _among(subjects, subjects[same_photo].tolist()), _among(subjects, self.subjects)


def _among(subjects: np.ndarray, names: list[str]) -> np.ndarray:
    known = set(map(_plain, set(names) - {""}))
    return np.array([_plain(name) in known for name in subjects.tolist()], bool)


def _plain(subject: str) -> str:
    # A spreadsheet turns 007 into 7.
    return re.sub(r"(?<!\d)0+(?=\d)", "", subject.casefold())
