import dataclasses
import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import jax
import numpy as np
import onnx
import onnxruntime
import pytest
from flax import traverse_util
from PIL import Image
from scipy.special import softmax

from facejax.config import load_config
from facejax.data import schema
from facejax.errors import FacejaxError
from facejax.experiment import train_and_evaluate
from facejax.export.command import write_export
from facejax.export.timm_files import body_tensors, head_tensors
from facejax.faces.preparation import decode, prepare
from facejax.networks.attributes import averaged, network
from facejax.networks.forms import in_form
from facejax.networks.layout import Form
from facejax.networks.pretrained import timm_names
from facejax.predictor import Predictor

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests/stored"
# Runs the script where facejax and its other libraries cannot be imported.
ISOLATED_SCRIPT = """import runpy, sys
sys.modules.update(dict.fromkeys(["facejax", "jax", "numba", "scipy", "onnx", "safetensors"]))
runpy.run_path("label_onnx.py")"""


def run_script(directory, paths):
    output = subprocess.check_output([sys.executable, "-B", "-c", ISOLATED_SCRIPT, *paths], cwd=directory)
    return [json.loads(line) for line in output.splitlines()]


def load_float32_predictor(run):
    predictor = Predictor(run)
    if getattr(predictor.model, "margins", ()):  # then every photo has a low margin, and is run in float32
        predictor.model = dataclasses.replace(predictor.model, margins=[np.inf] * len(predictor.card.schema))
    return predictor


def assert_rows_match_predict(rows, run, paths):
    # Rounding in the detector moves an aligned crop by thousandths of a pixel, which JPEG amplifies.
    float32_tolerance = 0.02 if Predictor(run).card.preparation.is_aligned else 0.005
    for predictor, tolerance in ((Predictor(run), 0.05), (load_float32_predictor(run), float32_tolerance)):
        predictor.familiarity = None  # an export has no out-of-distribution detection
        for row, expected in zip(rows, predictor.predict(paths), strict=True):
            assert row == pytest.approx({key: expected[key] for key in row}, abs=tolerance)


def prepare_images(run, paths):
    preparation = Predictor(run).card.preparation
    return np.array([decode(prepare(path, preparation)) for path in paths])


@pytest.fixture(scope="module")
def network_run(tiny, tmp_path_factory):
    config = load_config(
        "rn_mt",
        tiny
        | {
            "network.precision": "int8",
            "training.epochs": 0.0,
            "input.align": "always",
            "input.width": 56,
            # With a crop that is enlarged, and two scales that round to one size.
            "network.taps": ((1, 2), (2, 1, 0.5), (2, 1, 0.55), (3, 3, 1, 0.6), (4, 1), (4, 1, 0.5, 0.75)),
        },
    )
    return train_and_evaluate(config, tmp_path_factory.mktemp("network")).folder


@pytest.fixture(scope="module")
def linear_run(tmp_path_factory):
    settings = {"data.rendered_people": 6, "input.height": 36, "input.width": 32, "method.colour": False}
    config = load_config("lr_mt", settings | {"data.attributes": "pose,emotion", "protocol.name": "holdout"})
    return train_and_evaluate(config, tmp_path_factory.mktemp("linear")).folder


@pytest.fixture(scope="module", params=["network_run", "linear_run"])
def run(request):
    folder = request.getfixturevalue(request.param)
    write_export(folder)
    return folder


def test_graph_matches_predictor_on_the_same_inputs(run, photos):
    onnx.checker.check_model(run / "export/model.onnx")
    images = prepare_images(run, sorted(photos.parent.glob("SUB*"))[::16])
    [actual] = onnxruntime.InferenceSession(run / "export/model.onnx").run(None, {"images": images})
    predictor = load_float32_predictor(run)
    expected = predictor.calibration.apply(predictor.card.schema, predictor.model.scores(images))
    np.testing.assert_allclose(actual, expected, atol=0.005)


def test_script_matches_predict_without_facejax(run, photos, tmp_path):
    paths = sorted(map(str, photos.parent.glob("SUB*")))[::16]
    Image.open(paths[0]).rotate(90, expand=True).save(tmp_path / "sideways.png")
    Image.new("RGB", (90, 70), "teal").save(tmp_path / "blank.png")
    paths += [str(tmp_path / name) for name in ("sideways.png", "blank.png", "missing.png")]
    rows = run_script(run / "export", paths)
    assert len(rows) == len(paths) > 8 and len({row["pose"] for row in rows[:-3]}) > 1
    blank_status = "ok" if Predictor(run).card.preparation.align == "never" else "no_face"
    assert [row["status"] for row in rows[-3:]] == ["ok", blank_status, "unreadable"]
    assert_rows_match_predict(rows, run, paths)


@pytest.mark.parametrize("name", ["c865a54/runs/rn_mt", "c865a54/runs/lr_mt"])
def test_export_of_stored_run_matches_predict(name, tmp_path):
    write_export(STORED / name, tmp_path)
    paths = sorted(map(str, (STORED / "c865a54/inputs").glob("SUB1*.jpg")))
    assert_rows_match_predict(run_script(tmp_path, paths), STORED / name, paths)


def test_an_export_holds_no_subject_or_path(run, photos):
    secrets = ["SUB1", "labels.csv", photos.parent.name, str(run), str(ROOT)]
    for path in filter(Path.is_file, (run / "export").rglob("*")):
        assert not [secret for secret in secrets if secret.encode() in path.read_bytes()], path


def test_the_card_gives_the_scores_and_says_if_they_are_rendered(run):
    card, summary = (run / "export/README.md").read_text(), json.loads((run / "metrics.json").read_text())
    assert "| {examples} | {accuracy:.1%} |".format(**summary["attributes"]["pose"]) in card
    assert ("rendered" in card) == summary["data"]["rendered"]


def test_timm_tensors_reproduce_scores_when_read_as_documented(network_run, photos):
    model = load_float32_predictor(network_run).model
    layout, state, flat = model.layout, body_tensors(model), {}
    for unit, (convolution, norm) in timm_names(layout.backbone).items():
        flat["params", *unit, "kernel"] = state[f"{convolution}.weight"].transpose(2, 3, 1, 0)
        flat |= {
            ("params", *unit, "norm", ours): state[f"{norm}.{theirs}"]
            for ours, theirs in [("scale", "weight"), ("bias", "bias")]
        }
        flat |= {
            ("batch_stats", *unit, "norm", name): state[f"{norm}.running_{name}"] for name in ("mean", "var")
        }
    layers = range(layout.backbone.layer_count)
    variables = in_form(layout.backbone, traverse_util.unflatten_dict(flat), Form(), layers)
    apply_backbone = jax.jit(network(layout.backbone, Form(), 0, len(layers)).apply)
    images = prepare_images(network_run, sorted(photos.parent.glob("SUB1*"))[:3])
    heads = head_tensors(model, images.shape[1:3])
    logits, epsilon = heads.pop("bias"), heads.pop("root_epsilon")
    for key, kernel in heads.items():
        stage, grid, rows, columns, top, left = map(int, key.split("/")[1:])
        crops = images[:, top : images.shape[1] - top, left : images.shape[2] - left]
        inputs = np.array([cv2.resize(crop, (columns, rows), interpolation=cv2.INTER_AREA) for crop in crops])
        maps = apply_backbone(variables, inputs)[layout.backbone.stage_end(stage)]
        logits = logits + np.einsum("nijc,lcij->nl", np.sqrt(averaged(maps, grid, grid) + epsilon), kernel)
    scores = np.hstack([softmax(logits[:, part], axis=1) for part in schema.columns(model.schema)])
    np.testing.assert_allclose(scores, model.scores(images), atol=0.002)


def changed(run, folder, name, change):
    shutil.copytree(run, folder, ignore=shutil.ignore_patterns("export"), dirs_exist_ok=True)
    (folder / name).write_text(json.dumps(change(json.loads((folder / name).read_text()))))


def test_a_model_that_stores_photos_is_refused_by_name(photos, tmp_path):
    settings = {"data.path": str(photos), "input.height": 32, "input.width": 32, "protocol.name": "holdout"}
    train_and_evaluate(load_config("svm_mt", settings), tmp_path)
    with pytest.raises(FacejaxError, match=r"SVM-MT .* stores training photos.* support vectors"):
        write_export(tmp_path)
    assert not (tmp_path / "export").exists()


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("model.json", {"method": "face_space"}, "nearest-neighbour gallery"),
        ("config.json", {"method": {"classifier": "RBFNetwork"}}, "RBF centres"),
        ("model.json", {"method": "features_classifier"}, "features_classifier, which has no export"),
        ("model.json", {"preparation": {"rate": 25}}, "takes clips"),
        ("fitted.json", {"subjects": ["Front", "up", "unlabelled"]}, "names of its subjects"),
    ],
)
def test_other_refusals_say_why(linear_run, tmp_path, name, changes, message):
    changed(linear_run, tmp_path, name, lambda stored: stored | changes)
    with pytest.raises(FacejaxError, match=message):
        write_export(tmp_path)


def test_an_export_replaces_its_own_files_and_no_others(linear_run, tmp_path):
    write_export(linear_run, tmp_path)
    write_export(linear_run, tmp_path)
    (tmp_path / "README.md").write_text("My notes")
    with pytest.raises(FacejaxError, match=r"README\.md is not as facejax wrote it"):
        write_export(linear_run, tmp_path)
    assert (tmp_path / "README.md").read_text() == "My notes"
    with pytest.raises(FacejaxError, match="holds faces"):
        write_export(linear_run, linear_run)


def test_manual_shows_exported_script():
    script = (ROOT / "facejax/export/templates/label_onnx.py.txt").read_text()
    assert script in (ROOT / "docs/export.md").read_text()
