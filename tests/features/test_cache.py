import concurrent.futures
import errno
import os
import types

import numpy as np
import pytest

from facejax.errors import FacejaxError
from facejax.features.cache import cached_features

VALUES = np.arange(33, dtype=np.float32).reshape(11, 3)
EXAMPLES = type(
    "Examples",
    (),
    {
        "__len__": lambda _: len(VALUES),
        "inputs": lambda _, rows: rows,
        "image_fingerprint": "numbers",
        "preparation": types.SimpleNamespace(noun="photo"),
    },
)()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "facejax/features"


def features(seen, error=None):
    def function(rows):
        if error and 6 in rows:
            raise error
        seen.extend(rows.tolist())
        return VALUES[rows]

    return cached_features(EXAMPLES, "key", function, 2)[np.arange(len(VALUES))]


@pytest.mark.parametrize(("lost", "first"), [(0, 6), (5, 4), (150, 0)])
def test_a_stopped_job_leaves_no_features_and_the_next_goes_on_from_its_last_whole_batch(cache, lost, first):
    with pytest.raises(KeyboardInterrupt):
        features([], KeyboardInterrupt)
    [growing] = cache.glob("*.growing")
    assert not list(cache.glob("*.npy"))
    os.truncate(growing, growing.stat().st_size - lost)
    np.testing.assert_array_equal(features(seen := []), VALUES)
    assert sorted(seen) == list(range(first, 11)) and not growing.exists()


@pytest.mark.parametrize(("lost_bytes", "first_row"), [(1, 10), (50, 6), (200, 0), (260, 0)])
def test_truncated_features_are_computed_again_from_the_last_complete_batch(cache, lost_bytes, first_row):
    features([])
    [path] = cache.glob("*.npy")
    os.truncate(path, path.stat().st_size - lost_bytes)
    np.testing.assert_array_equal(features(seen := []), VALUES)
    assert sorted(seen) == list(range(first_row, 11))


def test_jobs_on_one_cache_do_the_work_once(cache):
    seen = []
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for found in pool.map(features, [seen] * 4):
            np.testing.assert_array_equal(found, VALUES)
    assert sorted(seen) == list(range(11))


def test_a_full_disk_is_named_and_its_space_given_back(cache):
    with pytest.raises(FacejaxError, match=r"No space left.*XDG_CACHE_HOME"):
        features([], OSError(errno.ENOSPC, "No space left on device"))
    assert not any(path.stat().st_size for path in cache.glob("*.growing"))


def test_features_are_made_again_once_their_code_has_changed(cache, tmp_path, monkeypatch):
    monkeypatch.setattr("facejax.features.cache.PACKAGE_DIRECTORY", tmp_path)
    monkeypatch.setattr("facejax.features.cache._MAKERS", ["features/*.py"])
    (tmp_path / "features").mkdir()
    for code, count in (("old", 11), ("old", 0), ("new", 11)):
        (tmp_path / "features/hog.py").write_text(code)
        features(seen := [])
        assert len(seen) == count
