"""95% intervals whose unit is the subject, since photos of one person tend to be right or wrong together."""

import dataclasses

import numpy as np
from scipy import special

from facejax.evaluation.clusters import count_effective_units

MISS = 0.05
# How often the truth may lie below an interval, and above it. Flattering a model is the worse mistake.
_BELOW, _ABOVE = 0.01, 0.025
# With many classes in a subject, a difficult subject fails on several of them at once.
_MIN_CLUSTER_FRACTION = 0.5
_MIN_VARIANCE = 1e-20  # anything smaller is rounding error


class Units:
    """Groups examples by a number or name that one person's share."""

    def __init__(self, people: np.ndarray) -> None:
        self._order = np.argsort(people, kind="stable")
        self._starts = np.unique(people[self._order], return_index=True)[1]

    def totals(self, values: np.ndarray) -> np.ndarray:
        """[examples, ...] values summed to [units, ...]."""
        ordered = values[self._order].astype(np.float64)
        return ordered if len(self._starts) == len(ordered) else np.add.reduceat(ordered, self._starts)


@dataclasses.dataclass(frozen=True, eq=False)
class Rate:
    """A weighted mean, over columns, of hits / trials. Nearly every metric has this form.

    Accuracy has one column, balanced accuracy one for each class. Columns with no trials are left out.
    """

    hits: np.ndarray  # [examples] or [examples, columns], between 0 and `trials`
    trials: np.ndarray
    weights: np.ndarray | float = 1.0  # of the columns
    # The metric is offset + span * rate, for those whose range is not 0 to 1.
    offset: float = 0.0
    span: float = 1.0
    loss: bool = False  # the hits are mistakes
    # The fraction of a subject's trials that may fail together with no sign of it in the sample.
    cluster_fraction: float = 1.0

    def value(self) -> float | None:
        hits, trials, weights = self._columns()
        if not weights.size:
            return None
        return self.offset + self.span * float(np.average(hits.sum(0) / trials.sum(0), weights=weights))

    def interval(self, units: Units) -> list[float] | None:
        hits, trials, weights = self._columns()
        if not weights.size:
            return None
        hits, trials = units.totals(hits), units.totals(trials)
        bounds = estimate_interval(
            trials - hits if self.loss else hits, trials, weights / weights.sum(), self.cluster_fraction
        )
        low, high = map(float, bounds)
        return [self.offset + self.span * end for end in ((1 - high, 1 - low) if self.loss else (low, high))]

    def _columns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        hits, trials = (part if part.ndim == 2 else part[:, None] for part in (self.hits, self.trials))
        used = trials.any(axis=0)
        return hits[:, used], trials[:, used], np.broadcast_to(self.weights, used.shape)[used]


def missed_share(people: np.ndarray | float) -> np.ndarray:
    """The largest share of all people that a sample of this size could plausibly have missed."""
    return 1 - np.power(MISS, 1 / people)


def estimate_interval(
    hits: np.ndarray, trials: np.ndarray, weights: np.ndarray, cluster_fraction: np.ndarray | float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """A 95% beta interval for a `Rate`, on the effective sample size that the subjects' variance implies.

    Args:
        hits: [units, columns, ...] totals. Trailing axes index independent test sets.
        trials: totals of the same shape; every column has at least one.
        weights: [columns, ...], summing to 1 and broadcasting against `hits[0]`.
        cluster_fraction: see `Rate.cluster_fraction`; a scalar or [...].

    Returns:
        The lower and upper bounds, each [...].
    """
    counts = trials.sum(axis=0)
    rates, shares = hits.sum(axis=0) / counts, trials / counts
    rate = 1 - np.minimum(((1 - rates) * weights).sum(axis=0), 1)  # exactly 1 when there is no error
    unit_count = count_effective_units((shares * weights).sum(axis=1))
    cluster_count = unit_count / np.maximum(cluster_fraction, _MIN_CLUSTER_FRACTION)

    # A unit pulls its column's rate towards itself, which hides that share of its residual.
    residuals = (hits / counts - rates * shares) / np.sqrt(np.maximum(1 - shares, 1e-9))
    variance = np.square((residuals * weights).sum(axis=1)).sum(axis=0)
    # A column that is all right, all wrong or all one unit's has no sample variance, so it gets a prior one.
    column_units = count_effective_units(shares)
    prior_rate = 0.5 / (column_units + 1)
    degenerate = (rates == 0) | (rates == 1) | (shares.max(axis=0) == 1)
    prior_variance = (degenerate * np.square(weights) * prior_rate * (1 - prior_rate) / column_units).sum(0)

    inflation = (special.stdtrit(np.maximum(unit_count - 1, 1), MISS / 2) / special.ndtri(MISS / 2)) ** 2
    observed_size = np.where(variance > _MIN_VARIANCE, rate * (1 - rate), np.inf) / (
        inflation * np.maximum(variance, _MIN_VARIANCE)
    )
    size = rate * (1 - rate) / (inflation * np.maximum(variance + prior_variance, _MIN_VARIANCE))
    # The prior variance stands for one failing cluster, so only observed variance goes below `cluster_count`.
    size = np.maximum(size, np.minimum(observed_size, cluster_count))
    size = np.maximum(unit_count, np.minimum(size, counts.sum(axis=0)))
    successes, failures = size * rate, size * (1 - rate)
    low = np.where(rate < 1, special.betaincinv(successes + 0.5, failures + 0.5, _BELOW), 1)
    # Clopper-Pearson: a Jeffreys upper bound excludes high accuracies too often after a single error.
    high = special.betaincinv(successes + 1, np.maximum(failures, 1e-9), 1 - _ABOVE)

    # The sample may contain none of the clusters on which the model always fails, or always succeeds.
    unseen_fraction = missed_share(cluster_count)
    return np.minimum(low, rate * (1 - unseen_fraction)), np.maximum(
        high, 1 - (1 - rate) * (1 - unseen_fraction)
    )
