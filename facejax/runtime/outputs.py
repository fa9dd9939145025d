"""Keeps commands from overwriting their inputs, an edited file, or a file that facejax did not write."""

import contextlib
import itertools
import logging
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from facejax.errors import FacejaxError
from facejax.media.files import digest
from facejax.runtime import caches
from facejax.runtime.storage import acquire_lock, atomically, clear_leftovers, intercept_commits

logger = logging.getLogger(__name__)

_CHECKSUM_DIRECTORY = ".written"  # an empty file named after the SHA-256 of each file that facejax wrote


def guarded(
    outputs: Sequence[Path], inputs: Sequence[Path], overwrite: bool
) -> contextlib.AbstractContextManager[None]:
    """Refuses before the block does any work. Files are known by content, so edits are safe too."""
    if not outputs:
        return contextlib.nullcontext()
    checksum_directory = caches.get_writable_directory("written")
    remedy = "Give another --output, or pass --overwrite."
    _check_outputs(outputs, inputs, overwrite, checksum_directory, remedy)
    return _preserve_edits(outputs, checksum_directory, overwrite)


def guarded_folder(
    folder: Path, names: Sequence[str], inputs: Sequence[Path] = (), overwrite: bool = False
) -> contextlib.AbstractContextManager[None]:
    """For a folder of results, which keeps its own record of what was written, and so may be moved."""
    check_output_directory(folder, names, inputs, overwrite)
    return preserve_edits(folder, names, overwrite)


def check_output_directory(
    directory: Path, names: Sequence[str], inputs: Sequence[Path] = (), overwrite: bool = False
) -> None:
    """Raises unless the files `names` can be written in `directory` without losing anything."""
    remedy = "Move it away, or write to another folder."
    outputs = [directory / name for name in names]
    _check_outputs(outputs, inputs, overwrite, directory / _CHECKSUM_DIRECTORY, remedy)


def preserve_edits(
    directory: Path, names: Sequence[str], overwrite: bool = False, *, moves_aside: bool = False
) -> contextlib.AbstractContextManager[None]:
    """In the block, `atomically` leaves an edited file of these `names`, and writes a numbered sibling.

    With `moves_aside`, the edited file takes the numbered name instead.
    """
    outputs = [directory / name for name in names]
    return _preserve_edits(outputs, directory / _CHECKSUM_DIRECTORY, overwrite, moves_aside)


def check_writable(directory: Path) -> None:
    """Raises unless files can be created in `directory`, which need not exist. Creates nothing."""
    try:
        with contextlib.suppress(FileNotFoundError):
            directory.stat()
        ancestor = next(filter(os.path.lexists, (directory, *directory.absolute().parents)))
        tempfile.TemporaryFile(dir=ancestor).close()
    except OSError as error:
        raise FacejaxError(
            f"Cannot write to {directory}: {error.strerror}. Give a path in a writable directory."
        ) from error


def _check_outputs(
    outputs: Sequence[Path], inputs: Sequence[Path], overwrite: bool, checksum_directory: Path, remedy: str
) -> None:
    for output in outputs:
        if output.exists() and not output.is_file():
            raise FacejaxError(f"{output} is not a plain file. Write to one.")
        check_writable(output.resolve().parent)
        with contextlib.suppress(FileNotFoundError):
            output.stat()  # raises for a name that the filesystem rejects
        if output.exists() and not overwrite:
            if any(path.exists() and output.samefile(path) for path in inputs):
                raise FacejaxError(f"{output} is also an input. {remedy}")
            if not _is_replaceable(output, checksum_directory):
                raise FacejaxError(f"{output} is not as facejax wrote it. {remedy}")


def _is_replaceable(path: Path, checksum_directory: Path) -> bool:
    return not path.exists() or (
        path.is_file() and (not path.stat().st_size or (checksum_directory / digest(path)).exists())
    )


@contextlib.contextmanager
def _preserve_edits(
    outputs: Sequence[Path], checksum_directory: Path, overwrite: bool, moves_aside: bool = False
) -> Iterator[None]:
    """Decides when each file is committed, since the user may edit it while the job runs."""

    def commit(temporary: Path, target: Path) -> None:
        # The checksum comes first, so that a job killed between the two steps can be repeated.
        checksum_directory.mkdir(exist_ok=True)
        (checksum_directory / digest(temporary)).touch()
        candidates = _generate_numbered_paths(target)
        path = next(path for path in candidates if overwrite or _is_replaceable(path, checksum_directory))
        if path == target:
            temporary.replace(target)
        elif moves_aside:
            target.replace(path)
            temporary.replace(target)
            logger.warning(
                "%s may have been edited, so the earlier version is kept as %s.", target, path.name
            )
        else:
            temporary.replace(path)
            logger.warning("%s may have been edited, so the new version is %s.", target, path.name)

    for directory in {output.resolve().parent for output in outputs}:
        clear_leftovers(directory)
    with intercept_commits(outputs, commit):
        yield


def _generate_numbered_paths(path: Path) -> Iterable[Path]:
    """`a.csv`, `a.2.csv`, `a.3.csv` and so on."""
    return itertools.chain([path], (path.with_stem(f"{path.stem}.{number}") for number in itertools.count(2)))


class ImageWriter:
    """Writes crops, annotated photos and activation maps. Only with `overwrite` does it replace a file."""

    def __init__(self, directories: Iterable[Path], overwrite: bool) -> None:
        self._overwrite = overwrite
        self._cleared_directories: set[Path] = set()
        self._has_warned = False
        for directory in directories:
            check_writable(directory)

    def write_image(self, target: Path, content: bytes) -> Path:
        """Returns `target` or, if that has other content, the numbered sibling that has `content`."""
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.parent not in self._cleared_directories:
            self._cleared_directories.add(target.parent)
            clear_leftovers(target.parent)
        descriptor = acquire_lock(target.parent, os.O_RDONLY)  # two jobs must not choose one name
        try:
            for path in _generate_numbered_paths(target):
                if path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content:
                    break
                if self._overwrite or not os.path.lexists(path):
                    with atomically(path) as temporary:
                        temporary.write_bytes(content)
                    break
        finally:
            os.close(descriptor)
        if path != target and not self._has_warned:
            self._has_warned = True
            logger.warning(
                "%s has other content, so the new image is %s. Other names that are taken get a number too. "
                "Pass --overwrite to replace files.",
                target,
                path.name,
            )
        return path
