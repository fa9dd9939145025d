"""Loops that Python calls as machine code, without the GIL. It is kept in facejax's own cache."""

import contextlib
import functools
import inspect
import pickle
import shutil
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from facejax.runtime import caches
from facejax.runtime.storage import atomically, digest_sources, fingerprint

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_SETTING_UP = threading.RLock()


def cached(function: Callable[..., Any], compiler: Decorator) -> Callable[[], Any]:
    """Gives what one of Numba's decorators makes of the function, which waits until it is first asked for."""
    made: list[Any] = []

    def compiled() -> Any:
        with _SETTING_UP:
            if not made:
                # Numba reads this global setting when it wraps a function. Other users keep their own.
                settings, directory = vars(numba.config), _lease_directory(function)
                theirs, settings["CACHE_DIR"] = settings["CACHE_DIR"], str(directory)
                try:
                    made.append(_retry_if_corrupt(function, compiler, function))
                finally:
                    settings["CACHE_DIR"] = theirs
        return made[0]

    return functools.cache(compiled)


def _lease_directory(function: Callable[..., Any]) -> Path:
    """Numba watches only a kernel's own file, so the directory's name stands for those of its parts."""
    package = Path(inspect.getfile(function)).parent
    code = digest_sources(package, "*.py"), digest_sources(Path(__file__).parent, "vectors.py")
    name = f"{package.name}-{fingerprint(code)}"
    directory = caches.lease_entry(caches.get_writable_directory("compiled") / name)
    if not directory.exists():
        # A read-only cache may hold the code, but Numba reads only a directory that it can write.
        with contextlib.suppress(OSError):
            _copy_files(caches.get_cache_root() / "compiled" / name, directory)
    return directory


def _copy_files(source: Path, destination: Path) -> None:
    """Without their permissions, which `shutil.copytree` would copy."""
    for path in source.glob("*/*.nb[ic]"):
        with atomically(destination / path.relative_to(source)) as temporary:
            shutil.copyfile(path, temporary)


def _retry_if_corrupt(function: Callable[..., Any], load_code: Callable[..., Any], *arguments: Any) -> Any:
    """Calls `load_code`. If a cache file of `function` is truncated, deletes its files and calls again."""
    try:
        return load_code(*arguments)
    except pickle.UnpicklingError, EOFError:
        for path in _lease_directory(function).glob(f"*/*.{function.__name__}-*.nb[ic]"):
            path.unlink(missing_ok=True)
        return load_code(*arguments)


def kernels(**options: Any) -> Decorator:
    """A decorator with these options of Numba's. Compiled code cannot call what it returns."""

    def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
        compiled = cached(function, numba.njit(cache=True, nogil=True, **options))
        return functools.wraps(function)(
            lambda *arguments: _retry_if_corrupt(function, compiled(), *arguments)
        )

    return kernel
