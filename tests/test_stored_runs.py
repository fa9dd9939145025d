"""Each directory in stored/ was written by an earlier release, and is never regenerated."""

import gzip
import json
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from orbax.checkpoint import CheckpointManager, StandardCheckpointer

import facejax
from facejax import runs
from facejax.faces.tracking import Clip
from facejax.main import command
from facejax.networks.backbones import BACKBONES, Backbone
from tests.files import rows_of

STORED = Path(__file__).parent / "stored"
RELEASE = STORED / "c865a54"  # written by stored/generate.py
EXPECTED = json.loads((RELEASE / "expected.json").read_text())
# The random backbones that generate.py registers.
TEST_BACKBONES = (
    Backbone("tiny_vit", "", "", depths=(1, 1, 1, 1), width=64, transformer="clip", patch=8, places=6),
    Backbone("narrow_resnet", "", "", depths=(1, 1, 1, 1), width=4),
)


@pytest.fixture
def release_copy(tmp_path, monkeypatch):
    """Changes to a writable copy of RELEASE, which the stored paths are relative to."""
    monkeypatch.chdir(shutil.copytree(RELEASE, tmp_path / "release"))


def predict_stored_inputs(run_directory, name):
    """Pairs each prediction that is stored for run `name` with the row that `run_directory` gives."""
    predictions = EXPECTED["predictions"][name]
    assert predictions
    rows = facejax.load(run_directory).predict([RELEASE / prediction["path"] for prediction in predictions])
    return zip(predictions, rows, strict=True)


def read_run_files(run_directory):
    paths = (path for path in run_directory.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in paths if path.name not in (".lock", "config.json")}


@pytest.mark.parametrize("version", range(1, runs.FORMAT + 1))
def test_a_stored_run_of_every_format_opens_whole(version, tmp_path):
    folder = shutil.copytree(STORED / f"run_{version}", tmp_path / "run")
    expected = rows_of(folder / "predictions.csv")[0]
    [row] = facejax.load(folder).predict(folder / "first_test_photo.jpg")
    assert row["pose"] == expected["pose"]
    # The run is in int8, whose rounding moves this by up to 0.02 from one processor or release to another.
    assert row["pose_confidence"] == pytest.approx(float(expected["pose_confidence"]), abs=0.025)
    assert len(set(runs.read_fitted(folder).subjects)) == 4
    command(["compare", str(folder), "--output", str(tmp_path / "compared")])
    command(["export", str(folder)])
    assert (folder / "export/model.onnx").is_file()


@pytest.mark.parametrize("name", EXPECTED["predictions"])
def test_stored_run_reproduces_predictions(name, monkeypatch):
    for backbone in TEST_BACKBONES:
        monkeypatch.setitem(BACKBONES, backbone.name, backbone)
    for expected, row in predict_stored_inputs(RELEASE / "runs" / name, name):
        assert (row["status"], row[expected["attribute"]]) == ("ok", expected["label"])
        confidence = row[f"{expected['attribute']}_confidence"]
        assert confidence == pytest.approx(expected["confidence"], abs=expected["tolerance"])


@pytest.mark.parametrize("name", EXPECTED["temporal_scores"])
def test_stored_temporal_run_reproduces_scores(name):
    """On a preprocessed clip, since these models amplify the rounding errors of face tracking."""
    with np.load(RELEASE / "inputs/preprocessed_clip.npz") as arrays:
        clip = Clip(arrays["frames"], arrays["landmarks"], arrays["found"], arrays["rate"].item())
    scores = facejax.load(RELEASE / "runs" / name).model.scores([clip])
    np.testing.assert_allclose(scores, EXPECTED["temporal_scores"][name], atol=0.01)


def test_stored_hog_detector_reproduces_detections():
    [detected] = facejax.detect(RELEASE / "inputs/scene.png", model=RELEASE / "runs/hog_detector")
    np.testing.assert_allclose(detected.boxes, EXPECTED["detections"]["boxes"], atol=0.5)
    np.testing.assert_allclose(detected.scores, EXPECTED["detections"]["scores"], atol=0.01)


def test_unfinished_run_resumes_from_checkpoint(release_copy):
    with mock.patch.object(
        CheckpointManager, "save", autospec=True, side_effect=CheckpointManager.save
    ) as save:
        command([*EXPECTED["resume_arguments"], "--workdir", "unfinished"])
    # The stored checkpoint is at step 14 of 56, and an epoch has 7 steps. A restart would first save step 7.
    assert save.call_args_list[0].args[1] > 14
    checkpoint = StandardCheckpointer().restore(Path("unfinished/checkpoints/56/default").resolve())
    np.testing.assert_allclose(
        checkpoint["curves"]["train/loss"][1:], EXPECTED["resumed_train_losses"], rtol=0.1
    )

    # runs/rn_mt is the same run, resumed by the release. Raw scores do not depend on the calibration method.
    with np.load("unfinished/scores.npz") as actual, np.load("runs/rn_mt/scores.npz") as expected:
        assert actual["paths"].tolist() == expected["paths"].tolist()
        np.testing.assert_allclose(actual["scores"], expected["scores"], atol=0.1)
    for expected, row in predict_stored_inputs("unfinished", "rn_mt"):
        assert row[expected["attribute"]] == expected["label"]


def test_finished_run_is_not_retrained(release_copy):
    expected = read_run_files(Path("runs/rn_mt"))
    command([*EXPECTED["resume_arguments"], "--workdir", "runs/rn_mt"])
    assert read_run_files(Path("runs/rn_mt")) == expected


def test_stored_dataset_trains_with_default_input_settings(release_copy):
    for path in list(Path("dataset").glob("*.gz")):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
        path.unlink()
    flags = ["--config.data.path=dataset", "--config.network.backbone=tiny_random"]
    command(["train", "--config", "rn_mt", "--workdir", "run", *flags, "--config.training.epochs=0"])
    assert json.loads(Path("run/metrics.json").read_text())["mean_accuracy"] > 0.6  # chance is 0.42
