"""Whether an input is like the training data, by its distance from a Gaussian over their summaries."""

import dataclasses
from pathlib import Path

import numpy as np

FEWEST_PHOTOS = 10

_FILE = "familiarity.npz"
_MOST_AXES = 64
_FAMILIAR_SHARE = 0.99


@dataclasses.dataclass(frozen=True, eq=False)
class Familiarity:
    """Statistics of all the summaries together: nothing of any one photo."""

    mean: np.ndarray
    scales: np.ndarray
    axes: np.ndarray  # [values, axes]
    variances: np.ndarray  # along each axis, and last along any direction off them
    limit: float = np.inf

    def distances(self, summaries: np.ndarray) -> np.ndarray:
        """Mahalanobis, as a root mean square."""
        centred = (summaries.astype(np.float64) - self.mean) / self.scales
        # Not a matrix product, after which idle threads would spin while the network needs the cores.
        along = np.square(np.vecdot(centred[:, None], np.ascontiguousarray(self.axes.T, np.float64)))
        squares = np.column_stack([along, np.maximum(np.square(centred).sum(axis=1) - along.sum(axis=1), 0)])
        return np.sqrt((squares / self.variances).sum(axis=1) / len(self.mean))

    def unfamiliar(self, summaries: np.ndarray) -> np.ndarray:
        return self.distances(summaries) > self.limit

    def save(self, folder: Path) -> None:
        np.savez(folder / _FILE, **vars(self))


def load_familiarity(folder: Path) -> Familiarity | None:
    """None for a run on clips, or on too few photos."""
    if not (folder / _FILE).is_file():
        return None
    with np.load(folder / _FILE, allow_pickle=False) as stored:
        return Familiarity(**stored)


def fit_familiarity(summaries: np.ndarray, folds: np.ndarray) -> Familiarity:
    """The limit lets in 99% of the photos, each measured from the people outside its fold."""
    summaries = summaries.astype(np.float32)
    held_out = [
        _gaussian(summaries[folds != fold]).distances(summaries[folds == fold]) for fold in np.unique(folds)
    ]
    limit = np.quantile(np.concatenate(held_out), _FAMILIAR_SHARE, method="higher")
    return dataclasses.replace(_gaussian(summaries), limit=float(limit))


def _gaussian(summaries: np.ndarray) -> Familiarity:
    mean, scales = summaries.mean(axis=0), summaries.std(axis=0)
    scales += 0.1 * scales.mean() + 1e-6  # a value that never varied must not decide alone
    centred = (summaries - mean) / scales
    count = max(1, min(_MOST_AXES, len(centred) // 4, len(mean) // 2))
    # Subspace iteration: a whole decomposition takes many times as long.
    axes = np.random.default_rng(0).standard_normal((len(mean), count), np.float32)
    for _ in range(3):
        axes = np.linalg.qr(centred.T @ (centred @ axes))[0]
    along = centred @ axes
    variances, turn = np.linalg.eigh(along.T @ along / len(along))
    rest = max(centred.var(axis=0).sum() - variances.sum(), 0) / max(len(mean) - count, 1) + 1e-3
    return Familiarity(mean, scales, axes @ turn, np.append(np.maximum(variances, rest), rest))
