"""A fold's heads before any fine-tuning: solved directly, or zero."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from facejax.data.examples import Rows
from facejax.data.grouping import inner_folds
from facejax.evaluation.shortcuts import find_framing_leaks, shows_photo_edge
from facejax.methods.resnet_encoding import Encoding
from facejax.networks.layout import Variables
from facejax.networks.model import probabilities
from facejax.networks.running import linear
from facejax.training.heads import Heads, Linear, solve_heads

_CHUNK = 128
_INNER_FOLDS = 4  # beside the validation people
_MOST_SOLVED = 30_000
_FLOOR_LABEL_COUNT = 250  # at this many labelled photos, the mean variance is added to each channel's


@dataclasses.dataclass(frozen=True, eq=False)
class Start:
    """Where fine-tuning begins, and what the model is if that brings nothing."""

    top: Variables
    offsets: np.ndarray  # [examples, labels]: what the frozen taps say of each photo without having seen it
    frozen_kernels: dict[str, np.ndarray]
    solved_top: Variables | None
    centres: dict[str, np.ndarray]
    held_out: tuple[Rows, np.ndarray] | None  # the solved heads' scores for people that they had not seen
    face_only: Sequence[int] = ()  # the attributes that may not read the context crop


def _no_offsets(encoding: Encoding) -> np.ndarray:
    return np.zeros((len(encoding.examples), encoding.layout.label_count), np.float32)


def zero_start(encoding: Encoding) -> Start:
    return Start(encoding.top(), _no_offsets(encoding), {}, None, {}, None)


def solved_start(encoding: Encoding, seed: int, train: Rows, validation: Rows) -> Start:
    offsets, train = _no_offsets(encoding), train[encoding.examples.is_labelled[train]]
    is_excluded = _find_excluded_taps(encoding, seed, np.union1d(train, validation))
    rows, heads = _solve(encoding, seed, train, validation, is_excluded)
    frozen = [tap.name for tap in encoding.layout.frozen_taps]
    kernels = {name: heads.whole[name][0] for name in frozen}
    for start in range(0, len(offsets), _CHUNK):
        unsolved = np.setdiff1d(train[start : start + _CHUNK], rows)
        if len(unsolved):
            offsets[unsolved] = linear(kernels, encoding(unsolved))
    offsets[rows] = sum(heads.held_out[name] - heads.whole[name][1] for name in frozen)

    def top_with(own: dict[str, Linear]) -> Variables:
        biases = [(heads.whole if name in frozen else own)[name][1] for name in own]
        return encoding.top(own, heads.bias + sum(biases))

    scores = probabilities(encoding.examples.schema, heads.bias + sum(heads.held_out.values()))
    return Start(
        top_with(heads.without_first),
        offsets,
        kernels,
        top_with(heads.whole),
        heads.centres,
        (rows, scores),
        np.flatnonzero(is_excluded.any(axis=0)).tolist(),
    )


def _find_excluded_taps(encoding: Encoding, seed: int, rows: Rows) -> np.ndarray:
    """[taps, attributes]: the context taps of a label that framing predicts, if they show the photo edge."""
    examples, layout = encoding.examples, encoding.layout
    is_context = np.array([tap.crop > layout.face_crop for tap in layout.taps])
    if not (is_context.any() and shows_photo_edge(examples, rows)):
        return np.zeros((len(is_context), len(examples.schema)), bool)
    return is_context[:, None] & find_framing_leaks(examples, rows, seed)


def _solve(
    encoding: Encoding, seed: int, train: Rows, validation: Rows, is_excluded: np.ndarray
) -> tuple[Rows, Heads]:
    examples, generator = encoding.examples, np.random.default_rng(seed)
    train = np.sort(generator.permutation(train)[:_MOST_SOLVED])
    inner = inner_folds(examples, train, _INNER_FOLDS, generator)
    rows, folds = np.concatenate([validation, train]), np.concatenate([0 * validation, 1 + inner])
    taps = {tap.name: encoding.field(tap.name).__getitem__ for tap in encoding.layout.taps}
    # Few labels cannot tell a quiet channel's signal from its noise, so channels then keep their scale.
    extra_floor = (
        _FLOOR_LABEL_COUNT / max(1, examples.count_labelled(rows))
    ) ** 2 * encoding.layout.square_root
    return rows, solve_heads(
        taps, rows, examples.schema, examples.labels[rows], folds, extra_floor, is_excluded
    )
