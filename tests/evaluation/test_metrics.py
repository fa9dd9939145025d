import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn import metrics

from facejax.data.schema import MISSING, columns, known, one_hot
from facejax.errors import FacejaxError
from facejax.evaluation.metrics import summarise
from facejax.evaluation.people import by_group
from facejax.evaluation.slices import slice_figures
from tests.evaluation.synthetic import SCHEMA, noisy


def top_classes(predictions):
    return np.stack([predictions.scores[:, part].argmax(axis=1) for part in columns(SCHEMA)], axis=1)


def nine_metrics(truth, chosen, scores):
    figures = {
        "hamming_loss": metrics.hamming_loss(truth, chosen),
        "zero_one_loss": metrics.zero_one_loss(truth, chosen),
        "coverage": metrics.coverage_error(truth, scores),
    }
    for name, average in (("instance", "samples"), ("micro", "micro"), ("macro", "macro")):
        figures[f"{name}_f1"] = metrics.f1_score(truth, chosen, average=average)
        figures[f"{name}_auc"] = metrics.roc_auc_score(truth, scores, average=average)
    return figures


@pytest.mark.parametrize(("thresholded", "decimals"), [(False, 1), (True, 1), (False, 7)])
def test_the_nine_metrics_match_scikit_learn_with_and_without_ties(thresholded, decimals):
    predictions = noisy(photos=3, skill=1, thresholded=thresholded)
    predictions = dataclasses.replace(predictions, scores=predictions.scores.round(decimals))
    commonest = np.tile([np.bincount(labels).argmax() for labels in predictions.truth.T], (60, 1))
    truth, guessed = one_hot(SCHEMA, predictions.truth), one_hot(SCHEMA, commonest)
    chosen = predictions.scores > 0.5 if thresholded else one_hot(SCHEMA, top_classes(predictions))
    summary = summarise(predictions)
    for key, value in nine_metrics(truth, chosen, predictions.scores).items():
        assert summary[key] == pytest.approx(value), key
    for key, value in nine_metrics(truth, guessed, guessed * 1.0).items():
        assert summary[f"{key}_baseline"] == pytest.approx(value), key
    binary = nine_metrics(truth, chosen, chosen * 1.0)
    for key in ("coverage", "instance_auc", "micro_auc", "macro_auc"):
        assert summary[f"{key}_binary"] == pytest.approx(binary[key]), key


def test_with_missing_labels_they_match_scikit_learn_on_the_known_cells():
    predictions = noisy(photos=3, skill=1, missing=0.4)
    truth, mask = one_hot(SCHEMA, predictions.truth), known(SCHEMA, predictions.truth)
    chosen, scores = one_hot(SCHEMA, top_classes(predictions)), predictions.scores
    assert not mask.any(axis=1).all()

    def each(metric, values, turn=np.asarray):
        rows = zip(turn(truth), turn(values), turn(mask), strict=True)
        return np.mean([metric(true[kept], value[kept]) for true, value, kept in rows if kept.any()])

    expected = {
        "hamming_loss": metrics.hamming_loss(truth[mask], chosen[mask]),
        "zero_one_loss": each(lambda true, value: (true != value).any(), chosen),
        "coverage": each(lambda true, value: metrics.coverage_error([true], [value]), scores),
        "instance_f1": each(metrics.f1_score, chosen),
        "micro_f1": metrics.f1_score(truth[mask], chosen[mask]),
        "macro_f1": each(metrics.f1_score, chosen, np.transpose),
        "instance_auc": each(metrics.roc_auc_score, scores),
        "micro_auc": metrics.roc_auc_score(truth[mask], scores[mask]),
        "macro_auc": each(metrics.roc_auc_score, scores, np.transpose),
    }
    summary = summarise(predictions)
    assert {key: summary[key] for key in expected} == pytest.approx(expected)


def test_each_attribute_matches_scikit_learn_and_weighs_the_same_in_the_means():
    predictions = noisy(skill=1, missing=0.2)
    summary = summarise(predictions)
    assert (summary["examples"], summary["subjects"]) == ((predictions.truth >= 0).any(axis=1).sum(), 20)
    for attribute, truth, best in zip(SCHEMA, predictions.truth.T, top_classes(predictions).T, strict=True):
        figures, truth, best = summary["attributes"][attribute.name], truth[truth >= 0], best[truth >= 0]
        assert figures["accuracy"] == pytest.approx(metrics.accuracy_score(truth, best))
        assert figures["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(truth, best))
        assert figures["accuracy_baseline"] == pytest.approx(np.bincount(truth).max() / len(truth))
        assert figures["balanced_accuracy_baseline"] == pytest.approx(1 / len(attribute.classes))
        assert figures["confusion"] == metrics.confusion_matrix(truth, best).tolist()
        assert (figures["examples"], figures["correct"]) == (len(truth), (truth == best).sum())
    for key in ("accuracy", "balanced_accuracy"):
        values = [figures[key] for figures in summary["attributes"].values()]
        assert summary[f"mean_{key}"] == pytest.approx(np.mean(values))


def test_an_attribute_with_no_test_label_changes_no_figure():
    whole = noisy()
    without = dataclasses.replace(
        whole,
        schema=SCHEMA[:2],
        truth=whole.truth[:, :2],
        values=whole.values[:, :2],
        majority=whole.majority[:, :2],
        scores=whole.scores[:, :5],
    )
    whole.truth[:, 2] = MISSING
    summary = summarise(whole)
    hair = summary["attributes"]["hair"]
    assert (hair["examples"], hair["accuracy"], hair["balanced_accuracy_interval"]) == (0, None, None)
    for key, value in summarise(without).items():
        assert key == "attributes" or summary[key] == pytest.approx(value), key


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(60))
def test_odd_test_sets_give_json_with_each_value_inside_its_interval(seed):
    generator = np.random.default_rng(seed)
    predictions = noisy(
        people=generator.choice([1, 2, 7]),
        photos=generator.choice([1, 4]),
        skill=generator.choice([-20, 1, 20]),
        missing=generator.choice([0, 0.6, 1]),
        thresholded=seed % 2,
        seed=seed,
    )
    summary = summarise(predictions)
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary
    for figures in (summary, *summary["attributes"].values()):
        for key in (key.removesuffix("_interval") for key in figures if key.endswith("_interval")):
            value, interval = figures[key], figures[f"{key}_interval"]
            assert (value is None) == (interval is None)
            if interval:
                assert interval[0] - 1e-12 <= value <= interval[1] + 1e-12, key
                assert 0 <= interval[0] < interval[1] <= (9 if key == "coverage" else 1), key


def test_errors_that_cluster_by_subject_widen_the_interval():
    predictions = noisy(photos=20, skill=20)
    predictions.scores[predictions.subjects < "006"] *= -1
    predictions.scores[predictions.subjects < "006"] += 1
    anonymous = summarise(dataclasses.replace(predictions, subjects=np.full(400, ""), units=np.arange(400)))
    assert anonymous["subjects"] is None
    key = "mean_accuracy_interval"
    assert np.ptp(summarise(predictions)[key]) > 3 * np.ptp(anonymous[key])


@pytest.mark.parametrize(
    ("label_varies", "expected"), [(False, [0.867, 0.863, 0.846]), (True, [0.931, 0.927, 0.909])]
)
def test_the_lower_bound_depends_on_whether_the_label_varies_within_subjects(label_varies, expected):
    predictions, lower_bounds = noisy(SCHEMA[:1], people=21, photos=10), []
    predictions.truth[:, 0] = np.arange(210) // 105 if label_varies else predictions.units % 2
    for error_count in (0, 1, 5):
        predictions.scores[:] = np.eye(2)[predictions.truth[:, 0] ^ (np.arange(210) < error_count)]
        summary = summarise(predictions)
        assert summary["mean_accuracy_interval"] == summary["attributes"]["smile"]["accuracy_interval"]
        lower_bounds.append(summary["mean_accuracy_interval"][0])
    assert lower_bounds == pytest.approx(expected, abs=0.001)


def test_observed_subject_failures_widen_the_interval_of_a_label_that_varies():
    predictions, intervals = noisy(SCHEMA[:1], people=20, photos=10), []
    for labels in (np.arange(200) // 100, predictions.units % 2):
        predictions.truth[:, 0] = labels
        predictions.scores[:] = np.eye(2)[labels ^ (predictions.units < 4)]
        intervals.append(summarise(predictions)["mean_accuracy_interval"])
    assert intervals[0] == pytest.approx(intervals[1])


def test_the_baseline_is_never_a_training_majority_that_is_rare_in_the_test_set():
    predictions = noisy(SCHEMA[:1])
    predictions.truth[:, 0] = np.arange(100) >= 10
    summary = summarise(predictions)
    assert (summary["mean_accuracy_baseline"], summary["zero_one_loss_baseline"]) == pytest.approx((0.9, 0.1))


def test_unlabelled_examples_and_their_subjects_are_not_counted():
    predictions = noisy()
    predictions.truth[predictions.units >= 3] = MISSING
    predictions.truth[predictions.units >= 1, 0] = MISSING
    summary = summarise(predictions)
    assert (summary["examples"], summary["subjects"], summary["unlabelled"]) == (15, 3, 85)
    counts = [(figures["examples"], figures["subjects"]) for figures in summary["attributes"].values()]
    assert counts == [(5, 1), (15, 3), (15, 3)]
    sites = np.where(predictions.units % 2, "odd", "even")
    sites[predictions.units > 10] = "none"
    for groups in (
        slice_figures(predictions, {"site": sites})["slices"]["site"],
        by_group(predictions, sites),
    ):
        assert (groups["even"]["examples"], groups["even"]["subjects"]) == (10, 2)


def test_scores_of_a_diverged_model_are_refused():
    predictions = noisy()
    predictions.scores[3] = np.nan
    with pytest.raises(FacejaxError, match="not numbers"):
        summarise(predictions)


def test_scoring_and_reporting_import_nothing_slow():
    code = """
import sys, facejax.report.tables
print(*{"scipy", "jinja2", "PIL"} & set(sys.modules), end="")
import facejax.report.page, facejax.report.terminal, facejax.report.comparison
print(*{"sklearn", "scipy.stats", "jax"} & set(sys.modules), end="")
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == ""
