"""A number or an ordered class, with its interval, read off calibrated probabilities."""

from typing import Any

import numpy as np

from facejax.data.schema import Attribute, Schema, best_classes, columns

LEVEL = 0.9  # how often an interval is meant to hold the truth
SHARES = (0.5, (1 - LEVEL) / 2, (1 + LEVEL) / 2)


def estimates(attribute: Attribute, probabilities: np.ndarray) -> np.ndarray:
    """[3, examples]: the median, low and high; for ordered classes, as class indices."""
    assert attribute.scale
    probabilities = probabilities.astype(np.float64) + 1e-30
    probabilities /= probabilities.sum(axis=1, keepdims=True)  # uncalibrated scores may have any sum
    shares, ends = np.array(SHARES)[:, None], probabilities.cumsum(axis=1)
    places = np.minimum((ends < shares[..., None]).sum(axis=2), len(attribute.classes) - 1)
    if not attribute.is_number:
        return places
    rows = np.arange(len(probabilities))
    # From -1 at a bin's least value, through its median, to 1 at its greatest.
    along = 1 - 2 * (ends[rows, places] - shares) / probabilities[rows, places]
    least, middle, most = np.moveaxis(np.array(attribute.scale.bins)[places], 2, 0)
    values = middle + along * np.where(along < 0, middle - least, most - middle)
    return values.round(attribute.scale.decimals) + 0.0


def all_estimates(schema: Schema, probabilities: np.ndarray) -> np.ndarray:
    """[examples, attributes, 4]: the `estimates`, and then the baseline's answer; NaN without a scale."""
    found = np.full((len(probabilities), len(schema), 4), np.nan)
    for index, (attribute, part) in enumerate(zip(schema, columns(schema), strict=True)):
        if attribute.scale:
            found[:, index, :3] = estimates(attribute, probabilities[:, part]).T
            found[:, index, 3] = attribute.scale.median
    return found


def answers(schema: Schema, scores: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each attribute's class and its confidence, both [examples, attributes]."""
    return best_classes(schema, scores)[0], best_classes(schema, probabilities)[1]


def label_columns(
    schema: Schema, scores: np.ndarray, probabilities: np.ndarray, estimated: np.ndarray | None = None
) -> dict[str, list[Any]]:
    """The cells of each attribute's `headings`. By default, `estimated` is read off the probabilities."""
    estimated = all_estimates(schema, probabilities) if estimated is None else estimated
    best, confidences = answers(schema, scores, probabilities)
    cells: dict[str, list[Any]] = {}
    for index, attribute in enumerate(schema):
        said, confidence, ends = best[:, index], confidences[:, index], []
        if attribute.scale:
            median, low, high, _ = estimated[:, index].T
            if attribute.is_number:
                said, confidence = median, np.full(len(median), LEVEL)
            ends = [np.minimum(low, said), np.maximum(high, said)]
        labels, *bounds = ([attribute.label(value) for value in own.tolist()] for own in (said, *ends))
        cells |= zip(attribute.headings, [labels, confidence.tolist(), *bounds], strict=True)
    return cells
