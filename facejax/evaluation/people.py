"""Accuracy as Bilinski, Dantcheva and Bremond give it: by person, and for each group of people."""

from typing import Any

import numpy as np

from facejax.data.schema import MISSING, best_classes
from facejax.evaluation.metrics import count_tested
from facejax.evaluation.predictions import Predictions, take


def by_person(predictions: Predictions, among: np.ndarray | bool = True) -> dict[str, float | None]:
    """Each attribute's accuracy averaged per person, then per fold, then over folds; None with no people."""
    right = best_classes(predictions.schema, predictions.scores)[0] == predictions.truth
    accuracies: dict[str, float | None] = {}
    for index, attribute in enumerate(predictions.schema):
        if attribute.is_number:
            continue
        counted = (predictions.truth[:, index] != MISSING) & (predictions.subjects != "") & among
        folds = []
        for fold in np.unique(predictions.folds[counted]):
            here = counted & (predictions.folds == fold)
            people = np.unique(predictions.subjects[here], return_inverse=True)[1]
            folds.append(np.mean(np.bincount(people, right[here, index]) / np.bincount(people)))
        accuracies[attribute.name] = float(np.mean(folds)) if folds else None
    return accuracies


def by_group(predictions: Predictions, groups: np.ndarray) -> dict[str, dict[str, Any]]:
    """`groups` has a name for each prediction."""
    return {
        name: {
            **count_tested(take(predictions, np.flatnonzero(groups == name))),
            "by_person": by_person(predictions, groups == name),
        }
        for name in np.unique(groups).tolist()
    }
