"""The temporal model's linear head: one ridge fit on the streams' summaries and on Fisher vectors."""

import dataclasses
from collections.abc import Callable, Mapping

import numpy as np
import scipy.linalg

from facejax.data.schema import Schema, columns, label_count, labelled, one_hot
from facejax.features import fisher_vectors
from facejax.features.fisher_vectors import Codebook
from facejax.features.spilled import spilled
from facejax.media.files import map_in_threads

Parts = Mapping[str, np.ndarray]

# Each part's share of the kernel. They are fixed, since shares learnt on a few people do worse than these.
_DESCRIPTOR_SHARE, _OTHER_SHARE = 0.2, 0.01
_SHARES = {"expression": 0.05, "embedding": 0.05, "landmarks": 0.02}
_PENALTY = 0.3  # for shares that sum to 1


@dataclasses.dataclass(frozen=True, eq=False)
class Head:
    codebooks: Mapping[str, Codebook]  # empty without trajectories
    kernels: Parts  # for each stream and each descriptor
    bias: np.ndarray
    trust: np.ndarray  # for each label, from 0 to 1: the slope of its attribute on estimates made out of fold

    def __call__(self, summaries: Parts, descriptors: Parts) -> np.ndarray:
        """For one clip, estimates of 1 for its classes and 0 for the others."""
        parts = {**summaries, **_encoded(self.codebooks, descriptors)}
        return self.bias + sum(
            np.einsum("v,vl->l", parts[name], kernel, dtype=float) for name, kernel in self.kernels.items()
        )


def fit_head(
    summaries: Parts,
    codebooks: Mapping[str, Codebook],
    descriptors: Callable[[int], Parts],
    schema: Schema,
    labels: np.ndarray,
    folds: np.ndarray,
) -> Head:
    """`summaries`, `labels` and `folds` have a row for each clip, and `descriptors` takes its position."""
    shares = {name: _SHARES.get(name, _OTHER_SHARE) for name in summaries}
    total = sum(shares.values()) + _DESCRIPTOR_SHARE * len(codebooks)
    centres = {name: values.mean(axis=0) for name, values in summaries.items()}
    scales = {name: _scale(values, shares[name] / total) for name, values in summaries.items()}
    for name, codebook in codebooks.items():  # a Fisher vector has unit length already
        centres[name] = np.zeros(2 * codebook.means.size)
        scales[name] = np.full(len(centres[name]), np.sqrt(_DESCRIPTOR_SHARE / total))
    centre, scale = np.concatenate(list(centres.values())), np.concatenate(list(scales.values()))

    def joined(row: int) -> np.ndarray:
        vectors = _encoded(codebooks, descriptors(row)).values()
        return (np.concatenate([*(values[row] for values in summaries.values()), *vectors]) - centre) * scale

    with spilled(map_in_threads(joined, range(len(labels)))) as vectors:
        coefficients, bias, trust = solve_ridge(vectors.gram(), schema, labels, folds)
        kernel = (vectors.combined(coefficients) * scale[:, None]).astype(np.float32)
    kernels = np.split(kernel, np.cumsum([len(each) for each in scales.values()])[:-1])
    return Head(codebooks, dict(zip(scales, kernels, strict=True)), bias - centre @ kernel, trust)


def solve_ridge(
    gram: np.ndarray, schema: Schema, labels: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The dual coefficients, [clips, labels], the intercepts, and `Head.trust`."""
    targets, parts = one_hot(schema, labels).astype(float), columns(schema)
    coefficients, (bias, trust) = np.zeros(targets.shape, np.float32), np.zeros((2, label_count(schema)))
    for known, attributes in labelled(labels, np.arange(len(labels))):
        if not len(known):
            continue
        inside = np.unique(folds[known])
        agreement, size = np.zeros((2, len(bias)))
        for fold in inside if len(inside) > 1 else ():
            rest, left_out = known[folds[known] != fold], known[folds[known] == fold]
            duals, intercepts = _ridge(gram, targets, rest)
            usual = targets[rest].mean(axis=0)
            answers = gram[np.ix_(left_out, rest)] @ duals + intercepts - usual
            agreement += (answers * (targets[left_out] - usual)).sum(axis=0)
            size += (answers**2).sum(axis=0)
        duals, intercepts = _ridge(gram, targets, known)
        for part in (parts[attribute] for attribute in attributes):
            trust[part] = np.clip(agreement[part].sum() / (size[part].sum() + 1e-9), 0, 1)
            coefficients[known, part], bias[part] = duals[:, part], intercepts[part]
    return coefficients, bias, trust


def _ridge(gram: np.ndarray, targets: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Dual coefficients, and intercepts that are not penalised."""
    system = gram[np.ix_(rows, rows)].astype(float)
    system[np.diag_indices_from(system)] += _PENALTY
    factor = scipy.linalg.cho_factor(system.T, overwrite_a=True)
    for_ones = scipy.linalg.cho_solve(factor, np.ones(len(rows)))
    intercepts = for_ones @ targets[rows] / for_ones.sum()
    return scipy.linalg.cho_solve(factor, targets[rows] - intercepts), intercepts


def _scale(values: np.ndarray, share: float) -> np.ndarray:
    """Brings the variances to a sum of about `share`, without blowing up a value that hardly changes."""
    variance = values.var(axis=0, dtype=float)
    return np.sqrt(share / len(variance) / (variance + 0.1 * variance.mean() + 1e-12))


def _encoded(codebooks: Mapping[str, Codebook], descriptors: Parts) -> dict[str, np.ndarray]:
    return {name: fisher_vectors.encode(codebook, descriptors[name]) for name, codebook in codebooks.items()}
