"""A linear SVM by dual coordinate descent (Hsieh et al., 2008), on features of one byte each.

scikit-learn's would copy them at sixteen bytes each, which is 7 GB for this detector.
"""

import numpy as np

from facejax.features.voting import compiled

_TOLERANCE = 0.05  # in units of the margin
_MOST_PASSES = 200


def fit_svm(
    rows: np.ndarray, unit: float, signs: np.ndarray, regularisation: float, generator: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Weights and bias that minimise `regularisation / 2 * |weights|^2` plus the mean hinge loss.

    The features are `rows * unit`, and signs are 1 or -1.
    """
    # Around their mean, the rows are far less alike, and the descent takes a fraction of the passes.
    mean = (rows.mean(axis=0) * unit).astype(np.float32)
    weights, duals = np.zeros(len(mean) + 1, np.float32), np.zeros(len(rows))
    margins = np.zeros(len(rows))
    limit = 1 / (regularisation * len(rows))

    def descend(among: np.ndarray) -> float:
        order = generator.permutation(among)
        return _descend(rows, np.float32(unit), mean, signs, order, limit, weights, duals, margins)

    for _ in range(_MOST_PASSES):
        if descend(np.arange(len(rows))) < _TOLERANCE:
            break
        for _ in range(10):  # over the few rows that lie near the margin
            descend(np.flatnonzero(np.where(duals == 0, margins < 1.2, (duals < limit) | (margins > 0.8))))
    return weights[:-1], float(weights[-1] - weights[:-1] @ mean)


@compiled
def _descend(
    rows: np.ndarray,
    unit: float,
    mean: np.ndarray,
    signs: np.ndarray,
    order: np.ndarray,
    limit: float,
    weights: np.ndarray,
    duals: np.ndarray,
    margins: np.ndarray,
) -> float:
    """One pass, in place; the last weight is the bias. Returns the worst breach of optimality that it met."""
    worst = 0.0
    for index in order:
        row, response, length = rows[index], weights[-1], np.float32(1)
        for at in range(len(row)):
            feature = np.float32(row[at]) * unit - mean[at]
            response += feature * weights[at]
            length += feature * feature
        margins[index] = signs[index] * response
        dual = min(max(duals[index] + (1 - margins[index]) / length, 0.0), limit)
        if dual != duals[index]:
            worst = max(worst, abs(1 - margins[index]))
            step = np.float32((dual - duals[index]) * signs[index])
            duals[index] = dual
            for at in range(len(row)):
                weights[at] += step * (np.float32(row[at]) * unit - mean[at])
            weights[-1] += step
    return worst
