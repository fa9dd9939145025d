"""How far the answers for numbers and ordered classes are from the truth."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from facejax.data.schema import MISSING, columns
from facejax.evaluation.clusters import count_effective_units
from facejax.evaluation.intervals import MISS, Rate, Units, missed_share
from facejax.evaluation.predictions import Predictions


def readings(predictions: Predictions, index: int) -> np.ndarray:
    """[4, examples]: an attribute's truth (NaN if missing), answer, low and high. A class is its index."""
    attribute, part = predictions.schema[index], columns(predictions.schema)[index]
    said, low, high, _ = predictions.estimates[:, index].T
    true = predictions.values[:, index]
    if not attribute.is_number:
        said, labels = predictions.scores[:, part].argmax(axis=1), predictions.truth[:, index]
        true = np.where(labels == MISSING, np.nan, labels)
    return np.stack([true, said, np.minimum(low, said), np.maximum(high, said)])


def use_test_medians(predictions: Predictions) -> Predictions:
    """With the median of the test labels as the baseline of each number and ordered class.

    On another population, the training median can be so far off that any model beats it.
    """
    estimates = predictions.estimates.copy()
    for index, attribute in enumerate(predictions.schema):
        if attribute.scale and np.isfinite(values := readings(predictions, index)[0]).any():
            estimates[:, index, 3] = np.nanmedian(values)
    return dataclasses.replace(predictions, estimates=estimates)


def error_figures(predictions: Predictions, index: int) -> dict[str, Any]:
    read = readings(predictions, index)
    known = np.isfinite(read[0])
    (true, said, low, high), units = read[:, known], Units(predictions.units[known])
    if not len(true):
        keys = ("mae", "mae_interval", "mae_baseline", "covered", "covered_interval", "width")
        return {"examples": 0, **dict.fromkeys(keys), "beats_baseline": False}
    errors, guessed = np.abs(said - true), np.abs(predictions.estimates[known, index, 3] - true)
    error, margin, gain_margin = (
        float(errors.mean()),
        _margin(errors, units),
        _margin(guessed - errors, units),
    )
    # Errors are skewed, so the interval is even in their logarithm.
    factor = None if margin is None else float(np.exp(min(margin / (error or 1), 10)))
    # Near no error, the sample may have missed people on whom the model is no better than the median.
    unseen = float(guessed.mean() * missed_share(len(units.totals(errors))))
    covered = Rate((low <= true) & (true <= high), np.ones(len(true), bool))
    return {
        "examples": len(true),
        "mae": error,
        "mae_interval": [error / factor, max(error * factor, unseen)] if factor else None,
        "mae_baseline": float(guessed.mean()),
        "covered": covered.value(),
        "covered_interval": covered.interval(units),
        "width": float((high - low).mean()),
        "beats_baseline": gain_margin is not None and bool(guessed.mean() - error > gain_margin),
    }


def _margin(values: np.ndarray, units: Units) -> float | None:
    """Half the width of a 95% interval for the mean, from the spread between people."""
    shares = units.totals(np.ones(len(values))) / len(values)
    if len(shares) < 2:
        return None
    residuals = units.totals(values - values.mean()) / len(values) / np.sqrt(1 - shares)
    freedom = max(float(count_effective_units(shares)) - 1, 1)
    return float(special.stdtrit(freedom, 1 - MISS / 2) * np.sqrt(np.square(residuals).sum()))


def leading_number(summary: Mapping[str, Any]) -> str | None:
    """Where no class was tested, the first tested number's error stands in for the mean accuracy."""
    tested = (name for name, figures in summary["numbers"].items() if figures["examples"])
    return next(tested, None) if summary["mean_accuracy"] is None else None


def merit(summary: Mapping[str, Any]) -> float | None:
    """What runs and groups are ranked by. Higher is better."""
    name = leading_number(summary)
    return summary["mean_accuracy"] if name is None else -summary["numbers"][name]["mae"]
