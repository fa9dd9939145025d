"""Which runs may be ranked together, and whether the gaps between them hold up."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from facejax.data.schema import MISSING, best_classes
from facejax.evaluation.errors import leading_number, merit, readings
from facejax.evaluation.intervals import MISS, Units
from facejax.evaluation.paired_test import compute_paired_p_values, holm
from facejax.evaluation.predictions import Predictions, drop_unlabelled, take
from facejax.runtime.storage import fingerprint


@dataclasses.dataclass(frozen=True, eq=False)
class Entry:
    name: str
    summary: dict[str, Any]  # the content of metrics.json
    predictions: Predictions


@dataclasses.dataclass(frozen=True)
class Published:
    source: str
    # Run name to metric to value. A metric is a key of the summary, `attribute/metric`,
    # or `group/attribute/by_person`.
    figures: Mapping[str, Mapping[str, float]]


@dataclasses.dataclass(frozen=True, eq=False)
class Standing:
    """A run among those with its test set. The best run has no gap, nor has one without a score."""

    entry: Entry
    gap: float | None = None  # its `merit` less the best run's
    p_value: float | None = None  # corrected for the number of comparisons

    @property
    def holds(self) -> bool:
        return self.p_value is not None and self.p_value < MISS


def rank(entries: Sequence[Entry]) -> list[list[Standing]]:
    """One ranking for each test set, by `merit` with the best run first."""
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(_test_set(entry), []).append(entry)
    return [_standings(group) for group in groups.values()]


def figure(summary: Mapping[str, Any], key: str) -> float | None:
    """The value that a key of `Published.figures` names, if this run has it."""
    attribute, _, metric = key.rpartition("/")
    if metric == "by_person":
        group, _, attribute = attribute.partition("/")
        return summary.get("by_group", {}).get(group, {}).get(metric, {}).get(attribute)
    return ((summary["attributes"] | summary["numbers"]).get(attribute, {}) if attribute else summary).get(
        metric
    )


def _example_keys(predictions: Predictions) -> list[tuple[str, ...]]:
    """Each example's digest and true class names, whatever the order of attributes and classes."""
    # MISSING, being -1, picks the empty name at the end.
    by_name = {
        item.name: values.astype(str)
        if item.is_number
        else np.array([*item.classes, ""], dtype=object)[truth]
        for item, truth, values in zip(
            predictions.schema, predictions.truth.T, predictions.values.T, strict=True
        )
    }
    names = [by_name[name].tolist() for name in sorted(by_name)]
    return list(zip(predictions.digests.tolist(), *names, strict=True))


def _test_set(entry: Entry) -> str:
    return fingerprint(
        sorted(_example_keys(drop_unlabelled(entry.predictions))),
        sorted(
            (attribute.name, [] if attribute.is_number else sorted(attribute.classes))
            for attribute in entry.predictions.schema
        ),
        leading_number(entry.summary),
        entry.summary["protocol"]["separates_subjects"],
        entry.summary["data"].get("variant") or "",
    )


def merit_parts(predictions: Predictions) -> np.ndarray:
    """Each example's part of `merit`."""
    labelled = predictions.truth != MISSING
    if not labelled.any():
        true, said, *_ = readings(predictions, int(np.isfinite(predictions.values).any(axis=0).argmax()))
        return -np.nan_to_num(np.abs(said - true)) / np.isfinite(true).sum()
    right = best_classes(predictions.schema, predictions.scores)[0] == predictions.truth
    return (right / np.maximum(labelled.sum(axis=0), 1)).sum(axis=1) / labelled.any(axis=0).sum()


def compute_failure_losses(trailing_run: Predictions) -> np.ndarray:
    """The `merit` that another run would lose to `trailing_run` by failing on each example.

    To fail is to get every class wrong or, for a number, to add the baseline's mean error.
    """
    if (trailing_run.truth != MISSING).any():
        return merit_parts(trailing_run)
    index = int(np.isfinite(trailing_run.values).any(axis=0).argmax())
    errors = np.abs(trailing_run.estimates[:, index, 3] - trailing_run.values[:, index])
    return np.isfinite(errors) * np.nanmean(errors) / np.isfinite(errors).sum()


def _sort_labelled(predictions: Predictions) -> Predictions:
    """The labelled examples, in an order that a test set's runs share."""
    predictions = drop_unlabelled(predictions)
    keys = list(zip(_example_keys(predictions), predictions.paths.tolist(), strict=True))
    return take(predictions, sorted(range(len(keys)), key=keys.__getitem__))


def _standings(group: Sequence[Entry]) -> list[Standing]:
    if len(group) == 1 or merit(group[0].summary) is None:
        return [Standing(entry) for entry in group]
    merits = {entry: merit(entry.summary) or 0.0 for entry in group}
    ranked = sorted(group, key=lambda entry: -merits[entry])
    runs = [_sort_labelled(entry.predictions) for entry in ranked]
    # If the runs disagree on who is who, the fewest units claim the least.
    units = Units(min((run.units for run in runs), key=lambda values: len(np.unique(values))))
    totals = units.totals(np.stack([merit_parts(run) for run in runs], axis=1))
    failure_losses = units.totals(np.stack([compute_failure_losses(run) for run in runs], axis=1))
    # The best run was picked by looking at every pair, so the correction counts every pair.
    first, second = np.triu_indices(len(ranked), 1)
    p_values = holm(compute_paired_p_values(totals[:, first] - totals[:, second], failure_losses[:, second]))
    return [Standing(ranked[0])] + [
        Standing(entry, merits[entry] - merits[ranked[0]], float(p_value))
        for entry, p_value in zip(ranked[1:], p_values, strict=False)  # the best run's pairs come first
    ]
