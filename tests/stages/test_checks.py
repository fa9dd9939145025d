"""The checks in whole runs, on photos of noise in which a patch gives each label."""

import csv
import html
import re

import numpy as np
import pytest
from PIL import Image

import facejax
from facejax.commands.evaluate import evaluate_run
from facejax.config import load_config
from facejax.evaluation import predictions
from facejax.experiment import train_and_evaluate
from facejax.report.terminal import answer
from tests.files import rows_of

PEOPLE, PHOTOS = 30, 6
PATCHES = {"upper": np.s_[16:32, 32:48], "lower": np.s_[32:48, 16:32]}
FLIPPED = (40, 77, 113, 150)  # of training photos
SMALL = {"input.height": 64, "input.width": 64, "input.align": "never", "input.whiten_backdrop": False}
NETWORK = {"network.backbone": "tiny_random", "network.taps": ((1, 4), (4, 1)), "training.epochs": 0.0}
AWKWARD = ["<script>alert(1)</script>", "=1+1", "$x_1$", "say \"a\" 'b'", "Пол", "性别"]


def write(table, rows):
    with table.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return table


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder, generator, rows = tmp_path_factory.mktemp("patches"), np.random.default_rng(0), []
    for number in range(PEOPLE * PHOTOS):
        person, labels = number // PHOTOS, dict(zip(PATCHES, generator.integers(2, size=2), strict=True))
        image = generator.normal(128, 12, (16, 16, 3)).repeat(4, axis=0).repeat(4, axis=1)
        for name, patch in PATCHES.items():
            image[patch] += 60 if labels[name] else -60
        Image.fromarray(image.clip(0, 255).astype(np.uint8)).save(folder / f"{number}.bmp")
        labels["upper"] ^= number in FLIPPED
        row = {
            "path": folder / f"{number}.bmp",
            "subject": person,
            "split": "test" if person < 6 else "train",
        }
        rows.append(row | labels | {"site": "ab"[number % 2]})
    return write(folder / "labels.csv", rows)


def train(name, table, folder, **changes):
    settings = {
        **SMALL,
        **(NETWORK if name == "rn_mt" else {}),
        "data.path": table,
        "data.attributes": "upper,lower",
        "protocol.min_holdout_count": 0,
    }
    settings |= {key.replace("__", "."): value for key, value in changes.items()}
    return train_and_evaluate(load_config(name, settings), folder)


@pytest.fixture(scope="module", params=["rn_mt", "lr_mt"])
def run(request, table, tmp_path_factory):
    asked = {"evaluation__label_check": True, "evaluation__learning_curve": True}
    return train(request.param, table, tmp_path_factory.mktemp("run"), **asked)


def test_flipped_labels_are_the_top_suspects(run):
    assert run.summary["suspects"]["checked"] == PEOPLE * PHOTOS - run.summary["unfamiliar"]
    top = rows_of(run.folder / "suspects.csv")[: len(FLIPPED)]
    found = {(re.search(r"(\d+)\.bmp", row["path"])[1], row["attribute"]) for row in top}
    assert found == {(str(number), "upper") for number in FLIPPED}


def test_the_curve_doubles_its_people_and_ends_at_the_runs_score(run):
    points = run.summary["learning_curve"]["points"]
    assert [point["subjects"] for point in points] == pytest.approx([3, 6, 12, 24], abs=1)
    assert points[-1]["mean_accuracy"] == run.summary["mean_accuracy"]
    assert "Would more people help?" in (run.folder / "report.html").read_text()


def test_maps_follow_the_planted_patches_and_spare_a_users_file(run, table, tmp_path):
    predictor, photos = facejax.load(run.folder), [table.parent / f"{number}.bmp" for number in range(6)]
    predictor.predict(photos, maps=tmp_path)
    for name, (rows, columns) in PATCHES.items():
        files = sorted(tmp_path.glob(f"*_{name}.jpg"))
        assert len(files) == len(photos)
        for file in files:
            picture = np.asarray(Image.open(file).resize((64, 64)), int)
            row, column = divmod((picture[..., 0] - picture[..., 2]).argmax(), 64)
            assert rows.start - 4 <= row < rows.stop + 4 and columns.start - 4 <= column < columns.stop + 4
    files[0].write_text("mine")
    predictor.predict(photos, maps=tmp_path)
    assert files[0].read_text() == "mine" and files[0].with_suffix(".2.jpg").is_file()


def test_other_pictures_are_unfamiliar_and_keep_their_labels(run, table):
    predictor = facejax.load(run.folder)
    tested = predictor.predict([row["path"] for row in rows_of(table)[: 6 * PHOTOS]])
    assert sum(row["status"] != "ok" for row in tested) == run.summary["unfamiliar"] <= 2
    stripes = np.zeros((64, 64, 3), np.uint8)
    stripes[::4, :, 0] = 255
    (row,) = predictor.predict(stripes)
    assert row["status"] == "unfamiliar" and row["upper"] in ("0", "1")


def test_predict_and_evaluate_give_the_runs_calibrated_confidences(run, table, tmp_path):
    expected = rows_of(run.folder / "predictions.csv")
    found = facejax.load(run.folder).predict([row["path"] for row in expected])
    assert [f"{row['upper_confidence']:.4f}" for row in found] == [
        row["upper_confidence"] for row in expected
    ]
    folder, summary = evaluate_run(run.folder, str(table), tmp_path)
    assert rows_of(folder / "predictions.csv") == expected
    assert summary["worst_group"] == run.summary["worst_group"] is None  # 18 photos a site
    assert (
        summary["slices"]["site"]["a"]["examples"] == 18
        and summary["unfamiliar"] == run.summary["unfamiliar"]
    )


def test_evaluate_disputes_no_label_of_an_unfamiliar_photo_and_counts_only_labels(run, tmp_path):
    rows, generator = [], np.random.default_rng(1)
    for index in range(12):
        stripes = np.zeros((64, 64, 3), np.uint8)
        stripes[index % 4 :: 4, :, 0] = generator.integers(200, 256, 64)
        Image.fromarray(stripes).save(tmp_path / f"{index}.bmp")
        label = "" if index >= 10 else int(index > 1)
        lower = "" if index >= 10 else int(index <= 1)
        rows.append({"path": f"{index}.bmp", "subject": f"new{index}", "upper": label, "lower": lower})
    directory, summary = evaluate_run(run.folder, str(write(tmp_path / "a.csv", rows)), tmp_path / "output")
    assert (summary["examples"], summary["subjects"], summary["unfamiliar"]) == (10, 10, 12)
    assert [figures["accuracy_baseline"] for figures in summary["attributes"].values()] == [0.8, 0.8]
    assert [summary["suspects"][key] for key in ("checked", "labels", "unfamiliar")] == [0, 0, 10]
    assert not rows_of(directory / "suspects.csv")
    assert "The labels of 10 unfamiliar photos are not judged" in (directory / "report.html").read_text()


@pytest.mark.parametrize("protocol", ["table", "leave_one_subject_out"])
def test_a_test_persons_labels_do_not_shape_their_confidences(protocol, table, tmp_path):
    rows, found = rows_of(table), []
    for name in ("true", "false"):
        changes = {"protocol__name": protocol, "protocol__also_by_photo": False}
        folder = train(
            "fisherfaces", write(tmp_path / f"{name}.csv", rows), tmp_path / name, **changes
        ).folder
        found.append(predictions.load(folder / "scores.npz"))
        for row in rows[:PHOTOS]:
            row["upper"] = 1 - int(row["upper"])
    own = found[0].subjects == "0"
    assert not np.allclose(found[0].probabilities[own], found[0].scores[own], atol=1e-4)
    np.testing.assert_array_equal(found[0].probabilities[own], found[1].probabilities[own])


def test_a_label_in_the_backdrop_is_a_caution_and_faces_can_be_left_out(run, table, tmp_path):
    assert "Shortcut" not in " ".join(run.summary["cautions"])
    rows = rows_of(table)[::2]
    for number, row in enumerate(rows):
        image = np.array(Image.open(row["path"]))
        image[..., 0] += np.uint8(20 * int(row["lower"]))
        row["path"] = tmp_path / f"{number}.bmp"
        Image.fromarray(image).save(row["path"])
    outcome = train("lr_mt", write(tmp_path / "a.csv", rows), tmp_path / "run", evaluation__show_faces=False)
    assert re.findall("Shortcut: the (.*) alone predicts (\\w+)", answer(outcome.summary)) == [
        ("backdrop", "lower")
    ]
    page = (outcome.folder / "report.html").read_text()
    assert "<img" not in page and ".bmp" not in page and "<img" in (run.folder / "report.html").read_text()


def test_users_text_stays_text_in_every_file(table, tmp_path):
    script, formula, maths, quoted, cyrillic, chinese = AWKWARD
    rows = [
        {"path": row["path"], "subject": f"={row['subject']}", "split": row["split"]}
        | {script: AWKWARD[1 + int(row["upper"])], chinese: (cyrillic, "-1")[int(row["lower"])]}
        | {quoted: AWKWARD[number % 6]}
        for number, row in enumerate(rows_of(table))
    ]
    changes = {"data__attributes": f"{script},{chinese}", "evaluation__label_check": True}
    folder = train("lr_mt", write(tmp_path / "a.csv", rows), tmp_path / "run", **changes).folder
    page = (folder / "report.html").read_text("utf-8")
    assert "<script" not in page and not re.search(
        r"""\b(src|href)=["'](?!data:|#)|url\((?!#)|@import""", page
    )
    assert set(AWKWARD) <= {html.unescape(text).strip() for text in re.findall(r">([^<]+)<", page)}
    suspect = rows_of(folder / "suspects.csv")[0]
    assert {suspect["label"], suspect["suggested"]} == {f"'{formula}", maths} and suspect["subject"][
        :2
    ] == "'="
    assert {row[chinese] for row in rows_of(folder / "predictions.csv")} == {cyrillic, "-1"}
    facejax.load(folder).predict(rows[0]["path"], maps=tmp_path / "maps")
    names = sorted(path.name for path in (tmp_path / "maps").iterdir())
    assert names == ["0001_0_1_-script-alert-1-script-.jpg", "0001_0_2_性别.jpg"]


def test_an_attribute_that_is_only_guessed_disputes_no_label(table, tmp_path):
    guessed = train("lr_mt", table, tmp_path, data__attributes="site")
    assert guessed.summary["suspects"]["unchecked"] == ["site"]
    assert "dispute" not in answer(guessed.summary) and not rows_of(tmp_path / "suspects.csv")
    assert "The labels of site are not judged" in (tmp_path / "report.html").read_text()
