"""Where int8 may have swapped the two best classes, so that float32 has to decide."""

from collections.abc import Sequence

import numpy as np

from facejax.data.schema import Schema, columns
from facejax.runtime.hardware import get_activation_levels, has_accelerator, has_integer_kernels

_DEVIATIONS = 2  # of int8's error. For a normal one, 98% of the swaps then lie within the margin


def _get_relative_error() -> float:
    """This CPU's quantization step over that of 8-bit activations, for which a run stores its margins."""
    return 255 / get_activation_levels()


def _leads(scores: np.ndarray, judge: np.ndarray) -> np.ndarray:
    """The log odds in `scores` between the two classes that `judge` puts first."""
    logs = np.log(np.take_along_axis(scores, np.argsort(judge, axis=1)[:, -2:], axis=1) + 1e-37)
    return logs[:, -1] - logs[:, 0]


def measure_margins(schema: Schema, rounded: np.ndarray, exact: np.ndarray) -> list[float]:
    """For each attribute, from both kinds of score for some photos. A number has no label to swap."""
    errors = [
        _leads(rounded[:, part], rounded[:, part]) - _leads(exact[:, part], rounded[:, part])
        for part in columns(schema)
    ]
    return [
        0.0 if attribute.is_number else _DEVIATIONS * float(np.sqrt(np.mean(own**2))) / _get_relative_error()
        for attribute, own in zip(schema, errors, strict=True)
    ]


def close_calls(schema: Schema, scores: np.ndarray, margins: Sequence[float]) -> np.ndarray:
    """The rows in which some attribute's best class leads by less than its margin."""
    has_labels = not all(attribute.is_number for attribute in schema)
    if has_labels and not any(margins) and has_integer_kernels() and not has_accelerator():
        return np.arange(len(scores))  # fitted on hardware that quantizes no activation: the error is unknown
    pairs = zip(columns(schema), np.multiply(margins, _get_relative_error()), strict=True)
    return np.flatnonzero(
        np.any([_leads(scores[:, part], scores[:, part]) < own for part, own in pairs], axis=0)
    )
