"""gs:// paths. A command works on a copy in the cache, and what appears in its run folder is copied up."""

import contextlib
import json
import logging
import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path

import filelock
from etils import epath

from facejax.errors import FacejaxError
from facejax.media.files import map_in_threads
from facejax.runtime import caches
from facejax.runtime.storage import atomically, fingerprint, read_json, write_json

logger = logging.getLogger(__name__)

Stamps = dict[str, list[int]]  # the size and time of each file, by its name within a folder

_SECONDS = 30  # between looks at a run folder
_PASSING = re.compile(r"(^|/)\.(lock$|[^/]*\.partial/)|\.orbax-checkpoint-tmp")
_UNFINISHED = ".uploading.json"  # names files that count only once it is gone, since a bucket cannot rename


def fetched(address: str, is_retained: bool = False) -> Path:
    """An up-to-date copy of a folder. For a file, such as a label table, its whole folder is copied.

    `is_retained` exempts the copy from eviction, for a command that writes its results into it.
    """
    with _reaching(address):
        remote = epath.Path(address)
        if not remote.exists():
            raise FacejaxError(f"There is no file or folder {address}.")
        mirror = _Mirror(remote if remote.is_dir() else remote.parent, "read")
        if is_retained:
            caches.set_retained(mirror.entry, True)
        with mirror.lock:
            mirror.download()
        return mirror.local if remote.is_dir() else mirror.local / remote.name


@contextlib.contextmanager
def mirrored(address: str) -> Iterator[Path]:
    """A folder to work in. The bucket follows it while the block runs, and when it ends in any way."""
    mirror, ended = _Mirror(epath.Path(address), "written"), threading.Event()

    def follow() -> None:
        while not ended.wait(_SECONDS):
            try:
                mirror.upload()
            except FacejaxError as error:
                logger.warning("%s", error)

    try:
        held = mirror.lock.acquire(blocking=False)
    except filelock.Timeout:
        raise FacejaxError(f"Another job is running in {address}. Wait for it, or give another.") from None
    with held:
        with _reaching(address):
            mirror.download()
        caches.set_retained(mirror.entry, True)  # until the bucket has everything
        follower = threading.Thread(target=follow)
        follower.start()
        try:
            yield mirror.local
        finally:
            ended.set()
            follower.join()
            mirror.upload()
            caches.set_retained(mirror.entry, False)
    logger.info("Copied to %s", address)


@contextlib.contextmanager
def _reaching(address: object) -> Iterator[None]:
    try:
        yield
    except FacejaxError:
        raise
    except Exception as error:  # the storage client has many kinds of its own
        raise FacejaxError(f"Cannot copy {address}: {error}. The same command tries again.") from error


class _Mirror:
    def __init__(self, remote: epath.Path, purpose: str) -> None:
        self._is_read_only = purpose == "read"
        get_directory = caches.get_writable_directory if self._is_read_only else caches.get_cache_directory
        self.entry = home = caches.lease_entry(get_directory("buckets") / fingerprint(str(remote), purpose))
        self.remote, self.local = remote, home / "files" / remote.name
        self.lock = filelock.FileLock(home / "lock")
        self._record = home / "copied.json"  # the bucket's stamps when it was last copied, either way
        self._sent: Stamps = {}  # the copy's own stamps at that time

    def _unfinished(self) -> list[str]:
        marker = self.remote / _UNFINISHED
        return json.loads(marker.read_text()) if marker.exists() else []

    def _read_record(self) -> Stamps:
        try:
            return read_json(self._record)
        except FileNotFoundError, ValueError:
            return {}

    def download(self) -> None:
        """If the bucket has not changed, work that a killed job had not yet sent is kept."""
        there = _remote_stamps(self.remote) if self.remote.exists() else {}
        for name in (*self._unfinished(), _UNFINISHED):
            there.pop(name, None)
        there = {name: stamp for name, stamp in there.items() if not _PASSING.search(name)}
        copied, here = self._read_record(), _local_stamps(self.local)
        if self._is_read_only:
            # Files that were not downloaded are a command's results, and one of another size is truncated.
            obsolete_names = here.keys() & copied.keys() - there.keys()
            here = {
                name: stamp for name, stamp in here.items() if name in there and stamp[0] == there[name][0]
            }
        else:
            obsolete_names = here.keys() - there.keys()
        if there != copied:
            for name in obsolete_names:
                (self.local / name).unlink()
            for folder in sorted(filter(Path.is_dir, self.local.rglob("*")), reverse=True):
                if not any(folder.iterdir()):  # Orbax would take it for a checkpoint
                    folder.rmdir()

        def fetch(name: str) -> None:
            with atomically(self.local / name) as written:
                (self.remote / name).copy(written)

        list(map_in_threads(fetch, [n for n in there if n not in here or there[n] != copied.get(n)]))
        write_json(self._record, there)
        here = _local_stamps(self.local)
        self._sent = {name: here[name] if here[name][0] == there[name][0] else [] for name in there}

    def upload(self) -> None:
        with _reaching(self.remote):
            here = _local_stamps(self.local)
            # A listing made while one checkpoint replaces another may hold neither whole.
            if here == self._sent or here.keys() != _local_stamps(self.local).keys():
                return
            for name in set(self._unfinished()) - self._sent.keys():
                (self.remote / name).unlink(missing_ok=True)
            (self.remote / _UNFINISHED).write_text(json.dumps(sorted(here.keys() - self._sent.keys())))
            for name in sorted(here, key=lambda name: here[name][1]):  # so metrics.json is last here too
                if here[name] != self._sent.get(name):
                    epath.Path(self.local / name).copy(self.remote / name, overwrite=True)
            (self.remote / _UNFINISHED).unlink()
            gone, self._sent = self._sent.keys() - here.keys(), self._sent | here
            for name in gone:
                (self.remote / name).unlink(missing_ok=True)
                del self._sent[name]
            write_json(self._record, _remote_stamps(self.remote))


def _remote_stamps(folder: epath.Path, prefix: str = "") -> Stamps:
    stamps: Stamps = {}
    for path in folder.iterdir():
        if path.parent == folder and path.name != "..":  # a bucket allows names that a disk does not
            status = path.stat()
            if status.is_directory:
                stamps |= _remote_stamps(path, f"{prefix}{path.name}/")
            else:
                stamps[prefix + path.name] = [status.length, status.mtime]
    return stamps


def _local_stamps(folder: Path) -> Stamps:
    """Without locks, and without what is still being written."""
    stamps = {}
    for place, _, names in os.walk(folder):
        for path in (Path(place, name) for name in names):
            name = path.relative_to(folder).as_posix()
            if not _PASSING.search(name):
                with contextlib.suppress(FileNotFoundError):
                    stamps[name] = [path.stat().st_size, path.stat().st_mtime_ns]
    return stamps
