import os
import subprocess
import sys
from pathlib import Path

import pytest

from facejax.datasets import load_examples
from facejax.errors import FacejaxError
from facejax.faces.preparation import Preparation
from facejax.main import command
from facejax.runtime import caches
from facejax.runtime.storage import digest_sources, fingerprint
from tfds_builders import base
from tfds_builders.label_table import LabelTable

HOLD_LEASE = """
import pathlib, sys
from facejax.runtime import caches
print(caches.lease_entry(pathlib.Path(sys.argv[1])), flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def cache_root(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return tmp_path / "facejax"


@pytest.fixture
def label_table(photos, tmp_path):
    header, *lines = photos.read_text().splitlines()
    (tmp_path / "labels.csv").write_text(
        "\n".join([header, *(f"{photos.parent}/{line}" for line in lines[::7])])
    )
    return str(tmp_path / "labels.csv")


def use_features(name):
    path = caches.lease_entry(caches.get_cache_directory("features") / fingerprint(name)).with_suffix(".npy")
    if not path.exists():
        path.write_bytes(bytes(1000))
    return path


def create_features(*names):
    """With last uses in the order of `names`."""
    with caches.job_scope():
        paths = [use_features(name) for name in names]
    for seconds, path in enumerate(paths):
        for member in (path, path.with_suffix(".lease")):
            os.utime(member, (seconds, seconds))
    return paths


def build_dataset(label_table, side):
    with caches.job_scope():
        return load_examples(label_table, Preparation(height=side, width=side, align="never")).folder


def test_the_least_recently_used_entries_are_evicted(monkeypatch):
    paths = create_features("a", "b", "c", "d")
    monkeypatch.setenv("FACEJAX_CACHE_LIMIT", "3kB")
    with caches.job_scope():
        use_features("a")
        paths.append(use_features("e"))
    assert [path.exists() for path in paths] == [True, False, False, True, True]


def test_a_job_keeps_its_entries_over_the_limit_until_it_succeeds(monkeypatch):
    monkeypatch.setenv("FACEJAX_CACHE_LIMIT", "0")
    with pytest.raises(KeyboardInterrupt), caches.job_scope():
        paths = [use_features("a"), use_features("b")]
        raise KeyboardInterrupt
    assert all(path.exists() for path in paths)
    with caches.job_scope():
        use_features("a")
    assert not list(paths[0].parent.iterdir())


def test_an_entry_is_protected_while_another_process_uses_it(capsys):
    used, unused = create_features("used", "unused")
    arguments = [sys.executable, "-c", HOLD_LEASE, used.with_suffix("")]
    root = Path(__file__).parents[2]
    with subprocess.Popen(arguments, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        command(["cache", "list"])
        _, used_row, unused_row, total = capsys.readouterr().out.splitlines()
        assert used.stem in used_row and "in use" in used_row and "in use" not in unused_row
        assert total.startswith("2.0 kB of 20.0 GB")
        command(["cache", "clear"])
        assert used.exists() and not unused.exists()
        process.kill()
    command(["cache", "clear"])
    assert not used.exists()


def test_clear_deletes_only_cache_entries(cache_root, tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    key = fingerprint("key")
    entries = [
        cache_root / f"datasets/label_table/{key}/1.0.0/shard",
        cache_root / f"features/{key}.growing",
        cache_root / f"trajectories/{key}/0.hog.npy",
        cache_root / f"compiled/kernels-{key}/kernels/loops.nbi",
        cache_root / f"compiled/jit_step-{'0' * 64}-cache",
    ]
    other_files = [
        cache_root / "notes.txt",
        cache_root / "features/mine.npy",
        cache_root / "datasets/mine/dataset_info.json",
        tmp_path / "tfds/mnist/3.0.1/shard",
        tmp_path / f"tfds/label_table/{key}/1.0.0/shard",
        tmp_path / "linked/photo.jpg",
    ]
    for path in entries + other_files:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("content")
    (cache_root / f"trajectories/{key}/link").symlink_to(tmp_path / "linked")
    (cache_root / f"trajectories/{fingerprint('link')}").symlink_to(tmp_path / "linked")
    command(["cache", "clear"])
    assert [path for path in entries + other_files if path.exists()] == other_files


@pytest.mark.parametrize("uses_tfds_data_dir", [False, True])
def test_a_prepared_dataset_is_retained(uses_tfds_data_dir, label_table, tmp_path, monkeypatch, capsys):
    if uses_tfds_data_dir:
        monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    cached = build_dataset(label_table, 32)
    assert cached.exists()
    monkeypatch.setenv("FACEJAX_CACHE_LIMIT", "0")
    command(["prepare", label_table, "--config.input.align=never"])
    prepared = Path(capsys.readouterr().out.splitlines()[-1])
    assert not cached.exists()
    command(["cache", "clear"])
    assert (prepared / "dataset_info.json").is_file()


def test_a_cached_dataset_given_as_the_data_is_in_use(label_table):
    cached = build_dataset(label_table, 32)
    with caches.job_scope():
        load_examples(str(cached), Preparation(height=32, width=32, align="never"))
        command(["cache", "clear"])
        assert cached.exists()


def test_the_dataset_key_covers_the_kernels_that_run_the_detector(label_table, tmp_path, monkeypatch):
    package = tmp_path / "package"
    package.mkdir()
    for directory in set(base.PACKAGE_DIRECTORY.iterdir()) - {base.PACKAGE_DIRECTORY / "kernels"}:
        (package / directory.name).symlink_to(directory)
    (package / "kernels").mkdir()
    monkeypatch.setattr(base, "PACKAGE_DIRECTORY", package)
    listing, directories = LabelTable.list_photos(Path(label_table)), []
    for code in ("old", "old", "new"):
        (package / "kernels/loops.py").write_text(code)
        directories.append(LabelTable(listing, Preparation(align="always")).folder)
    assert directories[0] == directories[1] != directories[2]


def test_a_source_pattern_that_matches_nothing_raises(tmp_path):
    (tmp_path / "present.py").touch()
    with pytest.raises(RuntimeError, match=r"'moved/\*\.py' matches no file"):
        digest_sources(tmp_path, "*.py", "moved/*.py")


@pytest.mark.parametrize(("text", "expected"), [("0", 0), ("1500", 1500), ("1.5 gb", 15e8), ("2M", 2e6)])
def test_the_limit_has_decimal_units(text, expected, monkeypatch):
    monkeypatch.setenv("FACEJAX_CACHE_LIMIT", text)
    assert caches.get_size_limit() == expected


def test_an_invalid_limit_is_refused(monkeypatch):
    monkeypatch.setenv("FACEJAX_CACHE_LIMIT", "-1")
    with pytest.raises(SystemExit, match="FACEJAX_CACHE_LIMIT is '-1'"):
        command(["cache", "clear"])


def test_the_fallback_cache_must_be_private(cache_root):
    cache_root.touch()
    fallback_root = caches.get_writable_directory("compiled").parent
    fallback_root.chmod(0o777)
    with pytest.raises(FacejaxError, match=r"other users have access.*XDG_CACHE_HOME"):
        caches.get_writable_directory("compiled")


def test_only_the_newest_checksums_are_kept(monkeypatch):
    monkeypatch.setattr(caches, "_MAX_CHECKSUM_COUNT", 2)
    paths = [caches.get_cache_directory("written") / (digit * 64) for digit in "3120"]
    for seconds, path in enumerate(paths):
        path.touch()
        os.utime(path, (seconds, seconds))
    caches.evict_entries()
    assert [path.exists() for path in paths] == [False, False, True, True]
