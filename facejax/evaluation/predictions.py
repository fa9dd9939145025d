"""A model's answers on test examples, beside the truth: all that metrics and comparisons need."""

import dataclasses
import json
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from facejax.data.schema import MISSING, Schema, best_classes, one_hot, schema_from_json, schema_to_json
from facejax.errors import FacejaxError
from facejax.evaluation.estimates import all_estimates
from facejax.runtime.storage import atomically

_TEXTS = ("paths", "subjects", "digests")
_ARRAYS = (*_TEXTS, "units", "folds", "truth", "values", "majority", "scores", "probabilities", "estimates")


@dataclasses.dataclass(frozen=True, eq=False)
class Predictions:
    """One entry for each test example, which appears exactly once."""

    schema: Schema
    paths: np.ndarray
    subjects: np.ndarray  # all "" when unknown
    digests: np.ndarray
    units: np.ndarray  # a number shared by the examples that may show one person
    folds: np.ndarray  # numbered from 0
    truth: np.ndarray  # [examples, attributes] class indices, or MISSING, as it is for every number
    values: np.ndarray  # [examples, attributes] the true numbers; NaN for a class or a missing label
    majority: np.ndarray  # [examples, attributes] the commonest class that the example's fold was fitted on
    scores: np.ndarray  # [examples, labels] in [0, 1]
    probabilities: np.ndarray  # the scores once calibrated; they give confidences, and never choose a label
    estimates: np.ndarray  # `all_estimates`, in the bins of the example's own fold
    thresholded: bool  # multi-label metrics take each score over 0.5, not each attribute's top class


def chosen_labels(predictions: Predictions) -> np.ndarray:
    """The [examples, labels] 0/1 answers that multi-label metrics judge."""
    if predictions.thresholded:
        return predictions.scores > 0.5
    return one_hot(predictions.schema, best_classes(predictions.schema, predictions.scores)[0])


def get_label_mask(predictions: Predictions) -> np.ndarray:
    """[examples, attributes]: whether the class or the number is labelled."""
    return (predictions.truth != MISSING) | np.isfinite(predictions.values)


def get_scored_mask(predictions: Predictions) -> np.ndarray:
    """[examples]: those in the run's score, which have a class label or, if none has, the first number."""
    has_class = (predictions.truth != MISSING).any(axis=1)
    label_mask = get_label_mask(predictions)
    return has_class if has_class.any() else label_mask[:, label_mask.any(axis=0).argmax()]


def drop_unlabelled(predictions: Predictions) -> Predictions:
    """Without the examples that have no label for any attribute."""
    return take(predictions, np.flatnonzero(get_label_mask(predictions).any(axis=1)))


def take(predictions: Predictions, positions: Sequence[int] | np.ndarray) -> Predictions:
    arrays: dict[str, Any] = {name: getattr(predictions, name)[positions] for name in _ARRAYS}
    return dataclasses.replace(predictions, **arrays)


def save(predictions: Predictions, path: Path) -> None:
    arrays: dict[str, Any] = {name: getattr(predictions, name) for name in _ARRAYS}
    # An array of Python strings would be pickled.
    arrays |= {name: np.array(arrays[name].tolist(), dtype=str) for name in _TEXTS}
    schema = json.dumps(schema_to_json(predictions.schema))
    with atomically(path) as written, written.open("wb") as file:
        np.savez_compressed(file, schema=schema, thresholded=predictions.thresholded, **arrays)


def load(path: Path) -> Predictions:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            schema = schema_from_json(json.loads(stored["schema"].item()))
            arrays = {name: stored[name] for name in _ARRAYS if name != "estimates" or name in stored}
            if "estimates" not in arrays:  # the run format leaves them optional
                arrays["estimates"] = all_estimates(schema, arrays["probabilities"])
            return Predictions(schema=schema, thresholded=bool(stored["thresholded"]), **arrays)
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise FacejaxError(
            f"{path} is missing or damaged. Copy the run folder again, or train into a new one."
        ) from error
