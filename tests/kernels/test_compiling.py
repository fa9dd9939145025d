import os

import numba
import pytest

from facejax.kernels.compiling import cached, kernels
from facejax.runtime import caches


def return_one():
    return 1


@pytest.fixture(autouse=True)
def private_directories(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def test_a_cache_that_cannot_be_created_falls_back_to_a_temporary_one(tmp_path):
    (tmp_path / "cache").touch()
    assert kernels()(return_one)() == 1
    assert list(tmp_path.glob("facejax-cache-*/compiled/**/*.nbc"))


def test_the_code_in_a_read_only_cache_is_not_compiled_again(monkeypatch):
    def refuse_write(**_):
        raise PermissionError

    kernels()(return_one)()
    monkeypatch.setattr(caches, "tempfile", type("ReadOnly", (), {"TemporaryFile": refuse_write}))
    dispatcher = cached(return_one, numba.njit(cache=True))()
    assert dispatcher() == 1
    assert "facejax-cache-" in dispatcher.stats.cache_path and not dispatcher.stats.cache_misses


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("fraction", [0, 0.5])
@pytest.mark.parametrize(
    "compile_and_call",
    [
        lambda: kernels()(return_one)(),
        lambda: cached(return_one, numba.cfunc("int64()", cache=True))().ctypes(),
    ],
)
def test_truncated_code_is_compiled_again(compile_and_call, fraction, suffix, tmp_path):
    compile_and_call()
    [path] = tmp_path.rglob(f"*.{suffix}")
    byte_count = int(fraction * path.stat().st_size)
    os.truncate(path, byte_count)
    assert compile_and_call() == 1 and path.stat().st_size > byte_count
