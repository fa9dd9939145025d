"""Whether a label can be told from something that is not the face, such as the backdrop."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from facejax.data.examples import Examples, Rows
from facejax.data.grouping import inner_folds, people_of
from facejax.data.schema import MISSING, Attribute
from facejax.evaluation.intervals import Rate, Units
from facejax.faces.alignment import GEOMETRY_SIZE, compute_padding, measure_geometry
from facejax.media.files import map_in_threads

THRESHOLD = 0.85

_FOLDS, _NEIGHBOURS, _MOST_PHOTOS = 5, 7, 2000
_MAX_DETECTED = 256
_FRAMING_TRAITS = ("face position", "face size")
_MIN_LEAK_SKILL = 0.2
_MAX_PADDING = 0.005  # the mean fraction of an input that may lie beyond the photo
_GEOMETRY_COLUMNS = {"face position": slice(0, 2), "face size": slice(2, 3), "roll": slice(3, 4)}


def find_shortcuts(examples: Examples, seed: int) -> dict[str, dict[str, Any]]:
    """For each attribute and trait, the balanced accuracy of that trait alone on held-out people.

    This describes the data and shapes no model, so it reads every photo, up to a sample.
    """
    if not examples.traits:
        return {}
    generator = np.random.default_rng(seed)
    rows = np.sort(generator.permutation(np.flatnonzero(examples.is_labelled))[:_MOST_PHOTOS])
    found: dict[str, dict[str, Any]] = {_title(attribute): {} for attribute in examples.schema}
    face_rows, geometry = _get_face_geometry(examples, rows, generator)
    file_traits = {name: values[rows] for name, values in examples.traits.items()}
    face_traits = {name: geometry[:, _GEOMETRY_COLUMNS[name]] for name in _FRAMING_TRAITS}
    for trait_rows, traits in ((rows, file_traits), (face_rows, face_traits)):
        for trait, attribute, _, figures in _score_traits(examples, trait_rows, traits, generator):
            found[_title(attribute)][trait] = figures
    return found


def find_predicted_attributes(
    examples: Examples, training_rows: Rows, traits: Sequence[str], min_skill: float, seed: int
) -> np.ndarray:
    """Returns, for each attribute, whether one of these traits of the face's geometry alone predicts it.

    Less a standard error, the balanced accuracy must get `min_skill` of the way from chance to 1.
    """
    is_predicted = np.zeros(len(examples.schema), bool)
    if examples.geometry is None:
        return is_predicted
    generator, has_face = np.random.default_rng(seed), np.isfinite(examples.geometry[:, 0])
    rows = training_rows[(examples.is_labelled & has_face)[training_rows]]
    rows = rows[np.unique(examples.digests[rows], return_index=True)[1]]  # without second inputs
    rows = np.sort(generator.permutation(np.sort(rows))[:_MOST_PHOTOS])
    values = {trait: examples.geometry[rows, _GEOMETRY_COLUMNS[trait]] for trait in traits}
    for _, attribute, class_sizes, figures in _score_traits(examples, rows, values, generator):
        chance, max_standard_error = 1 / len(class_sizes), 0.5 / np.sqrt(class_sizes.min())
        if figures["balanced_accuracy"] - max_standard_error > chance + min_skill * (1 - chance):
            is_predicted[examples.schema.index(attribute)] = True
    return is_predicted


def find_framing_leaks(examples: Examples, training_rows: Rows, seed: int) -> np.ndarray:
    """Returns, for each attribute, whether the face's position or size gives it away, even in part."""
    return find_predicted_attributes(examples, training_rows, _FRAMING_TRAITS, _MIN_LEAK_SKILL, seed)


def shows_photo_edge(examples: Examples, rows: Rows, crop: float = 1) -> bool:
    """Whether the central `crop` of these aligned inputs has enough padding to reveal their framing."""
    if examples.geometry is None:
        return False
    preparation = examples.preparation
    padding = compute_padding(examples.geometry[rows], preparation.eye_height, preparation.margin, crop)
    return bool(np.nan_to_num(padding).mean() > _MAX_PADDING)


def _get_face_geometry(
    examples: Examples, rows: Rows, generator: np.random.Generator
) -> tuple[Rows, np.ndarray]:
    """Returns those of `rows` that have a face, and its `measure_geometry`.

    A dataset of whole photos stores none, so the faces are detected in a sample of its inputs.
    """
    if examples.geometry is not None and np.isfinite(examples.geometry).any():
        geometry = examples.geometry[rows]
    elif examples.preparation.is_aligned:
        geometry = np.full((len(rows), GEOMETRY_SIZE), np.nan)
    else:
        from facejax.faces.finding import find_faces  # here, as the detector imports Numba

        def measure_image(image: np.ndarray) -> tuple[float, ...]:
            points = find_faces(image).points
            return measure_geometry(points[0], *image.shape[:2]) if len(points) else (np.nan,) * GEOMETRY_SIZE

        rows = np.sort(generator.permutation(rows)[:_MAX_DETECTED])
        geometry = np.array(list(map_in_threads(measure_image, examples.images(rows))))
    has_face = np.isfinite(geometry[:, 0])
    return rows[has_face], geometry[has_face]


def _score_traits(
    examples: Examples, rows: Rows, traits: Mapping[str, np.ndarray], generator: np.random.Generator
) -> Iterator[tuple[str, Attribute, np.ndarray, dict[str, Any]]]:
    """Yields each trait and attribute with its class sizes and figures. A trait is [rows, values]."""
    if len(rows) < 2:
        return
    folds, units = inner_folds(examples, rows, _FOLDS, generator), Units(people_of(examples, rows))
    for trait, values in traits.items():
        points = values - values.mean(axis=0, dtype=np.float64)
        points /= points.std(axis=0) + 1e-9
        neighbours = _neighbours(points, folds)
        for attribute, labels in zip(examples.schema, examples.labels[rows].T, strict=True):
            if attribute.is_number:
                labels = np.where(labels == MISSING, MISSING, 2 * labels >= len(attribute.classes))
            members = labels[:, None] == np.unique(labels[labels != MISSING])
            if members.shape[1] < 2:
                continue
            # A line finds a faint tint among larger changes, and neighbours find classes in several clumps.
            votes = _linear(points, members, folds), members[neighbours].sum(axis=1) / members.sum(axis=0)
            rates = [Rate(members & _winners(own), members) for own in votes]
            best = max(rates, key=lambda rate: rate.value() or 0)
            figures = {
                "balanced_accuracy": best.value(),
                "balanced_accuracy_interval": best.interval(units),
                "shortcut": (best.value() or 0) >= THRESHOLD,
            }
            yield trait, attribute, members.sum(axis=0), figures


def _title(attribute: Attribute) -> str:
    return f"high or low {attribute.name}" if attribute.is_number else attribute.name


def _winners(votes: np.ndarray) -> np.ndarray:
    return votes.argmax(axis=1)[:, None] == np.arange(votes.shape[1])


def _neighbours(points: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each point's nearest in other folds."""
    count = min(_NEIGHBOURS, len(points) - int(np.bincount(folds).max()))
    nearest, lengths = np.empty((len(points), count), int), np.square(points).sum(axis=1)
    for fold in np.unique(folds):
        others = np.flatnonzero(folds != fold)
        distances = points[folds == fold] @ (-2 * points[others].T)
        distances += lengths[others]
        nearest[folds == fold] = others[distances.argpartition(count - 1, axis=1)[:, :count]]
    return nearest


def _linear(points: np.ndarray, members: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Linear discriminants in which every class is as likely, each fold's from the other folds."""
    votes = np.zeros(members.shape)
    for fold in np.unique(folds):
        fitted = (folds != fold) & members.any(axis=1)
        sizes = members[fitted].sum(axis=0)
        means = members[fitted].T @ points[fitted] / np.maximum(sizes, 1)[:, None]
        residuals = points[fitted] - members[fitted] @ means
        spread = residuals.T @ residuals / max(len(residuals), 1) + 1e-3 * np.eye(points.shape[1])
        weights = np.linalg.solve(spread, means.T)
        offsets = np.where(sizes > 0, -(means.T * weights).sum(axis=0) / 2, -np.inf)
        votes[folds == fold] = points[folds == fold] @ weights + offsets
    return votes
