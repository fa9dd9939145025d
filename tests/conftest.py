import os
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    """Keeps tests out of the user's caches, except for downloaded weights."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(user_cache / "huggingface")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("TFDS_DATA_DIR", raising=False)
        yield


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the real photos in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """A label table of 10 rendered people with 18 photos each. Tests that change it work on a copy."""
    from tfds_builders.drawing.portraits import portraits

    folder = tmp_path_factory.mktemp("photos")
    lines = ["path,subject,pose,glasses"]
    for portrait in portraits(10, seed=0):
        (folder / portrait.name).write_bytes(portrait.render())
        lines.append(
            f"{portrait.name},{portrait.subject},{portrait.labels['pose']},{portrait.labels['glasses']}"
        )
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder / "labels.csv"


@pytest.fixture(scope="session")
def tiny(photos):
    """Settings that make a ResNet config run on `photos` in seconds."""
    return {
        "data.path": str(photos),
        "input.align": "never",
        "input.height": 64,
        "input.width": 64,
        "network.backbone": "tiny_random",
        "network.taps": ((1, 4), (4, 1)),
        "training.range_test_steps": 4,
        # So that these few photos get a single split and fine-tuning, as a larger dataset does.
        "protocol.min_holdout_count": 0,
        "training.min_validation_count": 0,
    }


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """A label table of 4 rendered people with two smiles each, which differ only in their timing."""
    from tfds_builders.drawing.smiles import smiles

    folder = tmp_path_factory.mktemp("clips")
    lines = ["path,subject,timing"]
    for smile in smiles(4, seed=0):
        (folder / smile.name).write_bytes(smile.render())
        lines.append(f"{smile.name},{smile.subject},{smile.labels['timing']}")
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder / "labels.csv"
