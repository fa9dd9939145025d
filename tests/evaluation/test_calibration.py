import dataclasses

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.calibration import calibration_curve
from sklearn.metrics import log_loss

from facejax.data.protocols import Protocol, make_plan
from facejax.data.strata import plan_by_group
from facejax.evaluation.calibration import calibration_figures, fit_calibration, load_calibration
from facejax.evaluation.holdouts import calibration_folds
from tests.evaluation.synthetic import SCHEMA, examples_of, noisy

VIEW = SCHEMA[1:2]


def fit_independent(scores, labels):
    return fit_calibration(VIEW, scores, labels, np.arange(len(labels)))


def drawn(count, seed, sharpness=1.0):
    """Labels drawn from known probabilities, and those probabilities with their logs scaled."""
    generator = np.random.default_rng(seed)
    logits = generator.normal(0, 2, (count, 3))
    labels = (logits + generator.gumbel(size=logits.shape)).argmax(axis=1)
    return softmax(sharpness * logits, axis=1), labels[:, None]


@pytest.mark.parametrize("sharpness", [0.25, 4.0])
def test_the_true_probabilities_are_recovered_and_no_winner_changes(sharpness):
    calibration = fit_independent(*drawn(4000, 0, sharpness))
    scores = drawn(1000, 1, sharpness)[0]
    calibrated = calibration.apply(VIEW, scores)
    assert np.abs(calibrated - drawn(1000, 1)[0]).mean() < 0.015
    np.testing.assert_array_equal(calibrated.argmax(axis=1), scores.argmax(axis=1))


def test_scores_that_are_right_already_or_have_no_label_are_left_alone():
    scores, labels = drawn(2000, 0)
    np.testing.assert_allclose(fit_independent(scores, labels).apply(VIEW, scores), scores, atol=1 / 2000)
    np.testing.assert_allclose(fit_independent(scores, np.full_like(labels, -1)).apply(VIEW, scores), scores)


@pytest.mark.parametrize(("wrong", "least", "most"), [(40, 0.78, 0.82), (0, 0.99, 0.999)])
def test_answers_of_zero_and_one_get_about_their_accuracy_and_never_certainty(wrong, least, most):
    labels = np.arange(200)[:, None] % 3
    scores = np.eye(3)[(labels[:, 0] + (np.arange(200) < wrong)) % 3]
    assert least < fit_independent(scores, labels).apply(VIEW, scores).max() < most


@pytest.mark.parametrize("photo_count", [1, 10, 200])
def test_confidence_is_bounded_by_the_subject_count_for_a_per_subject_label(photo_count):
    units = np.repeat(np.arange(81), photo_count)[np.random.default_rng(0).permutation(81 * photo_count)]
    scores = np.eye(3)[units % 3]
    calibration = fit_calibration(VIEW, scores, units[:, None] % 3, units)
    assert calibration.apply(VIEW, scores).max() == pytest.approx(82 / 83)


def test_each_class_of_a_subject_counts_once_for_a_label_that_varies():
    units, labels = np.repeat(np.arange(81), 12), np.arange(81 * 12) % 3
    scores = np.eye(3)[labels]
    calibration = fit_calibration(VIEW, scores, labels[:, None], units)
    assert calibration.apply(VIEW, scores).max() == pytest.approx(244 / 245)


@pytest.mark.parametrize("sharpness", [0.5, 1.0, 3.0])
def test_repeating_each_subjects_photo_does_not_change_the_calibration(sharpness):
    scores, labels = drawn(60, 0, sharpness)
    units = np.repeat(np.arange(60), 10)
    expected, repeated = (
        fit_independent(scores, labels),
        fit_calibration(VIEW, scores[units], labels[units], units),
    )
    assert (repeated.slopes, repeated.floors) == (expected.slopes, pytest.approx(expected.floors))
    assert repeated.apply(VIEW, np.eye(3)).max() <= 61 / 62 + 1e-12


def test_a_stored_calibration_gives_the_confidence_of_its_formula(tmp_path):
    (tmp_path / "calibration.json").write_text('{"slopes": [2.0], "floors": [0.0015], "examples": [810]}')
    probabilities = load_calibration(tmp_path).apply(VIEW, np.array([[0.8, 0.1, 0.1]]))
    assert probabilities.max() == pytest.approx(0.9985 * 64 / 66 + 0.0005)


def test_the_figures_match_scikit_learn():
    (before, labels), after = drawn(3000, 0, 3.0), drawn(3000, 0)[0]
    figures = calibration_figures(before, after, labels[:, 0])
    for suffix, shares in (("", after), ("_before", before)):
        right, claimed = calibration_curve(
            shares.argmax(axis=1) == labels[:, 0], shares.max(axis=1), n_bins=15, strategy="uniform"
        )
        counts = np.histogram(shares.max(axis=1), 15, (0, 1))[0]
        assert figures[f"ece{suffix}"] == pytest.approx(
            np.average(abs(right - claimed), weights=counts[counts > 0])
        )
        assert figures[f"log_loss{suffix}"] == pytest.approx(log_loss(labels, shares))


@pytest.mark.parametrize(
    "protocol",
    [
        Protocol("holdout"),
        Protocol("holdout", validation_share=0),
        Protocol("leave_one_subject_out"),
        *(Protocol("kfold", folds) for folds in (2, 3, 4, 5, 7)),
    ],
)
def test_at_most_three_fits_calibrate_every_fold_without_its_test_people(protocol):
    examples = examples_of(noisy())
    plan = make_plan(examples, protocol, 0)
    extra = calibration_folds(examples, plan, 0)
    assert set(extra) == set(plan.folds) and len(set(extra.values())) <= 3
    for fold, other in extra.items():
        tested, fitted, held = (
            set(examples.subjects[rows]) for rows in (fold.test, other.fitted, other.test)
        )
        assert fitted and held - tested and not fitted & (tested | held)


def test_groups_with_models_of_their_own_are_calibrated_apart():
    examples = examples_of(noisy())
    examples = dataclasses.replace(examples, slices={"age": np.where(examples.subjects < "010", "a", "b")})
    assert len(plan_by_group(examples, Protocol("holdout"), "age", 0).kept.fitted) == len(examples)
    plan = plan_by_group(examples, Protocol("kfold"), "age", 0)
    for fold, other in calibration_folds(examples, plan, 0).items():
        assert set(plan.groups[other.fitted]) == set(plan.groups[other.test]) == set(plan.groups[fold.test])
