"""Features that depend on one photo alone, computed once and kept on disk."""

import contextlib
import dataclasses
import errno
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import filelock
import numpy as np

from facejax.data.examples import Examples, Rows
from facejax.errors import FacejaxError
from facejax.runtime import caches, hosts
from facejax.runtime.progress import progress_bar
from facejax.runtime.storage import PACKAGE_DIRECTORY, digest_sources, fingerprint

_MAKERS = (
    "features/*.py",
    "kernels/*.py",
    "networks/*.py",
    "networks/ranges/*",
    "methods/*.py",
)  # an upgrade may change any


@dataclasses.dataclass(frozen=True)
class StoredFeatures:
    """Reads like an array. The file is mapped only while rows are copied, so memory does not grow with it."""

    path: Path
    field: str = ""  # of a structured array

    def _mapped(self) -> np.ndarray:
        array = np.load(self.path, mmap_mode="r")
        return array[self.field] if self.field else array

    @property
    def shape(self) -> tuple[int, ...]:
        return self._mapped().shape

    def __getitem__(self, rows: Rows) -> np.ndarray:
        return np.asarray(self._mapped()[np.asarray(rows)])


def cached_features(
    examples: Examples, key: Any, function: Callable[[Any], np.ndarray], batch_size: int
) -> StoredFeatures:
    """`function`, safe in threads, of every image or clip in order.

    `key` is JSON and must change whenever `function` does. Hosts share the work, and each cache gets it all.
    """
    name = fingerprint(digest_sources(PACKAGE_DIRECTORY, *_MAKERS), examples.image_fingerprint, key)
    path = caches.lease_entry(caches.get_cache_directory("features") / name).with_suffix(".npy")
    count = len(examples)

    def compute(start: int) -> np.ndarray:
        return np.ascontiguousarray(
            function(examples.inputs(np.arange(start, min(start + batch_size, count))))
        )

    while not all(hosts.gather(is_complete_array(path))):
        with _growing(path) as file:
            first = min(hosts.gather(_first_missing(file, batch_size, count) if file else count))
            with progress_bar("Features", count, examples.preparation.noun, first) as bar:
                starts = range(first, count, batch_size)
                for start, features in zip(starts, hosts.map_shared(compute, starts), strict=True):
                    if file:
                        _write(file, features, start, count)
                    bar.update(len(features))
        if not is_complete_array(path):
            time.sleep(0.2)  # someone else is writing it
    return StoredFeatures(path)


def is_complete_array(path: Path) -> bool:
    """Whether `path` is an .npy file with all the data that its header declares."""
    try:
        np.load(path, mmap_mode="r")
    except FileNotFoundError, ValueError, EOFError:
        return False
    return True


@contextlib.contextmanager
def _growing(path: Path) -> Iterator[BinaryIO | None]:
    """The file that becomes `path` if the block succeeds, as the last job left it. None if it is not ours."""
    growing = path.with_suffix(".growing")
    with contextlib.ExitStack() as stack:
        lock = filelock.FileLock(path.with_suffix(".lock"))
        with contextlib.suppress(filelock.Timeout), _report_write_errors(path):
            stack.enter_context(lock.acquire(blocking=False))
        if not lock.is_locked or is_complete_array(path):
            yield None
            return
        with _report_write_errors(path):
            if path.exists():  # it is truncated, and its complete batches are reused
                path.replace(growing)
            growing.touch()
            with growing.open("r+b") as file:
                yield file
            growing.replace(path)


@contextlib.contextmanager
def _report_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except filelock.Timeout:
        raise
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            path.with_suffix(".growing").unlink(missing_ok=True)
        raise FacejaxError(
            f"Cannot write features to {path.parent}: {error.strerror or error}. "
            "Run `facejax cache clear`, or set XDG_CACHE_HOME to another directory."
        ) from error


def _first_missing(file: BinaryIO, batch_size: int, count: int) -> int:
    """The row at which the first batch that is not whole starts."""
    try:
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    except ValueError:  # not even the header was written
        return 0
    header = file.tell()
    rows = (file.seek(0, 2) - header) // max(1, dtype.itemsize * int(np.prod(shape[1:])))
    return min(rows, count - 1) // batch_size * batch_size


def _write(file: BinaryIO, features: np.ndarray, start: int, count: int) -> None:
    header = np.lib.format.header_data_from_array_1_0(features)
    file.seek(0)
    np.lib.format.write_array_header_1_0(file, header | {"shape": (count, *features.shape[1:])})
    file.seek(start * features[:1].nbytes, 1)
    file.write(features.view(np.uint8).data)
