"""Ridge regression from one tap's features to the labels, with an out-of-fold answer for every row."""

import dataclasses
from collections.abc import Callable, Iterable

import numpy as np
import scipy.linalg

from facejax.data.examples import Rows
from facejax.media.files import map_in_threads

PENALTIES = (0.1, 1.0, 8.0)  # for features scaled to a mean squared length of about 1
_MOST_ANCHORS = 1536
_CHUNK = 256


@dataclasses.dataclass(frozen=True, eq=False)
class Basis:
    """Coordinates in the span of some anchor photos. With few photos all are anchors, and nothing is lost."""

    mean: np.ndarray
    scale: np.ndarray
    anchors: np.ndarray | None  # None where the features are few enough to serve as they are
    whitening: np.ndarray
    coordinates: np.ndarray  # [rows, dimensions], ending in a constant for the intercept

    def linear_map(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weights on coordinates as a kernel and a bias on the raw features."""
        kernel = weights[:-1]
        if self.anchors is not None:
            kernel = self.anchors.T @ (self.whitening @ kernel).astype(np.float32)
        kernel = kernel * self.scale[:, None]
        return kernel.astype(np.float32), weights[-1] - self.mean.astype(np.float64) @ kernel


def find_basis(read: Callable[[Rows], np.ndarray], rows: Rows, extra_floor: float = 0.0) -> Basis:
    """`read` gives [rows, features]. Beside the anchors, only a chunk of them is ever in memory.

    `extra_floor` times the mean variance is added to each feature's before it is standardized.
    """
    chosen = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_ANCHORS)).astype(int)]
    anchors = read(chosen).astype(np.float32)
    mean = anchors.mean(axis=0)
    anchors -= mean
    variance = np.einsum("nd,nd->d", anchors, anchors) / len(anchors)
    # The floor keeps a channel that hardly ever fires from being blown up.
    variance = (variance + float(0.1 + extra_floor) * variance.mean()) / float(1 + extra_floor)
    scale = 1 / np.sqrt((variance + 1e-12) * len(mean))
    anchors *= scale

    def scaled(start: int) -> np.ndarray:
        features = read(rows[start : start + _CHUNK]).astype(np.float32)
        features -= mean
        features *= scale
        return features

    def joined(parts: Iterable[np.ndarray]) -> np.ndarray:
        return np.column_stack([np.concatenate(list(parts)), np.ones(len(rows), np.float32)])

    starts = range(0, len(rows), _CHUNK)
    if len(mean) <= min(len(rows), 2048):
        return Basis(mean, scale, None, np.empty(0), joined(map(scaled, starts)))
    gram = anchors @ anchors.T
    lower = np.linalg.cholesky(gram.astype(np.float64) + 1e-3 * np.eye(len(gram)))
    whitening = scipy.linalg.lapack.dtrtri(lower, lower=True)[0].T.astype(np.float32)
    parts = (
        [gram @ whitening]
        if len(chosen) == len(rows)
        else map_in_threads(lambda start: scaled(start) @ anchors.T @ whitening, starts)
    )
    return Basis(mean, scale, anchors, whitening, joined(parts))


@dataclasses.dataclass(frozen=True, eq=False)
class Solutions:
    """Each array has an entry for each of `PENALTIES`."""

    held_out: np.ndarray  # [penalties, rows, targets], each row answered without its own fold
    without_first: np.ndarray  # [penalties, dimensions, targets], fitted without fold 0
    whole: np.ndarray  # the same, fitted on every row


def solve(coordinates: np.ndarray, targets: np.ndarray, folds: np.ndarray) -> Solutions:
    """Folds are numbered from 0. Each fit takes one fold's sums away from the total."""
    covariance, moments = coordinates.T @ coordinates, coordinates.T @ targets

    def fit(covariance: np.ndarray, moments: np.ndarray) -> np.ndarray:
        weights = []
        for penalty in PENALTIES:
            system = covariance.copy()
            system[np.diag_indices_from(system)] += np.append(np.full(len(system) - 1, penalty), 1e-2)
            factor = scipy.linalg.cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
            weights.append(scipy.linalg.cho_solve(factor, moments, check_finite=False))
        return np.stack(weights)

    whole = without_first = fit(covariance, moments)
    held_out = np.zeros((len(PENALTIES), *targets.shape), np.float32)
    for fold in np.unique(folds):
        own = coordinates[folds == fold]
        weights = fit(covariance - own.T @ own, moments - own.T @ targets[folds == fold])
        held_out[:, folds == fold] = own @ weights
        if fold == 0:
            without_first = weights
    return Solutions(held_out, without_first, whole)
