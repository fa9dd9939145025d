"""Effective sample sizes of clustered examples. `predict` imports this, so it needs only NumPy."""

import numpy as np


def count_effective_units(weights: np.ndarray, axis: int | tuple[int, ...] = 0) -> np.ndarray:
    """Kish's effective sample size along `axis`: the count of equal units that gives the same variance."""
    return np.square(weights.sum(axis=axis)) / np.square(weights).sum(axis=axis)


def count_label_clusters(units: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The effective count of label clusters, each being the examples that share a subject and a label.

    A model that misreads a subject gives one prediction for all of their examples, so a cluster's errors are
    correlated. A label that is constant within subjects has one cluster per subject.

    Args:
        units: [examples] integer subject identifiers.
        labels: [examples] class indices, none missing.
        weights: [examples] the weight of each example in the metric; equal by default.
    """
    clusters = np.unique(units * (int(labels.max()) + 1) + labels, return_inverse=True)[1]
    return float(count_effective_units(np.bincount(clusters, weights)))
