"""Finding the photos or clips in a folder, and working through many files at once."""

import collections
import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from facejax.errors import FacejaxError

_PHOTO_SUFFIX = re.compile(r"\.(jpe?g|jpe|jfif|png|webp|hei[cf]|hif|avif|tiff?|bmp|gif|p[bgpn]m)", re.I)
_CLIP_SUFFIX = re.compile(r"\.(mp4|m4v|mov|3gp|avi|mkv|webm|flv|mpe?g|m2?ts)", re.I)
_PHOTO_START = re.compile(
    rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|....ftyp(hei[cxms]|hev[cxms]|m[is]f1)|II[*+]\0|MM\0[*+]"
    rb"|BM....\0\0\0\0|GIF8[79]a|P[1-6]\s+(#[^\n]*\n\s*)*\d+\s+\d+\s",
    re.DOTALL,
)
_SYSTEM_NAMES = {"thumbs.db", "__macosx", "@eadir", "$recycle.bin"}


def find_images(folder: Path) -> list[Path]:
    """The photos at any depth, sorted. A broken one is listed too, so that its reader can report it."""
    return [
        path for path in _walk(folder, frozenset()) if is_photo_name(path.name) or _starts_like_a_photo(path)
    ]


def find_clips(folder: Path) -> list[Path]:
    """The clips at any depth, sorted."""
    return [path for path in _walk(folder, frozenset()) if is_clip_name(path.name)]


def is_photo_name(name: str) -> bool:
    return bool(_PHOTO_SUFFIX.fullmatch(name, name.rfind(".")))


def is_clip_name(name: str) -> bool:
    return bool(_CLIP_SUFFIX.fullmatch(name, name.rfind(".")))


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    if folder.resolve() in ancestors:  # a link that leads back up
        return
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise FacejaxError(f"Cannot list the folder {folder}: {error.strerror}.") from error
    for path in paths:
        if path.name.startswith(".") or path.name.casefold() in _SYSTEM_NAMES:
            continue
        if path.is_dir():
            yield from _walk(path, ancestors | {folder.resolve()})
        else:
            yield path


def _starts_like_a_photo(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return bool(_PHOTO_START.match(file.read(256)))


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def digest(path: Path) -> str:
    """SHA-256 of the file's bytes, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 0
) -> Iterator[Result]:
    """Like `map`, on every core that this process may use, and only a few items `ahead` of the reader."""
    cores = core_count()
    pool = ThreadPoolExecutor(min(cores, ahead or cores))
    pending: collections.deque[Future[Result]] = collections.deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > (ahead or 4 * cores):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
