"""What the classical methods share: which rows they fit, what they refuse, and how they are saved."""

import functools
import sys
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from facejax.data.examples import Examples, Rows
from facejax.data.grouping import people_of
from facejax.data.schema import labelled
from facejax.errors import FacejaxError, suggestion
from facejax.methods.contract import Job

MARGIN_SLOPE = 4  # log odds for each unit of an SVM's decision: a photo on the margin scores 0.98


def threads_for(rows: Rows) -> AbstractContextManager[Any]:
    return one_thread() if len(rows) < 2_000 else nullcontext()


def one_thread() -> AbstractContextManager[Any]:
    """For a small fit, where more gain little, and on a busy machine wait for each other."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


@functools.lru_cache(maxsize=1)
def _thread_pools(module_count: int) -> ThreadpoolController:
    """Finding them takes as long as a small fit, and only an import can add one."""
    return ThreadpoolController()


def check_choice(setting: str, value: str, known: Iterable[str]) -> None:
    if value not in known:
        raise FacejaxError(f"method.{setting} cannot be {value!r}. {suggestion(value, known)}")


def check_positive(job: Job, *settings: str) -> None:
    for setting in settings:
        if not np.all(np.asarray(job.config.method[setting]) > 0):
            raise FacejaxError(f"method.{setting} is {job.config.method[setting]}. It must be above 0.")


def check_size(examples: Examples, most: int, held: str) -> None:
    if len(examples) > most:
        raise FacejaxError(
            f"This method keeps {held} of all photos in memory, so it takes at most {most:,} photos, and "
            f"{examples.title} has {len(examples):,}. Use rn_mt, which has no such limit."
        )


def check_folds(job: Job, subjects: int = 1) -> None:
    """Refuses a fold that would fit an attribute on one class, or on fewer than `subjects` people."""
    examples = job.examples
    groups = people_of(examples)
    for number, fold in enumerate(job.folds, 1):
        for rows, attributes in labelled(examples.labels, fold.fitted):
            for index in attributes:
                attribute, present = examples.schema[index], np.unique(examples.labels[rows, index])
                if len(present) < 2:
                    found = f"only {attribute.classes[present[0]]!r}" if len(present) else "no label"
                elif len(np.unique(groups[rows])) < subjects:
                    found = f"fewer than {subjects} subjects"
                else:
                    continue
                other = (
                    "if each group has its own models, pass --config.protocol.separately="
                    if examples.preparation.rate
                    else "use rn_mt"
                )
                raise FacejaxError(
                    f"The training {examples.preparation.noun}s of fold {number} have {found} for "
                    f"{attribute.name!r}, which this method cannot fit. Leave it out of data.attributes, "
                    f"add people, or {other}."
                )


def save_arrays(folder: Path, **arrays: Any) -> None:
    # NumPy's own compressed format, at a level several times as fast as `savez_compressed`'s.
    with zipfile.ZipFile(folder / "model.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as file:
                np.save(file, array, allow_pickle=False)


def load_arrays(folder: Path) -> dict[str, Any]:
    """What `save_arrays` was given; a flag or a text comes back as such."""
    try:
        with np.load(folder / "model.npz", allow_pickle=False) as archive:
            return {name: array if array.ndim else array.item() for name, array in archive.items()}
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise FacejaxError(f"The model in {folder} cannot be read ({error}). Copy the run again.") from error
