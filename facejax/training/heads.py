"""Solves linear heads directly: a ridge fit for each tap, blended for each attribute on held-out people."""

import dataclasses
from collections.abc import Callable, Mapping

import numpy as np
import scipy.optimize
import scipy.special
from threadpoolctl import threadpool_limits

from facejax.data.examples import Rows
from facejax.data.schema import MISSING, Schema, columns, labelled, one_hot
from facejax.media.files import map_in_threads
from facejax.training import ridge

Linear = tuple[np.ndarray, np.ndarray]  # a kernel and a bias

_RARE = 0.1


@dataclasses.dataclass(frozen=True, eq=False)
class Heads:
    """Logits are `bias` plus the sum of the taps' parts."""

    bias: np.ndarray
    whole: dict[str, Linear]  # fitted on all rows
    without_first: dict[str, Linear]  # fitted without fold 0
    held_out: dict[str, np.ndarray]  # [rows, labels], each row's part from a fit without its fold
    centres: dict[str, np.ndarray]  # each tap's mean


def solve_heads(
    taps: Mapping[str, Callable[[Rows], np.ndarray]],
    rows: Rows,
    schema: Schema,
    labels: np.ndarray,
    folds: np.ndarray,
    extra_floor: float = 0.0,
    is_excluded: np.ndarray | None = None,
) -> Heads:
    """`labels` and `folds` have an entry for each of `rows`; `taps` read the features of any rows.

    `is_excluded` is [taps, attributes], and marks the taps that get no weight for an attribute.
    """
    targets = one_hot(schema, labels).astype(np.float32)
    parts = columns(schema)
    # NumPy's and SciPy's own threads would spin against each other, and leave cores idle between products.
    with threadpool_limits(1):
        solved = map_in_threads(
            lambda read: _solve_tap(ridge.find_basis(read, rows, extra_floor), targets, labels, parts, folds),
            taps.values(),
        )
        answers, first_maps, whole_maps, centres = zip(*solved, strict=True)
    # Both steps of the blend are linear, so they fold into the heads.
    mixing = np.zeros((len(taps), targets.shape[1], targets.shape[1]), np.float32)
    bias = np.zeros(targets.shape[1], np.float32)
    for attribute, part in enumerate(parts):
        known = labels[:, attribute] != MISSING
        if known.any():
            candidates = np.stack([answer[known, part] for answer in answers])
            usable = slice(None) if is_excluded is None else ~is_excluded[:, attribute]
            shares = np.zeros(len(taps))
            shares[usable] = _shares(candidates[usable], targets[known, part])
            matrix, bias[part] = _to_logits(np.tensordot(shares, candidates, 1), targets[known, part])
            mixing[:, part, part] = shares[:, None, None] * matrix

    def mixed(maps: tuple[Linear, ...]) -> dict[str, Linear]:
        return {
            name: (kernel @ matrix, (offset @ matrix).astype(np.float32))
            for name, (kernel, offset), matrix in zip(taps, maps, mixing, strict=True)
        }

    held_out = {name: answer @ matrix for name, answer, matrix in zip(taps, answers, mixing, strict=True)}
    return Heads(bias, mixed(whole_maps), mixed(first_maps), held_out, dict(zip(taps, centres, strict=True)))


def _solve_tap(
    basis: ridge.Basis, targets: np.ndarray, labels: np.ndarray, parts: list[slice], folds: np.ndarray
) -> tuple[np.ndarray, Linear, Linear, np.ndarray]:
    """At each attribute's best penalty, held-out answers and maps without fold 0 and of all; the mean."""
    answers = np.zeros_like(targets)
    first, whole = np.zeros((2, basis.coordinates.shape[1], targets.shape[1]), np.float32)
    for known, attributes in labelled(labels, np.arange(len(labels))):
        if not len(known):
            continue
        solutions = ridge.solve(basis.coordinates[known], targets[known], folds[known])
        errors = ((solutions.held_out - targets[known]) ** 2).sum(axis=1)
        for part in (parts[attribute] for attribute in attributes):
            best = errors[:, part].sum(axis=1).argmin()
            answers[known, part] = solutions.held_out[best, :, part]
            first[:, part], whole[:, part] = (
                solutions.without_first[best, :, part],
                solutions.whole[best, :, part],
            )
    return answers, basis.linear_map(first), basis.linear_map(whole), basis.mean


def _shares(candidates: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """How much each tap counts: the non-negative blend with the least squared error, summing to 1."""
    centred = (candidates - candidates.mean(axis=1, keepdims=True)).reshape(len(candidates), -1)
    shares = scipy.optimize.nnls(centred.T, (targets - targets.mean(axis=0)).ravel())[0] + 1e-6
    return shares / shares.sum()


def _to_logits(answers: np.ndarray, targets: np.ndarray) -> Linear:
    """Logistic regression on the ridge answers, which neither are probabilities nor favour middle classes.

    It is pulled towards a plain rescaling, which is all that a few photos can support.
    """
    count, classes = answers.shape
    centred = answers.astype(np.float64) - 1 / classes
    # Like Platt's targets, these keep a perfect score on few photos from becoming certainty.
    soft = (targets * count + 1) / (count + classes)

    def unpack(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return flat[0] * np.eye(classes) + flat[1 + classes :].reshape(classes, classes), flat[
            1 : 1 + classes
        ]

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        matrix, bias = unpack(flat)
        logs = scipy.special.log_softmax(centred @ matrix + bias, axis=1)
        residuals = np.exp(logs) - soft
        slopes = centred.T @ residuals
        gradient = np.concatenate([[np.trace(slopes)], residuals.sum(axis=0), slopes.ravel()])
        return -(soft * logs).sum() + (pulls * flat**2).sum() / 2, gradient + pulls * flat

    # Ridge answers for a rare yes stay far below a half, so its threshold must be free to move there.
    is_lopsided = classes == 2 and targets.mean(axis=0).min() < _RARE
    pulls = np.concatenate([[1e-3], np.full(classes, 1e-3 if is_lopsided else 2.0), np.full(classes**2, 0.5)])
    start = np.concatenate([[4.0], np.zeros(classes + classes**2)])
    bounds = [(1.0, None)] + [(None, None)] * (len(start) - 1)
    flat = scipy.optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    matrix, bias = unpack(flat)
    return matrix, bias - matrix.sum(axis=0) / classes
