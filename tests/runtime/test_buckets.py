"""Against a filesystem in memory. No test here makes a storage client."""

import csv
import shutil
import time

import fsspec
import pytest
from etils import epath
from fsspec.implementations.memory import MemoryFileSystem

from facejax.commands import launching
from facejax.errors import FacejaxError
from facejax.main import command
from facejax.runtime import buckets, caches


class Bucket(MemoryFileSystem):
    protocol, cachable = "gs", False

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(str(path).removeprefix("gs://"))

    def info(self, path, **options):
        found = super().info(path, **options)
        return found | {"mtime": found.get("created")}


@pytest.fixture
def bucket(monkeypatch):
    memory = Bucket()
    memory.store, memory.pseudo_dirs = {}, [""]
    monkeypatch.setattr(epath.gpath, "_is_tf_installed", lambda: False)
    monkeypatch.setattr(
        epath.backend.fsspec_backend,
        "_get_filesystem",
        lambda name: fsspec.filesystem("file") if name == "file" else memory,
    )
    delete_local_copies()
    return memory


@pytest.fixture
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def delete_local_copies():
    shutil.rmtree(caches.get_cache_directory("buckets"))


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def write(path, text="text"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_a_run_from_a_bucket_to_a_bucket_predicts_elsewhere(bucket, tiny, photos, tmp_path):
    for path in photos.parent.iterdir():
        bucket.pipe(f"gs://b/faces/{path.name}", path.read_bytes())
    settings = tiny | {"data.path": "gs://b/faces/labels.csv"}
    flags = [f"--config.{name}={value}" for name, value in settings.items()]
    command(["train", "--config=rn_mt", "--workdir=gs://b/run", *flags])
    delete_local_copies()
    [tested, *_] = csv.DictReader(bucket.cat("gs://b/run/predictions.csv").decode().splitlines())
    command(["predict", "gs://b/run", str(photos.parent / tested["path"]), f"--output={tmp_path}/new.csv"])
    [found] = csv.DictReader((tmp_path / "new.csv").read_text().splitlines())
    assert (found["pose"], found["pose_confidence"]) == (tested["pose"], tested["pose_confidence"])


def test_files_go_up_as_they_appear_but_not_half_written_ones(bucket, monkeypatch):
    monkeypatch.setattr(buckets, "_SECONDS", 0.01)
    with buckets.mirrored("gs://b/run") as folder:
        write(folder / "checkpoints/2.orbax-checkpoint-tmp/weights")
        write(folder / "checkpoints/1/weights")
        for _ in range(3000):
            if not bucket.exists("gs://b/run/checkpoints/1/weights"):
                time.sleep(0.01)
        assert bucket.exists("gs://b/run/checkpoints/1/weights")
        with pytest.raises(FacejaxError, match="Another job"), buckets.mirrored("gs://b/run"):
            pass
        shutil.rmtree(folder / "checkpoints/1")
        write(folder / "checkpoints/3/weights")
    assert bucket.find("gs://b/run") == ["/b/run/checkpoints/3/weights"]


@pytest.mark.parametrize(("same_machine", "step"), [(True, 2), (False, 1)])
def test_a_broken_upload_leaves_a_whole_checkpoint(bucket, same_machine, step, monkeypatch):
    with buckets.mirrored("gs://b/run") as folder:
        write(folder / "1/a"), write(folder / "1/b")
    opened = bucket.open

    def failing(path, *arguments, **options):
        if path.endswith("2/b"):
            raise ConnectionError("no route")
        return opened(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(bucket, "open", failing)
        with pytest.raises(FacejaxError, match="no route"), buckets.mirrored("gs://b/run") as folder:
            shutil.rmtree(folder / "1")
            write(folder / "2/a"), write(folder / "2/b")
    assert bucket.exists("gs://b/run/2/a")
    if not same_machine:
        delete_local_copies()
    with buckets.mirrored("gs://b/run") as folder:
        assert {f"{step}/a", f"{step}/b"} <= set(names(folder))
        assert same_machine or not (folder / "2").exists()


def test_a_copy_follows_the_bucket(bucket):
    bucket.pipe({"gs://b/faces/a.jpg": b"a", "gs://b/faces/old/b.jpg": b"b"})
    assert names(buckets.fetched("gs://b/faces")) == ["a.jpg", "old/b.jpg"]
    bucket.rm("gs://b/faces/old/b.jpg")
    bucket.pipe("gs://b/faces/a.jpg", b"changed")
    folder = buckets.fetched("gs://b/faces")
    assert [path.read_bytes() for path in folder.iterdir()] == [b"changed"]


def test_a_copy_keeps_local_results_and_replaces_truncated_files(bucket, empty_cache):
    bucket.pipe({"gs://b/run/weights": b"weights"})
    with caches.job_scope():
        directory = buckets.fetched("gs://b/run", is_retained=True)
    write(directory / "evaluations/suspects.csv")
    (directory / "weights").write_bytes(b"wei")
    bucket.pipe("gs://b/run/notes", b"notes")
    command(["cache", "clear"])
    assert names(buckets.fetched("gs://b/run")) == ["evaluations/suspects.csv", "notes", "weights"]
    assert (directory / "weights").read_bytes() == b"weights"


def test_a_workdir_is_cleared_only_once_it_is_uploaded(bucket, empty_cache, monkeypatch):
    def fail(*_, **__):
        raise ConnectionError("no route")

    with monkeypatch.context() as patch:
        patch.setattr(bucket, "open", fail)
        with pytest.raises(FacejaxError), caches.job_scope(), buckets.mirrored("gs://b/run") as directory:
            write(directory / "checkpoint")
    command(["cache", "clear"])
    with caches.job_scope(), buckets.mirrored("gs://b/run"):
        assert names(directory) == ["checkpoint"]
    command(["cache", "clear"])
    assert not directory.exists() and bucket.exists("gs://b/run/checkpoint")


def test_missing_data_and_other_paths_in_a_bucket_are_refused(bucket):
    with pytest.raises(FacejaxError, match="no file or folder gs://b/none"):
        launching.run_command(print, {"data": "gs://b/none"})
    with pytest.raises(FacejaxError, match=r"gs://b/out\.csv must be local"):
        launching.run_command(print, {"output": "gs://b/out.csv"})
