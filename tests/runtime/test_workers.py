import contextlib
import os
import time

import pytest

from facejax.datasets import load_examples
from facejax.errors import FacejaxError
from facejax.faces.preparation import Preparation
from facejax.runtime import workers
from tfds_builders import base


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setattr(workers, "core_count", lambda: 2)
    with workers.workers(1000, os.getpid) as run:
        deadline = time.monotonic() + 120
        while (worker := run(os.getpid)) == os.getpid():
            assert time.monotonic() < deadline
            time.sleep(0.02)
        yield run
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


def test_a_worker_gives_results_and_errors_whatever_it_prints(run):
    assert run(os.write, 1, b"noise") == 5
    with pytest.raises(ValueError, match="'x'"):
        run(int, "x")
    assert run(divmod, 7, 2) == (3, 1) and run(os.getpid) != os.getpid()


def test_a_worker_cannot_claim_an_accelerator(run):
    assert run(os.getenv, "JAX_PLATFORMS") == "cpu"


@pytest.mark.parametrize(
    ("core_count", "call_count", "gibibytes", "expected"),
    [(32, 10**5, 128, 31), (32, 1000, 128, 5), (32, 10**5, 8, 8), (1, 10**5, 128, 0)],
)
def test_cores_calls_and_memory_limit_the_worker_count(
    core_count, call_count, gibibytes, expected, monkeypatch
):
    monkeypatch.setattr(workers, "core_count", lambda: core_count)
    monkeypatch.setattr(os, "sysconf", {"SC_PAGE_SIZE": 2**12, "SC_PHYS_PAGES": gibibytes * 2**18}.get)
    assert workers.count_workers(call_count) == expected


def test_the_death_of_a_worker_is_told(run):
    with pytest.raises(FacejaxError, match="died"):
        run(os._exit, 1)


def test_work_may_end_before_a_worker_is_ready(monkeypatch, capfd):
    monkeypatch.setattr(workers, "core_count", lambda: 2)
    with workers.workers(1000, os.getpid) as run:
        assert run(abs, -1) == 1
    assert capfd.readouterr().err == ""


def test_a_worker_stores_the_same_bytes_and_names_a_broken_photo(run, photos, tmp_path, monkeypatch):
    def built(name):
        monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / name))
        folder = load_examples(str(table), Preparation(32, 32)).folder
        return [
            file.read_bytes() for pattern in ("*.array_record-*", "*.npy") for file in folder.glob(pattern)
        ]

    table, paths = tmp_path / "labels.csv", sorted(photos.parent.glob("*.jpg"))[:4]
    table.write_text("path,side\n" + "".join(f"{path},{at % 2}\n" for at, path in enumerate(paths)))
    expected = built("threads")
    monkeypatch.setattr(base, "workers", lambda *_: contextlib.nullcontext(run))
    monkeypatch.setattr(base, "map_in_threads", map)  # so that the worker is always free
    assert built("worker") == expected
    (tmp_path / "empty.jpg").touch()
    table.write_text(table.read_text() + "empty.jpg,0\n")
    with pytest.raises(FacejaxError, match="the file is empty"):
        built("worker")
