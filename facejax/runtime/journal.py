"""An append-only record of a table's finished rows, from which an interrupted job resumes.

The file is JSON Lines: the job's key, then one `RowBatch` for each line.
"""

import collections
import contextlib
import dataclasses
import json
import os
import stat
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from facejax.errors import FacejaxError
from facejax.runtime import caches
from facejax.runtime.storage import PACKAGE_DIRECTORY, acquire_lock, fingerprint, writing_to


@dataclasses.dataclass(frozen=True)
class RowBatch:
    rows: list[Any]
    # The index of the input at which a job can resume after this batch; None in the middle of an input.
    next_input_index: int | None
    status_counts: dict[str, int]
    image_paths: list[str]  # the files that were written for these rows


class Journal:
    """Its attributes total the batches that it holds."""

    def __init__(self, file: IO[bytes], job_key: str) -> None:
        self._file = file
        self.next_input_index = self.row_count = 0
        self.status_counts: collections.Counter[str] = collections.Counter()
        header = json.dumps({"job": job_key}).encode() + b"\n"
        if file.readline() == header:
            self._truncate_to_last_resume_point()
        else:
            file.seek(0)
            file.truncate()
            file.write(header)
        for batch in self.read_batches():
            self._add_totals(batch)

    def read_batches(self) -> Iterator[RowBatch]:
        """Stops at the first line that is incomplete or corrupt."""
        self._file.seek(0)
        self._file.readline()
        with contextlib.suppress(ValueError, TypeError):
            while (line := self._file.readline()).endswith(b"\n"):
                yield RowBatch(**json.loads(line))

    def append_batch(self, batch: RowBatch) -> None:
        self._file.write(json.dumps(vars(batch)).encode() + b"\n")
        self._file.flush()
        self._add_totals(batch)

    def _add_totals(self, batch: RowBatch) -> None:
        self.next_input_index = batch.next_input_index or self.next_input_index
        self.row_count += len(batch.rows)
        self.status_counts.update(batch.status_counts)

    def _truncate_to_last_resume_point(self) -> None:
        valid_byte_count = self._file.tell()
        for batch in self.read_batches():
            if not all(map(os.path.isfile, batch.image_paths)):
                break
            if batch.next_input_index:
                valid_byte_count = self._file.tell()
        self._file.seek(valid_byte_count)
        self._file.truncate()


def fingerprint_files(paths: Iterable[Path]) -> str:
    """Changes with the name, order or content of any of `paths`. It reads only their metadata."""
    key = ""
    for path in paths:
        key = fingerprint(key, str(path), _get_file_state(path))
    return key


def compute_job_key(options: Any, inputs: Iterable[Path]) -> str:
    """Changes with the JSON value `options`, any of `inputs`, and facejax's own code and weights."""
    return fingerprint(options, fingerprint_files(inputs), fingerprint_files(_walk_files(PACKAGE_DIRECTORY)))


def _get_file_state(path: Path) -> Any:
    """The change time also reveals an edit that restored the modification time."""
    try:
        status = path.stat()
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):  # such as a pipe, whose content differs each time
        return uuid.uuid4().hex
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _walk_files(directory: Path) -> Iterator[Path]:
    for parent, directory_names, file_names in directory.walk():
        directory_names[:] = sorted(set(directory_names) - {"__pycache__"})
        yield from (parent / name for name in sorted(file_names))


@contextlib.contextmanager
def open_journal(output: Path | None, job_key: str) -> Iterator[Journal]:
    """The journal of the table `output`, or of a printed table. It is deleted if the block succeeds."""
    if output:
        output = output.resolve()
        output.parent.mkdir(parents=True, exist_ok=True)
        path = output.with_name(f".{output.name[:40]}.{fingerprint(output.name)[:8]}.facejax.journal")
    else:
        path = caches.get_writable_directory("journals") / f"{job_key}.jsonl"
    try:
        descriptor = acquire_lock(path, os.O_RDWR | os.O_CREAT, blocking=False)
    except BlockingIOError:
        if output:
            raise FacejaxError(
                f"Another job is writing {output}. Wait for it, or give another --output."
            ) from None
        descriptor = None
    if descriptor is None:  # an identical job is printing the same table
        with tempfile.TemporaryFile(dir=path.parent) as anonymous_file:
            yield Journal(anonymous_file, job_key)
        return
    with writing_to(path), os.fdopen(descriptor, "r+b") as file:
        journal = Journal(file, job_key)
        try:
            yield journal
        except BaseException as error:
            if not journal.next_input_index or (isinstance(error, FacejaxError) and not journal.row_count):
                path.unlink(missing_ok=True)
            raise
        path.unlink(missing_ok=True)
