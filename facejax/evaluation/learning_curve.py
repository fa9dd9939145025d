"""The score against the number of training people."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from facejax.data.examples import Listed
from facejax.data.grouping import inner_folds
from facejax.data.protocols import Fold
from facejax.data.schema import MISSING
from facejax.evaluation.comparison import compute_failure_losses, merit_parts
from facejax.evaluation.errors import leading_number, merit
from facejax.evaluation.intervals import MISS, Units
from facejax.evaluation.metrics import count_subjects, summarise
from facejax.evaluation.paired_test import compute_paired_p_values
from facejax.evaluation.predictions import Predictions

_PARTS = 8


def smaller_folds(examples: Listed, fold: Fold, seed: int) -> list[Fold]:
    """With an eighth, a quarter, half and all of the fitted people, each set inside the next."""
    rows = fold.fitted
    parts = inner_folds(examples, rows, _PARTS, np.random.default_rng(seed))
    count = int(parts.max()) + 1
    kept = [rows[parts < size] for size in sorted({count // 8, count // 4, count // 2} - {0})]
    smaller = (
        Fold(np.intersect1d(fold.train, own), np.intersect1d(fold.validation, own), fold.test) for own in kept
    )
    return [*smaller, fold]


def curve_figures(examples: Listed, results: Sequence[tuple[Fold, Predictions]]) -> dict[str, Any]:
    """`learning_curve` of metrics.json. The last doubling is judged by a paired test over test people."""
    points = []
    for fold, predictions in results:
        figures = summarise(predictions)
        labelled = fold.fitted[(examples.labels[fold.fitted] != MISSING).any(axis=1)]
        size = {"examples": len(labelled), "subjects": count_subjects(examples.subjects[labelled])}
        name = leading_number(figures)
        own, key = (figures["numbers"][name], "mae") if name else (figures, "mean_accuracy")
        points.append(size | {key: own[key], f"{key}_interval": own[f"{key}_interval"]})
    if len(points) < 2 or merit(figures) is None:
        return {"points": [], "gain": None, "still_rising": None}
    half, whole = (predictions for _, predictions in results[-2:])
    units = Units(whole.units)
    differences = units.totals(merit_parts(whole) - merit_parts(half))
    gain = float(differences.sum())
    (p_value,) = compute_paired_p_values(differences[:, None], units.totals(compute_failure_losses(half)))
    rising = gain > 0 and bool(p_value < MISS)
    return {"points": points, "gain": gain, "still_rising": rising}
