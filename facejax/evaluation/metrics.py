"""Predictions to the numbers in metrics.json, each beside its interval and the majority-class baseline."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from facejax.data.schema import (
    MISSING,
    Attribute,
    Schema,
    best_classes,
    columns,
    known,
    majority_classes,
    one_hot,
)
from facejax.errors import FacejaxError
from facejax.evaluation import multilabel
from facejax.evaluation.calibration import calibration_figures
from facejax.evaluation.clusters import count_effective_units, count_label_clusters
from facejax.evaluation.errors import error_figures
from facejax.evaluation.intervals import Rate, Units
from facejax.evaluation.predictions import Predictions, chosen_labels, get_label_mask, get_scored_mask


def check_scores(scores: np.ndarray) -> None:
    if not np.isfinite(scores).all():
        raise FacejaxError(
            "The model gave scores that are not numbers, so it cannot be scored. "
            "If its training diverged, lower the learning rate."
        )


def summarise(predictions: Predictions) -> dict[str, Any]:
    """Plain JSON values. Missing labels count nowhere, and what is undefined is None."""
    check_scores(predictions.scores)
    predictions = dataclasses.replace(predictions, majority=_select_baseline_classes(predictions))
    schema, truth, majority = predictions.schema, predictions.truth, predictions.majority
    units, cluster_fractions = Units(predictions.units), _compute_cluster_fractions(predictions)
    subject_counts = [count_subjects(predictions.subjects[mask]) for mask in get_label_mask(predictions).T]
    best, _ = best_classes(schema, predictions.scores)
    attributes = {
        attribute.name: _attribute_figures(
            attribute,
            truth[:, [index]],
            best[:, [index]],
            majority[:, [index]],
            units,
            cluster_fractions[index],
        )
        | {"subjects": subject_counts[index]}
        | calibration_figures(
            predictions.scores[:, part], predictions.probabilities[:, part], truth[:, index]
        )
        | (error_figures(predictions, index) if attribute.scale else {})
        for index, (attribute, part) in enumerate(zip(schema, columns(schema), strict=True))
        if not attribute.is_number
    }
    tested = [own for own in attributes.values() if own["examples"]]
    cluster_fractions = cluster_fractions[(truth != MISSING).any(axis=0)] if tested else np.ones((1, 2))
    rates = _accuracies(schema, truth, best, cluster_fractions.mean(axis=0))
    baselines = {
        key: float(np.mean([own[f"{key}_baseline"] for own in tested])) if tested else None for key in rates
    }
    return {
        **count_tested(predictions),
        **{f"mean_{key}": value for key, value in _figures(rates, baselines, units).items()},
        "thresholded": bool(predictions.thresholded),
        **_multilabel_figures(predictions, units, float(cluster_fractions.max())),
        "attributes": attributes,
        "numbers": {
            attribute.name: error_figures(predictions, index) | {"subjects": subject_counts[index]}
            for index, attribute in enumerate(schema)
            if attribute.is_number
        },
    }


def count_subjects(subjects: np.ndarray) -> int | None:
    return len(set(subjects.tolist()) - {""}) or None


def count_tested(predictions: Predictions) -> dict[str, Any]:
    """`examples`, `subjects` and `unlabelled` of metrics.json. The first two count only what was scored."""
    scored = get_scored_mask(predictions)
    return {
        "examples": int(scored.sum()),
        "subjects": count_subjects(predictions.subjects[scored]),
        "unlabelled": int((~scored).sum()),
    }


def _select_baseline_classes(predictions: Predictions) -> np.ndarray:
    """[examples, attributes]: the training majority, or the test majority where that is more accurate.

    After a tie in training, or on another population, the training majority may be rare in the test set.
    """
    truth, training_majority = predictions.truth, predictions.majority
    test_majority = np.array(majority_classes(predictions.schema, truth))
    is_better = (truth == test_majority).sum(axis=0) > (truth == training_majority).sum(axis=0)
    return np.where(is_better, test_majority, training_majority)


def _compute_cluster_fractions(predictions: Predictions) -> np.ndarray:
    """[attributes, 2]: `Rate.cluster_fraction` for accuracy and for balanced accuracy."""
    fractions = np.ones((len(predictions.schema), 2))
    for index in np.flatnonzero((predictions.truth != MISSING).any(axis=0)):
        labelled = predictions.truth[:, index] != MISSING
        units, labels = predictions.units[labelled], predictions.truth[labelled, index]
        fractions[index] = [
            count_effective_units(np.bincount(units, weights)) / count_label_clusters(units, labels, weights)
            for weights in (None, 1 / np.bincount(labels)[labels])
        ]
    return fractions


def _values(rates: Mapping[str, Rate]) -> dict[str, Any]:
    return {key: rate.value() for key, rate in rates.items()}


def _figures(rates: Mapping[str, Rate], baselines: Mapping[str, Any], units: Units) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    for key, rate in rates.items():
        figures[key] = rate.value()
        figures[f"{key}_interval"] = rate.interval(units)
        figures[f"{key}_baseline"] = baselines[key]
    return figures


def _accuracies(
    schema: Schema, truth: np.ndarray, answers: np.ndarray, cluster_fractions: Iterable[float] = (1, 1)
) -> dict[str, Rate]:
    """Means in which every attribute with a test label weighs the same."""
    labelled, members = truth != MISSING, one_hot(schema, truth)
    owners = np.repeat(np.arange(len(schema)), [len(attribute.classes) for attribute in schema])
    tested_classes = np.bincount(owners, members.any(axis=0))
    weights = 1 / np.maximum(tested_classes, 1)[owners]
    plain_fraction, balanced_fraction = cluster_fractions
    return {
        "accuracy": Rate((answers == truth) & labelled, labelled, cluster_fraction=plain_fraction),
        "balanced_accuracy": Rate(
            members & one_hot(schema, answers), members, weights, cluster_fraction=balanced_fraction
        ),
    }


def _attribute_figures(
    attribute: Attribute,
    truth: np.ndarray,
    best: np.ndarray,
    majority: np.ndarray,
    units: Units,
    cluster_fractions: np.ndarray,
) -> dict[str, Any]:
    labelled, size = truth != MISSING, len(attribute.classes)
    pairs = truth[labelled].astype(np.int64) * size + best[labelled]
    confusion = np.bincount(pairs, minlength=size * size).reshape(size, size)
    rates = _accuracies((attribute,), truth, best, cluster_fractions)
    baselines = _values(_accuracies((attribute,), truth, majority))
    return {
        "examples": int(labelled.sum()),
        "correct": int(confusion.trace()),
        **_figures(rates, baselines, units),
        "classes": list(attribute.classes),
        "counts": confusion.sum(axis=1).tolist(),
        "confusion": confusion.tolist(),
    }


def _multilabel_figures(predictions: Predictions, units: Units, cluster_fraction: float) -> dict[str, Any]:
    schema, scores = predictions.schema, predictions.scores
    labels = one_hot(schema, predictions.truth), known(schema, predictions.truth)
    chosen, guessed = chosen_labels(predictions), one_hot(schema, predictions.majority)
    decisions, guessed_decisions = (
        multilabel.decision_rates(*labels, answers, predictions.thresholded) for answers in (chosen, guessed)
    )
    rates = {
        key: dataclasses.replace(rate, cluster_fraction=cluster_fraction)
        for key, rate in (decisions | multilabel.ranking_rates(*labels, scores)).items()
    }
    figures = _figures(rates, _values(guessed_decisions | multilabel.ranking_rates(*labels, guessed)), units)
    for key, rate in multilabel.ranking_rates(*labels, chosen).items():
        figures[f"{key}_binary"] = rate.value()
    for suffix, values in (("", scores), ("_baseline", guessed), ("_binary", chosen)):
        figures |= {key + suffix: area for key, area in multilabel.pooled_areas(*labels, values).items()}
    return figures
