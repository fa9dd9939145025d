import copy
import csv
import dataclasses

import numpy as np
import pytest
from sklearn.svm import SVC

from facejax.commands.evaluate import evaluate_run
from facejax.config import load_config
from facejax.errors import FacejaxError
from facejax.experiment import train_and_evaluate
from facejax.faces.tracking import track
from facejax.features import fisher_vectors, spilled
from facejax.features.trajectories import sampling
from facejax.features.trajectories.settings import Settings
from facejax.main import command
from facejax.media.clips import Frame, read_clip, write_clip
from facejax.methods import classical, trajectory_svm
from facejax.methods.contract import Job
from facejax.predictor import Predictor
from facejax.stages.sides import load_sides


@pytest.fixture(scope="module")
def config(clips):
    changes = {"data.path": str(clips), "protocol.folds": 2, "method.components": 4}
    return load_config("smile_trajectories", changes | {"method.descriptors": "shape, HOF"})


@pytest.fixture(scope="module")
def run(config, tmp_path_factory):
    return train_and_evaluate(config, tmp_path_factory.mktemp("run"))


def test_the_report_speaks_of_clips_and_people(run):
    assert run.summary["by_person"] == {"timing": run.summary["mean_accuracy"]}  # as all have two clips
    page = (run.folder / "report.html").read_text()
    assert "8 clips of 4 people" in page
    assert "Averaged per person" in page


def test_each_group_has_its_own_score(config, clips, tmp_path):
    header, *rows = clips.read_text().splitlines()
    rows = [f"{clips.parent}/{row},{'young' if at < 4 else 'old'}" for at, row in enumerate(rows)]
    (tmp_path / "labels.csv").write_text("\n".join([f"{header},age_group", *rows]))
    grouped = copy.deepcopy(config)
    grouped.data.update(path=str(tmp_path / "labels.csv"), attributes="timing")
    outcome = train_and_evaluate(grouped, tmp_path / "run")
    scores = [group["by_person"]["timing"] for group in outcome.summary["by_group"].values()]
    assert outcome.summary["protocol"]["folds"] == 4
    assert np.mean(scores) == outcome.summary["by_person"]["timing"]
    assert "young (4 clips of 2 people)" in (outcome.folder / "report.html").read_text()


def test_a_fold_is_an_svm_on_fisher_vectors_of_its_training_clips_alone(config, run, tmp_path, monkeypatch):
    examples, train, test = load_sides(config).train, np.arange(6), np.arange(6, 8)
    monkeypatch.setattr(sampling, "sample", None)  # the run has left them in the cache
    monkeypatch.setattr(spilled, "_BLOCK_BYTES", 9_000)
    learner = trajectory_svm.learner(Job(config, examples, [], None))
    read, rows_read = sampling.Stored.read, set()

    def read_with_a_still_clip(stored, row, name):
        rows_read.add(row)
        return read(stored, row, name)[: 0 if row == 0 else None]

    monkeypatch.setattr(sampling.Stored, "read", read_with_a_still_clip)
    model = learner.fit(train, train[:0], tmp_path)
    assert rows_read == set(train)
    vectors = np.hstack(
        [
            [fisher_vectors.encode(codebook, learner.stored.read(row, name)) for row in range(8)]
            for name, codebook in model.codebooks.items()
        ]
    )
    moving = train[vectors[train].any(axis=1)]
    assert 0 not in moving
    expected = SVC(C=100, kernel="linear").fit(vectors[moving], examples.labels[moving, 0])
    scores = learner.scores(model, test)
    decisions = np.log(scores[:, 1] / scores[:, 0]) / classical.MARGIN_SLOPE
    np.testing.assert_allclose(decisions, expected.decision_function(vectors[test]), atol=5e-3)
    np.testing.assert_allclose(model.scores(examples.clips(test)), scores, atol=1e-6)


def test_a_sample_is_bounded_and_drawn_from_the_whole_clip(run, clips):
    predictor = Predictor(run.folder)
    clip = track(next(clips.parent.glob("*.mp4")), predictor.card.preparation)
    every, few = (sampling.sample(clip, predictor.model.settings, most)["shape"] for most in (10**4, 20))
    places = (few[:, None] == every).all(axis=2).argmax(axis=1)
    assert len(set(places)) == 20
    assert places.min() < len(every) / 3 < 2 * len(every) / 3 < places.max()
    gapped = dataclasses.replace(clip, found=np.arange(len(clip.found)) % 5 > 0)
    assert not len(sampling.sample(gapped, predictor.model.settings, 20)["shape"])


def test_a_truncated_sample_is_computed_again(config):
    examples, settings = load_sides(config).train, Settings(descriptors=("shape",))
    path = sampling.cached_samples(examples, settings, 10).path(0, "shape")
    expected = path.read_bytes()
    path.write_bytes(expected[:-1])
    sampling.cached_samples(examples, settings, 10)
    assert path.read_bytes() == expected


def test_every_clip_gets_a_row_that_says_what_it_is(run, clips, tmp_path):
    good = next(clips.parent.glob("*.mp4"))
    frames = list(read_clip(good))
    write_clip(tmp_path / "a.mp4", frames[:3])
    write_clip(tmp_path / "b.mp4", [Frame(time, frames[0].pixels) for time, _ in frames])
    write_clip(tmp_path / "c.mp4", [Frame(time, 0 * pixels) for time, pixels in frames])
    (tmp_path / "d.mp4").write_bytes(good.read_bytes()[:500])
    rows = Predictor(run.folder).predict([good, tmp_path])
    assert [row["status"] for row in rows] == ["ok", "too_short", "still", "no_face", "unreadable"]
    assert all(0.5 <= row["timing_confidence"] <= 1 for row in rows[:4])
    assert rows[0]["x1"] < 80 < rows[0]["x2"]
    assert rows[4]["timing"] is None
    with pytest.raises(FacejaxError, match="holds photos"):
        Predictor(run.folder).predict("face.jpg")


def test_evaluate_scores_new_people_as_predict_does(run, clips, tmp_path):
    old = next(clips.parent.glob("*.mp4"))
    write_clip(tmp_path / "new.mp4", [Frame(time, pixels[:, ::-1]) for time, pixels in read_clip(old)])
    (tmp_path / "empty.mp4").touch()
    rows = ["clip,subject,timing", "new.mp4,x,slow onset", f"{old},y,slow onset", "empty.mp4,z,slow onset"]
    (tmp_path / "new.csv").write_text("\n".join(rows))
    folder, summary = evaluate_run(run.folder, str(tmp_path / "new.csv"))
    assert "row 4: empty.mp4 (the file is empty)" in summary["cautions"][0]
    [scored] = csv.DictReader((folder / "predictions.csv").read_text("utf-8-sig").splitlines())
    [predicted] = Predictor(run.folder).predict(tmp_path / "new.mp4")
    assert float(scored["timing_confidence"]) == pytest.approx(predicted["timing_confidence"], abs=1e-3)


def test_a_run_on_photos_gives_a_timeline(photos, clips, tmp_path, capsys):
    changes = {"data.path": str(photos), "input.align": "never", "input.height": 32, "input.width": 32}
    folder = train_and_evaluate(load_config("svm_mt", changes), tmp_path / "run").folder
    photo, clip = next(photos.parent.glob("*.jpg")), next(clips.parent.glob("*.mp4"))
    capsys.readouterr()
    command(["predict", str(folder), str(photo), str(clip), "missing.mp4"])
    first, *timeline, last = csv.DictReader(capsys.readouterr().out.splitlines())
    assert (first["time"], last["status"]) == ("", "unreadable")
    frames = list(read_clip(clip, rate=5))
    assert [float(row["time"]) for row in timeline] == [frame.time for frame in frames]
    [alone] = Predictor(folder).predict(frames[3].pixels)
    assert "time" not in alone
    assert float(timeline[3]["pose_confidence"]) == pytest.approx(alone["pose_confidence"], abs=1e-4)


def test_a_method_and_a_rate_that_disagree_are_refused():
    with pytest.raises(FacejaxError, match="takes photos"):
        train_and_evaluate(load_config("svm_mt", {"input.rate": 10.0}))
    with pytest.raises(FacejaxError, match="takes clips"):
        train_and_evaluate(load_config("smile_trajectories", {"input.rate": 0.0}))
