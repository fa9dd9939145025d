"""Numbers and ordered classes in whole runs, on photos of noise in which a patch's brightness is the age."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import mean_absolute_error

import facejax
from facejax import runs
from facejax.commands.evaluate import evaluate_run
from facejax.data.scales import binned, numbers_of
from facejax.errors import FacejaxError
from facejax.evaluation import predictions
from facejax.evaluation.comparison import Entry
from facejax.evaluation.errors import error_figures, readings, use_test_medians
from facejax.export.command import write_export
from facejax.report.comparison import write_comparison
from facejax.report.terminal import answer
from tests.files import rows_of
from tests.stages.test_checks import train, write

LEVELS = ("low", "medium", "high")


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder, generator, rows = tmp_path_factory.mktemp("ages"), np.random.default_rng(0), []
    for number, age in enumerate(generator.integers(18, 70, 120).repeat(2)):
        image = generator.normal(128, 12, (16, 16, 3)).repeat(4, axis=0).repeat(4, axis=1)
        image[16:48, 16:48] += 3 * (age - 44 + generator.normal(0, 3))
        Image.fromarray(image.clip(0, 255).astype(np.uint8)).save(folder / f"{number}.bmp")
        cell = {3: "unknown", 4: f"{age} years"}.get(number, age)
        rows.append(
            {"path": folder / f"{number}.bmp", "subject": number // 2, "age": cell}
            | {"light": LEVELS[(age - 18) // 18], "site": "ab"[number % 2]}
        )
    return rows


@pytest.fixture(scope="module")
def table(rows):
    return write(rows[0]["path"].parent / "labels.csv", rows[:200])


@pytest.fixture(scope="module")
def mixed(table, tmp_path_factory):
    return train("rn_mt", table, tmp_path_factory.mktemp("run"), **{"data.attributes": "age,light"})


def column(rows, name):
    return np.array([float(row[name]) for row in rows if row["age_true"]])


def test_the_errors_are_those_of_the_written_predictions(mixed):
    rows, age = rows_of(mixed.folder / "predictions.csv"), mixed.summary["numbers"]["age"]
    true, said, low, high = (column(rows, f"age{tail}") for tail in ("_true", "", "_low", "_high"))
    assert age["mae"] == pytest.approx(mean_absolute_error(true, said))
    assert age["mae_interval"][0] < age["mae"] < age["mae_interval"][1] < age["mae_baseline"] / 2
    assert age["covered"] == np.mean((low <= true) & (true <= high)) > 0.75
    light = mixed.summary["attributes"]["light"]
    steps = ([LEVELS.index(row[name]) for row in rows] for name in ("light_true", "light"))
    assert light["mae"] == pytest.approx(mean_absolute_error(*steps))
    assert light["classes"] == list(LEVELS)
    assert mixed.summary["mean_accuracy"] == light["accuracy"]
    assert mixed.summary["zero_one_loss"] == pytest.approx(1 - light["accuracy"])
    assert "Predicted against true" in (mixed.folder / "report.html").read_text()


def test_predict_and_the_export_give_the_same_answers(mixed):
    written = rows_of(mixed.folder / "predictions.csv")[:6]
    paths = [row["path"] for row in written]
    names = [name + tail for name in ("age", "light") for tail in ("", "_low", "_high")]
    predicted = [[row[name] for name in names] for row in facejax.load(mixed.folder).predict(paths)]
    assert [list(map(str, row)) for row in predicted] == [[row[name] for name in names] for row in written]
    pytest.importorskip("onnxruntime")
    write_export(mixed.folder)
    lines = subprocess.check_output([sys.executable, "label_onnx.py", *paths], cwd=mixed.folder / "export")
    for line, own in zip(lines.splitlines(), predicted, strict=True):
        assert [json.loads(line)[name] for name in names] == pytest.approx(own, abs=1)  # by rounding
    assert "Mean absolute error" in (mixed.folder / "export" / "README.md").read_text()


def test_evaluate_counts_values_outside_the_range_in_full(mixed, rows, tmp_path):
    older = write(tmp_path / "older.csv", [row | {"age": row["age"] + 100} for row in rows[200:]])
    summary = evaluate_run(mixed.folder, str(older))[1]
    assert summary["numbers"]["age"]["mae"] == pytest.approx(100, abs=3)
    assert "intervals of age held the truth only 0.0%" in answer(summary)


def test_runs_of_a_number_alone_are_told_and_ranked_by_its_error(table, tmp_path):
    settings = {"data.attributes": "age", "evaluation.learning_curve": True}
    done = {name: train(name, table, tmp_path / name, **settings) for name in ("rn_mt", "lr_mt")}
    said = answer(done["rn_mt"].summary)
    assert all(part in said for part in ("gets age to within", "worst group is site", "the error by"))
    assert "accuracy" not in said and "n/a" not in said
    entries = [
        Entry(name, run.summary, predictions.load(run.folder / "scores.npz")) for name, run in done.items()
    ]
    best = min(done, key=lambda name: done[name].summary["numbers"]["age"]["mae"])
    assert f"{best} is the closest" in write_comparison(tmp_path, entries)


def test_a_code_for_unknown_is_refused_with_its_row(rows, tmp_path):
    coded = write(tmp_path / "coded.csv", [*rows[:60], rows[60] | {"age": 999}])
    with pytest.raises(FacejaxError, match=r"(?s)age:number.*62.*'999'"):
        train("rn_mt", coded, tmp_path / "run", **{"data.attributes": ""})


def test_no_error_on_a_few_people_is_not_certain(mixed):
    stored = predictions.load(mixed.folder / "scores.npz")
    index = [attribute.name for attribute in stored.schema].index("age")
    stored.values[:, index] = readings(stored, index)[1]
    figures = error_figures(stored, index)
    assert figures["mae"] == 0
    missed = 1 - 0.05 ** (1 / len(set(stored.subjects)))
    assert figures["mae_interval"] == pytest.approx([0, missed * figures["mae_baseline"]])


def test_the_baseline_follows_the_median_of_another_population(mixed):
    stored = predictions.load(mixed.folder / "scores.npz")
    index = [attribute.name for attribute in stored.schema].index("age")
    stored.values[:, index] += 100
    ages = stored.values[np.isfinite(stored.values[:, index]), index]
    figures = error_figures(use_test_medians(stored), index)
    assert figures["mae_baseline"] == pytest.approx(np.abs(ages - np.median(ages)).mean())
    assert not figures["beats_baseline"]


@pytest.mark.parametrize("name", ["rn_mt", "lr_mt"])
def test_no_label_of_a_fold_shapes_its_answers_or_its_baselines(name, rows, tmp_path):
    # The first of five people has most of the photos, and so would decide any median or commonest class.
    people = [row | {"subject": max(0, number // 8 - 4)} for number, row in enumerate(rows[:72])]
    settings = {"data.attributes": "age:number,light", "protocol.name": "leave_one_subject_out"}
    found = []
    for light, years in (("low", 0), ("high", 300)):
        changed = [row | {"age": years + age / 4, "light": light} for age, row in enumerate(people[:40])]
        run = train(name, write(tmp_path / "labels.csv", changed + people[40:]), tmp_path / light, **settings)
        stored = predictions.load(run.folder / "scores.npz")
        found.append(predictions.take(stored, np.flatnonzero(stored.subjects == "0")))
    np.testing.assert_array_equal(*(each.estimates for each in found))
    np.testing.assert_array_equal(*(each.majority[:, 1] for each in found))
    np.testing.assert_array_equal(*(each.probabilities[:, -3:] for each in found))
    assert set(found[0].estimates[:, 0, 3]) == {np.median([row["age"] for row in people[40:]])}


def test_the_kept_model_has_the_bins_of_the_people_that_it_was_fitted_on(mixed, rows):
    fitted = set(runs.read_fitted(mixed.folder).subjects)
    ages = numbers_of([str(row["age"]) for row in rows if str(row["subject"]) in fitted])
    expected = binned("age", ages[np.isfinite(ages)], len(fitted))
    assert len(fitted) < 100 and runs.read_card(mixed.folder).schema[0] == expected
