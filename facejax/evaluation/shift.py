"""The score on shifted photos, which shows whether a model of whole photos depends on their framing."""

from typing import Any

import numpy as np

from facejax.data.schema import MISSING, Schema, best_classes

SHIFT = 0.04  # as a fraction of the height and of the width
DIRECTIONS = (1, -1)  # down and right; up and left


def shift_images(images: np.ndarray, direction: int) -> np.ndarray:
    """Moves [images, height, width, 3] along the diagonal by `SHIFT`, repeating the edge pixels."""
    rows, columns = (
        np.clip(np.arange(side) - direction * round(SHIFT * side), 0, side - 1) for side in images.shape[1:3]
    )
    return images.take(rows, axis=1).take(columns, axis=2)


def summarize_shift(schema: Schema, scores: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    """Returns each class attribute's accuracy in its worse direction, and their mean.

    `scores` is [directions, examples, labels], and `truth` is [examples, attributes].
    """
    hit_counts = np.min([(best_classes(schema, part)[0] == truth).sum(axis=0) for part in scores], axis=0)
    label_counts = (truth != MISSING).sum(axis=0)
    accuracies = {
        attribute.name: float(hit_count / label_count) if label_count else None
        for attribute, hit_count, label_count in zip(schema, hit_counts, label_counts, strict=True)
        if not attribute.is_number
    }
    measured = [accuracy for accuracy in accuracies.values() if accuracy is not None]
    return {
        "shift": SHIFT,
        "accuracy": float(np.mean(measured)) if measured else None,
        "attributes": accuracies,
    }
