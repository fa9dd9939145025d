"""All that a dataset keeps of one file. Worker processes import this, so it stays light."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import numpy as np

from facejax.faces.preparation import Prepared, decode
from facejax.media import originals


def prepare_and_note(
    prepare: Callable[[Path | bytes], Prepared], source: Path | bytes
) -> tuple[Prepared, np.ndarray]:
    """With its `ORIGINAL`, and without the decoded photo, which may be large while results queue up."""
    prepared, original = prepare(source), np.zeros((), originals.ORIGINAL)
    if prepared.decoded is not None:
        original = originals.note_original(source, prepared.decoded)
    elif prepared.clip:  # of the face, as first frames are often black, or one title for all
        original["thumbnail"] = originals.thumbnail(decode(prepared.inputs[0]))
    return dataclasses.replace(prepared, decoded=None), original
