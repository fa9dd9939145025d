import csv
import shutil

import cv2
import numpy as np
import pytest

from facejax import hog_detector
from facejax.config import load_config
from facejax.errors import FacejaxError
from facejax.evaluation.detection import BOX_FILE, score_detections
from facejax.hog_detector import experiment
from facejax.hog_detector.material import hold_out
from facejax.main import command
from facejax.runtime.storage import read_json, write_json
from tfds_builders.detection import load_material

SMALL = {"data.rendered_people": 4, "method.negatives": 1500, "method.hard_negatives": 500}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return experiment.train_and_evaluate(load_config("hog_detector", SMALL), tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def material():
    return load_material("", "", 4)


@pytest.fixture
def folder(tmp_path, material):
    for name, images in {
        "faces": material.crops[::4],
        "backgrounds": material.scenes[:6],
        "test": material.test_photos[:2],
    }.items():
        (tmp_path / "data" / name).mkdir(parents=True)
        for number, image in enumerate(images):
            cv2.imwrite(str(tmp_path / "data" / name / f"{number}.png"), image)
    lines = [
        f"{number}.png {x1 + 1} {y1 + 1} {x2} {y2}\n"
        for number in range(2)
        for x1, y1, x2, y2 in material.test_boxes[number]
    ]
    (tmp_path / "data" / "test" / BOX_FILE).write_text("".join(lines))
    return tmp_path / "data"


def test_a_run_learns_to_find_rendered_faces_and_says_that_they_are_rendered(run):
    summary, page = read_json(run / "metrics.json"), (run / "report.html").read_text()
    assert summary["average_precision"] > 0.9
    assert summary["training"]["hard_negatives"] > 0
    for text in ("The data is rendered", "learned template", "Sample detections", "against false positives"):
        assert text in page


def test_a_moved_run_gives_the_boxes_of_its_predictions(run, material, tmp_path):
    detector = hog_detector.load(shutil.copytree(run, tmp_path / "moved"))
    boxes, scores = detector.detect(material.test_photos[0])
    rows = list(csv.reader((run / "predictions.csv").read_text().splitlines()))
    stored = np.array([row[1:6] for row in rows if row[0] == "test0.png"], float)
    assert len(boxes)
    np.testing.assert_allclose(np.c_[boxes, scores], stored[stored[:, 4] >= detector.threshold], atol=0.051)


@pytest.mark.parametrize(
    "damage",
    [
        {"template": [[[0.0]]]},
        {"template": [[["nan"] * 31]]},
        {"cell_size": 2.5},
        {"second_look": {"kernels": [[0.0]] * 4, "biases": [[0.0]] * 4}},
    ],
)
def test_a_damaged_model_is_refused(run, tmp_path, damage):
    path = shutil.copytree(run, tmp_path / "copy") / "model" / "detector.json"
    write_json(path, read_json(path) | damage)
    with pytest.raises(FacejaxError, match="damaged"):
        hog_detector.load(tmp_path / "copy")


def test_a_model_with_templates_for_a_second_look_is_told_from_a_damaged_one(run, tmp_path):
    path = shutil.copytree(run, tmp_path / "copy") / "model" / "detector.json"
    stored = {name: value for name, value in read_json(path).items() if name != "second_look"}
    write_json(path, stored | {"closer_templates": [[0.0] * 3101]})
    with pytest.raises(FacejaxError, match=r"earlier facejax.*Train it again"):
        hog_detector.load(tmp_path / "copy")
    write_json(path, stored | {"closer_templates": None})
    assert hog_detector.load(tmp_path / "copy").second_look is None


@pytest.mark.parametrize("shape", [(1, 1), (5, 900), (200, 200)])
def test_a_blank_photo_has_no_face(run, shape):
    boxes, scores = hog_detector.load(run).detect(np.zeros(shape, np.uint8))
    assert (boxes.shape, scores.shape) == ((0, 4), (0,))


@pytest.mark.parametrize(
    "words", [["predict", "RUN", "a.jpg"], ["evaluate", "RUN", "--data", "x"], ["compare", "RUN"]]
)
def test_commands_for_labels_point_to_detect(run, words):
    with pytest.raises(SystemExit, match="facejax detect --model"):
        command([str(run) if word == "RUN" else word for word in words])


def test_the_test_photos_shape_neither_the_template_nor_the_threshold(folder, tmp_path):
    config = load_config("hog_detector", {**SMALL, "data.path": str(folder)})
    first = experiment.train_and_evaluate(config, tmp_path / "first")
    cv2.imwrite(str(folder / "test" / "0.png"), np.zeros((90, 90), np.uint8))
    second = experiment.train_and_evaluate(config, tmp_path / "second")
    assert read_json(first / "model" / "detector.json") == read_json(second / "model" / "detector.json")
    assert read_json(first / "metrics.json")["found"] > read_json(second / "metrics.json")["found"]


def test_copies_count_once_and_held_out_crops_are_not_trained_on(folder):
    shutil.copy(folder / "faces" / "0.png", folder / "faces" / "copy.png")
    shutil.copy(folder / "test" / "0.png", folder / "backgrounds" / "copy.png")
    material = load_material(str(folder), "", 4)
    split = hold_out(material, 0.5, np.random.default_rng(0))
    assert (len(material.crops), len(material.scenes)) == (18, 6)
    assert (len(split.crops), len(split.scenes), len(split.validation_photos)) == (9, 3, 6)


def test_bad_data_and_settings_are_named(folder):
    (folder / "faces" / "3.png").write_bytes(b"")
    with pytest.raises(FacejaxError, match=r"faces/3\.png: the file is empty"):
        load_material(str(folder), "", 4)
    with pytest.raises(FacejaxError, match="holds faces/"):
        load_material(str(folder / "test"), "", 4)
    with pytest.raises(FacejaxError, match="3, 4 or 6"):
        experiment.train_and_evaluate(load_config("hog_detector", {"method.cell_size": 5}))


def test_the_threshold_has_the_best_f1():
    boxes = np.array([[left, 0, left + 10, 10] for left in range(0, 100, 20)])
    score = score_detections([(boxes, np.array([5.0, 4, 3, 2, 1]))], [boxes[[0, 2]]])
    assert experiment.best_threshold(score, 0) == 2.5


def test_the_suite_runs_every_study_once(folder, tmp_path):
    config = load_config("suite_hog", {"data.path": str(folder), "data.rendered_people": 1})
    for member in config.runs.values():
        member.method.negatives = member.method.hard_negatives = 300
        member.pyramid.scales = (1.0, 0.5)
    table = experiment.run(config, tmp_path / "suite", "suite")
    assert all(name in table for name in config.runs)
    assert "published" not in table  # the figure is for CMU+MIT
    models = sorted((tmp_path / "suite").glob("*/model/detector.json"))
    assert len({str(read_json(path)["template"]) for path in models}) == len(config.runs)

    times = [path.stat().st_mtime_ns for path in models]
    summary = read_json(tmp_path / "suite" / "paper" / "metrics.json")
    config.published.photos, config.published.faces = summary["photos"], summary["faces"]
    assert "published by the COMP5421 project" in experiment.run(config, tmp_path / "suite", "suite")
    assert [path.stat().st_mtime_ns for path in models] == times
