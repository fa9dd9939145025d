"""Turns scores into probabilities that mean what they say, and measures how well they do."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from facejax.data.schema import MISSING, Schema, columns
from facejax.evaluation.clusters import count_label_clusters
from facejax.runtime.storage import read_json, write_json

BINS = 15

_FILE = "calibration.json"
_SLOPES = 2 ** np.arange(-7, 4.01, 0.125)
_FLOORS = np.append([0, 0.003, 0.006, 0.012, 0.025], np.arange(1, 19) / 20)
_LEAST_GAIN = 2.0  # in log likelihood: what two parameters can gain by chance (Akaike)
_MOST_ROWS, _MOST_CELLS = 10_000, 200_000


@dataclasses.dataclass(frozen=True)
class Calibration:
    """For each attribute, `(1 - floor) * softmax(slope * log(scores)) + floor / classes`.

    That keeps the classes in their order. The floor is for mistakes that no score warns of.
    """

    slopes: list[float]
    floors: list[float]
    examples: list[int]  # that it was fitted on; with none, the scores are only scaled to sum to 1

    def apply(self, schema: Schema, scores: np.ndarray) -> np.ndarray:
        parts = [
            (1 - floor) * _shares(scores[:, part], slope) + floor / (part.stop - part.start)
            for part, slope, floor in zip(columns(schema), self.slopes, self.floors, strict=True)
        ]
        return np.concatenate(parts, axis=1)

    def save(self, folder: Path) -> None:
        write_json(folder / _FILE, dataclasses.asdict(self))


def load_calibration(folder: Path) -> Calibration:
    return Calibration(**read_json(folder / _FILE))


def fit_calibration(schema: Schema, scores: np.ndarray, labels: np.ndarray, units: np.ndarray) -> Calibration:
    """`scores` must come from a model that was not fitted on these subjects, which `units` identifies."""
    fitted = [
        _fit(scores[mask, part], column[mask], units[mask])
        for part, column, mask in zip(columns(schema), labels.T, (labels != MISSING).T, strict=True)
    ]
    return Calibration(*map(list, zip(*fitted, strict=True)))


def _shares(scores: np.ndarray, slope: float = 1.0) -> np.ndarray:
    logs = np.log(scores.astype(np.float64) + 1e-30)
    odds = np.exp(slope * (logs - logs.max(axis=1, keepdims=True)))
    return odds / odds.sum(axis=1, keepdims=True)


def _fit(scores: np.ndarray, truth: np.ndarray, units: np.ndarray) -> tuple[float, float, int]:
    """By a grid, since a protocol may ask for thousands of small fits."""
    if not len(truth):
        return 1.0, 0.0, 0
    cluster_count = count_label_clusters(units, truth)
    step = 1 + max(len(scores) // _MOST_ROWS, scores.size // _MOST_CELLS)
    scores, truth = scores[::step], truth[::step]
    count, classes = scores.shape
    # The examples of one cluster repeat one piece of evidence.
    weight = min(cluster_count / count, 1.0)
    plain = _shares(scores)
    logs = np.log(plain / plain.max(axis=1, keepdims=True)).T.astype(np.float32, order="C")
    odds = np.exp(_SLOPES[:, None, None].astype(np.float32) * logs)
    true = odds[:, truth, np.arange(count)] / odds.sum(axis=1)
    # Laplace's rule of succession: n clusters support a confidence of at most (n + 1) / (n + 2).
    min_floor = classes / max(classes - 1, 1) / (cluster_count + 2)
    floors = np.maximum(_FLOORS, min_floor).tolist()
    losses = np.stack(
        [-weight * np.log((1 - floor) * true + floor / classes).sum(axis=1) for floor in floors]
    )
    # With no mistake, a steeper slope is always likelier, so it is pulled towards 1.
    losses += np.log(_SLOPES) ** 2 / 2
    floor, slope = np.unravel_index(losses.argmin(), losses.shape)
    unit_slope_loss = losses[0, np.searchsorted(_SLOPES, 1)]
    if unit_slope_loss - losses.min() < _LEAST_GAIN:
        return 1.0, min_floor, count
    return float(_SLOPES[slope]), floors[floor], count


def calibration_figures(scores: np.ndarray, probabilities: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    """One attribute's expected calibration error, log loss and reliability curve, after and before."""
    known = truth != MISSING
    scores, probabilities, truth = scores[known], probabilities[known], truth[known]
    right = scores.argmax(axis=1) == truth
    figures: dict[str, Any] = {}
    for suffix, shares in (("", probabilities), ("_before", _shares(scores))):
        confidences = shares.max(axis=1)
        bins = np.clip(np.ceil(confidences * BINS).astype(int) - 1, 0, BINS - 1)
        counts, claimed, hits = (np.bincount(bins, weights) for weights in (None, confidences, right))
        losses = -np.log(np.maximum(shares[np.arange(len(truth)), truth], np.finfo(float).eps))
        own = {
            "ece": float(np.abs(claimed - hits).sum() / len(truth)) if len(truth) else None,
            "log_loss": float(losses.mean()) if len(truth) else None,
            "reliability": [
                [float(claimed[at] / counts[at]), float(hits[at] / counts[at]), int(counts[at])]
                for at in np.flatnonzero(counts)
            ],
        }
        figures |= {key + suffix: value for key, value in own.items()}
    return figures
