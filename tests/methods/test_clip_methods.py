"""Landmark dynamics, temporal networks, appearance on frames, and their fusion."""

import dataclasses

import numpy as np
import pytest

from facejax.config import load_config
from facejax.data.protocols import Fold
from facejax.errors import FacejaxError
from facejax.evaluation.comparison import figure
from facejax.experiment import train_and_evaluate
from facejax.methods import find_method, fusion
from facejax.methods.contract import Job
from facejax.predictor import Predictor
from facejax.stages.sides import load_sides
from tfds_builders.drawing.smiles import smiles

TRAIN, TEST = np.arange(12), np.arange(12, 16)
NONE = TRAIN[:0]
SMALL = {
    "smile_dynamics": {"method.feature_counts": (5,), "method.costs": (1.0,)},
    "smile_appearance": {"method.frames": 2, "method.cell_size": 8},
    "smile_temporal": {
        "network.embedding": "tiny_random",
        "network.width": 16,
        "network.steps": 32,
        "network.trajectories": 200,
    },
}


def small(name, changes=None):
    """On eight rendered people. With three to train on, some of hundreds of features fit by chance."""
    shared = {"data.rendered_people": 8, "input.height": 64, "input.width": 64, "protocol.folds": 2}
    return load_config(name, shared | SMALL.get(name, {}) | (changes or {}))


def learner_of(config, examples):
    job = Job(config, examples, [Fold(TRAIN, NONE, TEST)], lambda _, value: value)
    return find_method(config.method.name).learner(job)


@pytest.fixture(scope="module")
def examples():
    return load_sides(small("smile_dynamics")).train


@pytest.fixture(scope="module", params=SMALL)
def fitted(request, examples, tmp_path_factory):
    config = small(request.param)
    learner = learner_of(config, examples)
    return config, learner, learner.fit(TRAIN, NONE, tmp_path_factory.mktemp("fit"))


def test_a_loaded_model_scores_clips_as_the_learner_did(fitted, examples, tmp_path):
    config, learner, model = fitted
    model.save(tmp_path)
    loaded = find_method(config.method.name).load(tmp_path, examples.schema)
    np.testing.assert_allclose(loaded.scores(examples.clips(TEST)), learner.scores(model, TEST), atol=1e-4)
    assert learner.exhibits(model)


def test_short_still_long_and_faceless_clips_get_scores(fitted, examples):
    [clip] = examples.clips(TEST[:1])

    def of_frames(frames):
        return dataclasses.replace(
            clip, frames=clip.frames[frames], landmarks=clip.landmarks[frames], found=clip.found[frames]
        )

    faceless = dataclasses.replace(clip, landmarks=0 * clip.landmarks, found=~clip.found)
    gappy = dataclasses.replace(clip, found=np.arange(len(clip.found)) % 9 == 4)
    odd = [*map(of_frames, ([0], [0, 15], [0] * 20, np.arange(500) % 30)), faceless, gappy]
    np.testing.assert_allclose(fitted[2].scores(odd).sum(axis=1), 1, rtol=1e-5)


def test_motion_tells_the_timing_and_appearance_does_not(fitted, examples):
    config, learner, model = fitted
    scores = learner.scores(model, TEST)
    assert examples.labels[TEST, 0].tolist() == [0, 1, 0, 1]  # of two people
    gap = (scores[::2, 0] - scores[1::2, 0]).mean()
    assert abs(gap) < 0.2 if config.method.name == "frames" else gap > 0.2


@pytest.mark.parametrize("change", [{"training.solve_heads": False}, {"network.trajectories": 0}])
def test_the_temporal_model_tells_the_timing_without_trajectories(change, examples, tmp_path):
    learner = learner_of(small("smile_temporal", change), examples)
    model = learner.fit(TRAIN, NONE, tmp_path / "fit")
    model.save(tmp_path)
    scores = find_method("temporal").load(tmp_path, examples.schema).scores(examples.clips(TEST))
    np.testing.assert_allclose(scores, learner.scores(model, TEST), atol=1e-4)
    assert (scores[::2, 0] - scores[1::2, 0]).mean() > 0.2


@pytest.fixture(scope="module")
def fused():
    config = small("smile_fusion").unlock()
    del config.members.network
    config.members.dynamics.method.update(feature_counts=(5,), costs=(1.0,))
    config.members.apex = {"method": small("smile_appearance", {"method.frames": 1}).method}
    return config


def test_a_fused_run_reports_its_members_and_predicts(fused, tmp_path):
    config = fused.copy_and_resolve_references()
    config.protocol.update(name="holdout", test_share=0.25)
    outcome = train_and_evaluate(config, tmp_path)
    assert outcome.summary["mean_accuracy"] == 1
    page = (outcome.folder / "report.html").read_text()
    for text in ("Fusion weights", "Pertinent features for timing", ">onset<", ">apex<", ">offset<"):
        assert text in page
    (tmp_path / "new.mp4").write_bytes(smiles(9, seed=0)[-1].render())
    [row] = Predictor(outcome.folder).predict(tmp_path / "new.mp4")
    assert (row["status"], row["timing"]) == ("ok", "slow onset")


def test_fusion_weighs_members_on_training_people_they_have_not_seen(fused, examples, tmp_path):
    class Spy:
        def fit(self, train, validation, folder):
            return set(examples.subjects[train])

        def scores(self, seen, rows):
            assert not seen & set(examples.subjects[rows])
            scored.extend(rows)
            return np.full((len(rows), 2), 0.5)

    learner, scored = learner_of(fused, examples), []
    learner.learners = {"first": Spy(), "second": Spy()}
    learner.fit(TRAIN, NONE, tmp_path)
    assert sorted(scored) == sorted([*TRAIN, *TRAIN])


def test_weights_recover_the_true_blend_and_drop_noise():
    generator = np.random.default_rng(0)
    logits = generator.normal(size=(3, 4000, 4))
    labels = (1.5 * logits[0] + 0.5 * logits[1] + generator.gumbel(size=(4000, 4))).argmax(axis=1)
    scores = np.exp(logits) / np.exp(logits).sum(axis=2, keepdims=True)
    np.testing.assert_allclose(fusion.learn_weights(scores, labels), [1.5, 0.5, 0], atol=0.1)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("smile_dynamics", {"method.feature_counts": (0,)}, "must be above 0"),
        ("smile_temporal", {"network.kind": "atention"}, "attention"),
        ("smile_temporal", {"network.width": 30}, "multiple of 4"),
        ("smile_temporal", {"network.embedded_frames": 0}, "network.embedded_frames"),
        ("smile_temporal", {"network.trajectories": -1}, "network.trajectories"),
        ("smile_temporal", {"training.epochs": 0.0}, "training.epochs"),
        ("smile_appearance", {"method.frames": 0}, "method.frames"),
        ("smile_appearance", {"method.still": "temporal"}, "takes clips"),
        ("smile_fusion", {"method.inner_folds": 1}, "method.inner_folds"),
        ("smile_fusion", {"members.network.method.name": "resnet"}, "takes photos"),
    ],
)
def test_a_bad_setting_is_named(examples, name, changes, message):
    with pytest.raises(FacejaxError, match=message):
        learner_of(small(name, changes), examples)


def test_clips_without_landmarks_are_refused(examples):
    bare = dataclasses.replace(
        examples, preparation=dataclasses.replace(examples.preparation, landmarks=False)
    )
    with pytest.raises(FacejaxError, match=r"input\.landmarks"):
        learner_of(small("smile_dynamics"), bare)


def test_the_suites_published_figures_name_runs_and_groups():
    suite = load_config("suite_smiles")
    assert set(suite.published.figures) <= set(suite.runs)
    summary = {"by_group": {"over 20, posed": {"by_person": {"gender": 0.5}}}}
    assert [figure(summary, key) for key in sorted(suite.published.figures.dynamics)] == [
        None,
        None,
        0.5,
        None,
    ]
