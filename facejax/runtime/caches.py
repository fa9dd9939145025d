"""The cache directory: where entries are, which are in use, and least-recently-used eviction.

An entry is a file or directory `KEY[.SUFFIX]`. Its sibling `KEY.lease` is share-locked by each job that uses
the entry, and its modification time is the last use. A sibling `KEY.keep` exempts it from deletion.
"""

import contextlib
import contextvars
import dataclasses
import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from facejax.errors import FacejaxError
from facejax.runtime.storage import acquire_lock

LIMIT_VARIABLE = "FACEJAX_CACHE_LIMIT"
_DEFAULT_LIMIT = "20GB"
_UNIT_BYTES = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}

# The names that facejax gives to the entries of each kind. Nothing else is ever listed or deleted.
_KEY = "[0-9a-f]{20}"
_SUFFIXES = r"(\.(lease|keep|lock|npy|growing|jsonl))?"
_ENTRY_NAMES = {
    "datasets": re.compile(rf"(?P<key>{_KEY}){_SUFFIXES}"),
    "features": re.compile(rf"(?P<key>{_KEY}){_SUFFIXES}"),
    "trajectories": re.compile(rf"(?P<key>{_KEY}){_SUFFIXES}"),
    "buckets": re.compile(rf"(?P<key>{_KEY}){_SUFFIXES}"),
    "journals": re.compile(rf"(?P<key>{_KEY}){_SUFFIXES}"),
    # Numba's directories, JAX's executables and Jinja's bytecode.
    "compiled": re.compile(
        rf"(?P<key>\w+-{_KEY}|.+-[0-9a-f]{{64}}-cache|__jinja2_[0-9a-f]{{40}}\.cache){_SUFFIXES}"
    ),
}
_MAX_CHECKSUM_COUNT = 10_000


@dataclasses.dataclass
class _Job:
    leases: dict[Path, int] = dataclasses.field(default_factory=dict)  # file descriptors, by entry
    needs_eviction: bool = False


_PROCESS_JOB = _Job()
_current_job = contextvars.ContextVar("current_job", default=_PROCESS_JOB)


@dataclasses.dataclass(frozen=True)
class CacheEntry:
    kind: str
    path: Path  # without a suffix
    members: tuple[Path, ...]  # the existing files and directories
    byte_count: int
    last_used: float  # seconds since the epoch

    @property
    def is_retained(self) -> bool:
        return self.path.exists() and _add_suffix(self.path, ".keep").exists()

    @property
    def is_in_use(self) -> bool:
        try:
            os.close(acquire_lock(_add_suffix(self.path, ".lease"), os.O_RDWR, blocking=False))
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False


def get_cache_root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or platformdirs.user_cache_dir()) / "facejax"


def _get_fallback_root() -> Path:
    return Path(os.environ.get("TMPDIR") or "/tmp") / f"facejax-cache-{os.getuid()}"


def _is_private(directory: Path) -> bool:
    """Compiled code is executed, so no other user may be able to plant it."""
    status = directory.lstat()
    return status.st_uid == os.getuid() and not status.st_mode & 0o077 and not directory.is_symlink()


def get_cache_directory(kind: str) -> Path:
    """Creates the directory of one kind of entry. It may exist and be read-only."""
    directory = get_cache_root() / kind
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FacejaxError(
            f"Cannot create {directory}: {error.strerror}. Set XDG_CACHE_HOME to a writable directory."
        ) from error
    return directory


def get_writable_directory(kind: str) -> Path:
    """Like `get_cache_directory`, but falls back to a per-user temporary cache if that one is read-only."""
    with contextlib.suppress(OSError, FacejaxError), tempfile.TemporaryFile(dir=get_cache_directory(kind)):
        return get_cache_root() / kind
    root = _get_fallback_root()
    try:
        root.mkdir(mode=0o700, exist_ok=True)
        if not _is_private(root):
            raise PermissionError(errno.EACCES, "other users have access to it")
        (root / kind).mkdir(exist_ok=True)
    except OSError as error:
        raise FacejaxError(
            f"Cannot write to {get_cache_root() / kind}, nor to {root}: {error.strerror}. "
            "Set XDG_CACHE_HOME or TMPDIR to a writable directory."
        ) from error
    return root / kind


def get_dataset_root() -> Path:
    return Path(os.environ.get("TFDS_DATA_DIR") or get_cache_directory("datasets")).expanduser().absolute()


def get_size_limit() -> int:
    """In bytes."""
    text = os.environ.get(LIMIT_VARIABLE) or _DEFAULT_LIMIT
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)B?", text.strip().upper())):
        raise FacejaxError(f"{LIMIT_VARIABLE} is {text!r}. Give a size such as 500MB or 20GB.")
    return round(float(match[1]) * _UNIT_BYTES[match[2]])


@contextlib.contextmanager
def job_scope() -> Iterator[None]:
    """Releases the block's leases at its end and, if it succeeded, enforces the size limit."""
    get_size_limit()  # an invalid value fails before the work
    job = _Job()
    token = _current_job.set(job)
    try:
        yield
    finally:
        _current_job.reset(token)
        for descriptor in job.leases.values():
            os.close(descriptor)
    if job.needs_eviction:
        _current_job.get().needs_eviction = True
        evict_entries()


def lease_entry(path: Path) -> Path:
    """Protects the entry `path` until the enclosing `job_scope` or else the process ends, and returns `path`.

    Call it before testing whether the entry exists. Leasing a new entry first enforces the size limit.
    """
    job, lease = _current_job.get(), _add_suffix(path, ".lease")
    is_new = not lease.exists()
    if path in job.leases and not is_new:
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        job.leases[path] = acquire_lock(lease, os.O_RDONLY | os.O_CREAT, shared=True)
        os.utime(lease)
    except OSError:  # a read-only cache, whose entries can still be read
        return path
    # A warm `predict` adds nothing to the cache, and so does not pay for a scan.
    job.needs_eviction |= is_new or path.parent.name != "compiled"
    if is_new:
        evict_entries()
    return path


def find_containing_entry(path: Path) -> Path | None:
    dataset_cache = (get_cache_root() / "datasets").resolve()  # where facejax 0.1 left no leases
    for parent in path.resolve().parents:
        if re.fullmatch(_KEY, parent.name) and (
            parent.parent.parent == dataset_cache or _add_suffix(parent, ".lease").exists()
        ):
            return parent
    return None


def set_retained(path: Path, is_retained: bool) -> None:
    """A retained entry holds data that may exist nowhere else, so it is never evicted or cleared."""
    marker = _add_suffix(path, ".keep")
    if not is_retained:
        marker.unlink(missing_ok=True)
    elif os.access(path.parent, os.W_OK):  # nothing is evicted from a read-only cache
        marker.touch()


def list_entries() -> list[CacheEntry]:
    """Least recently used first."""
    entries: dict[Path, CacheEntry] = {}
    for root in _list_roots():
        for kind in _ENTRY_NAMES:
            for directory in _list_children(root / kind) if kind == "datasets" else [root / kind]:
                entries |= {entry.path.resolve(): entry for entry in _scan_directory(kind, directory)}
    if os.environ.get("TFDS_DATA_DIR"):  # shared with other programs, so a name alone proves nothing
        for directory in _list_children(get_dataset_root()):
            leased = _scan_directory("datasets", directory, requires_lease=True)
            entries |= {entry.path.resolve(): entry for entry in leased}
    return sorted(entries.values(), key=lambda entry: entry.last_used)


def delete_entry(entry: CacheEntry) -> bool:
    """Returns False, and deletes nothing, if the entry is retained, in use or read-only."""
    lease = _add_suffix(entry.path, ".lease")
    try:
        descriptor = acquire_lock(lease, os.O_RDWR | os.O_CREAT, blocking=False)
    except OSError:
        return False
    try:
        if entry.is_retained:
            return False
        for member in set(entry.members) - {lease}:
            if member.is_dir():
                shutil.rmtree(member)
            else:
                member.unlink(missing_ok=True)
        lease.unlink()
    except OSError:
        return False
    finally:
        os.close(descriptor)
    return True


def evict_entries() -> None:
    """Deletes unused entries, least recently used first, until those not retained fit the size limit."""
    # A dataset without a lease is from facejax 0.1, whose `prepare` may have made it for the user to keep.
    entries = [
        entry
        for entry in list_entries()
        if not entry.is_retained and (entry.kind != "datasets" or _add_suffix(entry.path, ".lease").exists())
    ]
    excess_bytes = sum(entry.byte_count for entry in entries) - get_size_limit()
    for entry in entries:
        if excess_bytes > 0 and delete_entry(entry):
            excess_bytes -= entry.byte_count
    for root in _list_roots():
        _trim_checksums(root / "written")


def _trim_checksums(directory: Path) -> None:
    """The checksums of output files are empty files, so their number is limited and not their size."""
    checksums = [path for path in _list_children(directory) if re.fullmatch("[0-9a-f]{64}", path.name)]
    if len(checksums) > _MAX_CHECKSUM_COUNT:
        with contextlib.suppress(OSError):  # read-only, or another job is trimming
            for path in sorted(checksums, key=os.path.getmtime)[:-_MAX_CHECKSUM_COUNT]:
                path.unlink()


def _list_roots() -> list[Path]:
    fallback = _get_fallback_root()
    return [get_cache_root(), *([fallback] if fallback.is_dir() and _is_private(fallback) else [])]


def _list_children(directory: Path) -> list[Path]:
    """Without symbolic links, which facejax never creates."""
    try:
        with os.scandir(directory) as children:
            return [Path(child) for child in children if not child.is_symlink()]
    except OSError:
        return []


def _scan_directory(kind: str, directory: Path, requires_lease: bool = False) -> Iterator[CacheEntry]:
    members_by_path: dict[Path, list[Path]] = {}
    for child in _list_children(directory):
        if match := _ENTRY_NAMES[kind].fullmatch(child.name):
            members_by_path.setdefault(directory / match["key"], []).append(child)
    for path, members in members_by_path.items():
        if requires_lease and _add_suffix(path, ".lease") not in members:
            continue
        files = list(_stat_files(members))
        # Only the loose files of JAX and Jinja have no lease, and their access time stands in for it.
        times = [max(status.st_mtime, status.st_atime if members == [path] else 0) for status in files]
        byte_count = sum(status.st_size for status in files)
        yield CacheEntry(kind, path, tuple(members), byte_count, max(times, default=0))


def _stat_files(paths: list[Path]) -> Iterator[os.stat_result]:
    for path in paths:
        if path.is_dir():
            yield from _stat_files(_list_children(path))
        else:
            with contextlib.suppress(FileNotFoundError):  # another job renamed or deleted it
                yield path.stat()


def _add_suffix(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)
