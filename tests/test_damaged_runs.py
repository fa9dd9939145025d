import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import facejax
from facejax import hog_detector
from facejax.config import load_config
from facejax.errors import FacejaxError
from facejax.experiment import train_and_evaluate
from facejax.methods.classical import load_arrays, save_arrays
from facejax.networks.backbones import BACKBONES
from facejax.runtime.storage import read_json, write_json
from tests.test_stored_runs import RELEASE, TEST_BACKBONES

STORED_RUNS = RELEASE / "runs"


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(Path(__file__).parent / "stored/run_1", tmp_path / "run")


def assert_refused(run):
    with pytest.raises(FacejaxError, match="run is damaged"):
        facejax.load(run).predict(run / "first_test_photo.jpg")


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("frozen/params/layer0/conv1/kernel", lambda array: array * np.nan),
        ("top0/params/bias", lambda array: array + np.inf),
        ("top0/batch_stats/body/layer5/conv2/norm/var", np.negative),
        ("frozen/params/layer1/conv1/kernel", lambda array: array[:, :, :4].copy()),
    ],
)
def test_damaged_weights_are_refused(run, name, damage):
    arrays = safetensors.numpy.load((run / "model/weights.safetensors").read_bytes())
    safetensors.numpy.save_file(arrays | {name: damage(arrays[name])}, run / "model/weights.safetensors")
    assert_refused(run)


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("model/network.json", {"frozen_layers": 3}),
        ("model/network.json", {"margins": [1, 2, 3]}),
        ("model.json", {"preparation": {"height": 0, "width": 8}}),
    ],
)
def test_edits_that_do_not_fit_are_refused(run, name, edit):
    write_json(run / name, read_json(run / name) | edit)
    assert_refused(run)


def test_any_method_whose_scores_are_not_numbers_is_refused(photos, tmp_path):
    run = train_and_evaluate(load_config("lr_mt", {"data.path": str(photos)}), tmp_path).folder
    arrays = load_arrays(run / "model")
    save_arrays(run / "model", **arrays | {"weights": arrays["weights"] * np.nan})
    with pytest.raises(FacejaxError, match="is damaged"):
        facejax.load(run).predict(np.zeros((64, 64, 3), np.uint8))


@pytest.mark.parametrize("stored_run", sorted(STORED_RUNS.iterdir()), ids=lambda path: path.name)
def test_any_truncated_model_file_is_refused(stored_run, tmp_path, monkeypatch):
    for backbone in TEST_BACKBONES:
        monkeypatch.setitem(BACKBONES, backbone.name, backbone)
    run = shutil.copytree(stored_run, tmp_path / "run")
    load_model = hog_detector.load if stored_run.name == "hog_detector" else facejax.load
    load_model(run)
    for path in filter(Path.is_file, list((run / "model").rglob("*"))):
        content = path.read_bytes()
        path.write_bytes(content[: len(content) // 2])
        with pytest.raises(FacejaxError, match=r"Copy (it|the run) again"):
            load_model(run)
        path.write_bytes(content)


def test_no_photos_have_no_scores(run):
    assert facejax.load(run).model.scores(np.zeros((0, 64, 64, 3), np.uint8)).shape == (0, 3)
