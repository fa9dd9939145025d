"""Whether two runs differ on one test set, with the subject as the unit."""

import itertools

import numpy as np
from scipy import special

_EXACT_UNITS = 14
_DRAWS = 2**_EXACT_UNITS
_CELLS_AT_ONCE = 2**22


def compute_paired_p_values(differences: np.ndarray, failure_losses: np.ndarray) -> np.ndarray:
    """P-values for the hypothesis that two runs have the same expected score.

    The sign-flip test is exact only if the differences are symmetric. They are skewed when one run fails on a
    few whole subjects and the other on scattered examples, so a gap must also survive an unseen failure.

    Args:
        differences: [units, comparisons] each subject's contribution to the gap between two scores.
        failure_losses: [units] or [units, comparisons] what the leading run would lose to the
            trailing one by failing on all of a subject's examples.
    """
    # Weighted by size, since a large subject holds more of the population's examples.
    typical_loss = np.square(failure_losses).sum(axis=0) / np.maximum(failure_losses.sum(axis=0), 1e-300)
    return np.maximum(
        sign_flip_p_values(differences), _compute_reversal_probability(differences, typical_loss)
    )


def _compute_reversal_probability(differences: np.ndarray, failure_loss: np.ndarray) -> np.ndarray:
    """The probability that the gap reverses in a Bayesian bootstrap with one added subject of `failure_loss`.

    Each subject has an exponential weight. The leading run's weighted wins and losses are approximated by
    gamma distributions of equal mean and variance. For differences of 0 and 1 this is the exact sign test.
    """
    oriented = differences * np.sign(differences.sum(axis=0))
    wins = np.maximum(oriented, 0)
    losses = np.vstack([np.maximum(-oriented, 0), np.broadcast_to(failure_loss, oriented.shape[1:])])
    (win_shape, win_scale), (loss_shape, loss_scale) = _fit_gamma(wins), _fit_gamma(losses)
    probability = special.betainc(win_shape, loss_shape, loss_scale / (win_scale + loss_scale))
    return np.where(wins.any(axis=0), probability, 1)


def _fit_gamma(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shape and scale that match the sum of each column of `values` under exponential weights."""
    mean, variance = values.sum(axis=0) + 1e-100, np.square(values).sum(axis=0) + 1e-200
    return mean**2 / variance, variance / mean


def sign_flip_p_values(differences: np.ndarray) -> np.ndarray:
    """Two-sided p-values that each column of [units, comparisons] sums to zero but for chance.

    If two runs are equally good, swapping them for any one person is as likely as what was seen.
    """
    differences = differences[differences.any(axis=1)]
    units, seen = len(differences), np.abs(differences.sum(axis=0)) - 1e-12
    if units <= _EXACT_UNITS:
        signs = np.array(list(itertools.product((1, -1), repeat=units)))
        return (np.abs(signs @ differences) >= seen).mean(axis=0)
    generator, as_extreme = np.random.default_rng(0), np.ones(len(seen))
    step = max(_CELLS_AT_ONCE // units, 1)
    for start in range(0, _DRAWS, step):
        kept = generator.integers(2, size=(min(step, _DRAWS - start), units), dtype=bool)
        as_extreme += (np.abs(2 * (kept @ differences) - differences.sum(axis=0)) >= seen).sum(axis=0)
    return as_extreme / (_DRAWS + 1)


def holm(p_values: np.ndarray) -> np.ndarray:
    order, corrected = np.argsort(p_values), np.empty_like(p_values)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
