"""Atomic writes, file locks and fingerprints: a partly written file is never taken for a complete one."""

import contextlib
import errno
import fcntl
import functools
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from facejax.errors import InvalidJsonError
from facejax.media.files import digest

PACKAGE_DIRECTORY = Path(__file__).parents[1]
_TEMPORARY_SUFFIX = ".facejax.partial"  # no other program's, so that `clear_leftovers` may delete it

Commit = Callable[[Path, Path], object]  # moves a temporary file to its target
_commit_hooks: dict[Path, Commit] = {}


def fingerprint(*parts: Any) -> str:
    """A short name for JSON values, which changes whenever one of them does."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def digest_sources(directory: Path, *patterns: str) -> list[str]:
    """The digests of the files that match each glob, for a cache key. Raises if a glob matches no file."""
    digests: list[str] = []
    for pattern in patterns:
        if not (paths := sorted(filter(Path.is_file, directory.glob(pattern)))):
            raise RuntimeError(f"The cache key's pattern {pattern!r} matches no file in {directory}.")
        digests += map(digest, paths)
    return digests


def acquire_lock(path: Path, flags: int, *, shared: bool = False, blocking: bool = True) -> int:
    """Opens `path` with the `os.open` flags, and returns a descriptor that holds its lock until closed.

    The holder of an exclusive lock may delete `path`. A held lock raises BlockingIOError unless `blocking`.
    """
    operation = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if blocking else fcntl.LOCK_NB)
    while True:
        with contextlib.ExitStack() as stack:
            descriptor = os.open(path, flags, 0o666)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, operation)
            with contextlib.suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(descriptor), path.stat()):
                    stack.pop_all()
                    return descriptor


@contextlib.contextmanager
def writing_to(place: Path) -> Iterator[None]:
    """The system's error for a full disk names no file, so this adds where it was."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            error.filename = str(place)
        raise


@contextlib.contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """A path at which to write a file or a folder; it becomes `target` only if the block succeeds."""
    target = target.resolve()  # a link stays one
    target.parent.mkdir(parents=True, exist_ok=True)
    with writing_to(target), _create_temporary_directory(target) as scratch:
        written = scratch / target.name
        yield written
        if written.is_dir() and target.is_dir():
            target.rename(scratch / f"{target.name}.replaced")
        _commit_hooks.get(target, Path.replace)(written, target)


@contextlib.contextmanager
def _create_temporary_directory(target: Path) -> Iterator[Path]:
    """A sibling of `target`. It is locked while it exists, which tells it from a killed job's."""
    while True:
        directory = Path(tempfile.mkdtemp(_TEMPORARY_SUFFIX, f".{target.name[:40]}.", target.parent))
        with contextlib.suppress(FileNotFoundError):  # another job cleared it before it was locked
            descriptor = acquire_lock(directory, os.O_RDONLY)
            break
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        os.close(descriptor)


@contextlib.contextmanager
def intercept_commits(targets: Iterable[Path], commit: Commit) -> Iterator[None]:
    """In the block, `atomically` calls `commit(temporary, target)` for `targets`, and does not rename."""
    resolved_targets = [target.resolve() for target in targets]
    _commit_hooks.update(dict.fromkeys(resolved_targets, commit))
    try:
        yield
    finally:
        for target in resolved_targets:
            _commit_hooks.pop(target, None)


def clear_leftovers(directory: Path) -> None:
    """Removes the temporary directories that `atomically` left in `directory` when a job was killed."""
    for leftover in directory.glob(f".*{_TEMPORARY_SUFFIX}"):
        with contextlib.suppress(OSError):  # a running job holds it, or has just removed it
            descriptor = acquire_lock(leftover, os.O_RDONLY | os.O_DIRECTORY, blocking=False)
            shutil.rmtree(leftover, ignore_errors=True)
            os.close(descriptor)


def write_json(path: Path, value: Any) -> None:
    with atomically(path) as written:
        written.write_text(json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n", "utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text("utf-8"))
    except ValueError as error:
        raise InvalidJsonError(
            f"{path} is damaged ({error}). Copy it again, or repeat the job in a new directory."
        ) from error


def flat(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The leaves of nested dictionaries by their paths, as a safetensors file holds them."""
    leaves: dict[str, Any] = {}
    for name, value in tree.items():
        leaves |= flat(value, f"{prefix}{name}/") if isinstance(value, Mapping) else {prefix + name: value}
    return leaves


def nested(leaves: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `flat`. Flax has both, but brings in JAX."""
    tree: dict[str, Any] = {}
    for path, value in leaves.items():
        *parents, name = path.split("/")
        functools.reduce(lambda branch, key: branch.setdefault(key, {}), parents, tree)[name] = value
    return tree
