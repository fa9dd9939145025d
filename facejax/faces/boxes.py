"""Boxes are rows of x1, y1, x2, y2 on pixel edges: a whole image is 0, 0, width, height."""

import numpy as np

SUPPRESSION_OVERLAP = 0.3
_AT_ONCE = 64  # boxes that are compared with each other in one table


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[first, second] intersections over unions."""
    (a, b, c, d), (e, f, g, h) = first.T[..., None], second.T
    shared = np.maximum(np.minimum(c, g) - np.maximum(a, e), 0) * np.maximum(
        np.minimum(d, h) - np.maximum(b, f), 0
    )
    return shared / np.maximum((c - a) * (d - b) + (g - e) * (h - f) - shared, 1e-9)


def suppress(boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The rows to keep, best first. A box goes if it overlaps a kept one, or has its centre inside one."""

    def removes(better: np.ndarray, worse: np.ndarray) -> np.ndarray:
        (x1, y1, x2, y2), (x, y) = boxes[better].T[..., None], (boxes[worse, :2] + boxes[worse, 2:]).T / 2
        inside = (x1 < x) & (x < x2) & (y1 < y) & (y < y2)
        return inside | (overlaps(boxes[better], boxes[worse]) > SUPPRESSION_OVERLAP)

    left = np.argsort(-scores, kind="stable")
    kept: list[int] = []
    while len(left):
        best, left, count = left[:_AT_ONCE], left[_AT_ONCE:], len(kept)
        gone = np.zeros(len(best), bool)
        for index, removed in enumerate(removes(best, best)):
            if not gone[index]:
                kept.append(best[index])
                gone |= removed
        if len(left):
            left = left[~removes(np.array(kept[count:]), left).any(axis=0)]
    return np.array(kept, np.intp)
