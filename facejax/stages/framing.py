"""How a dataset's photos are framed: what is settled from them, added to them, and said about them."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from facejax.config import settings_for
from facejax.data.examples import Examples, Rows, rows_to_copy
from facejax.data.protocols import Fold
from facejax.evaluation.shortcuts import find_framing_leaks, find_predicted_attributes
from facejax.exhibits import Exhibit, Pictures
from facejax.faces.preparation import FACE_SIDE, WIDE_MARGIN, Preparation
from facejax.media.files import map_in_threads
from facejax.media.images import UnreadableImage
from facejax.report.wording import counted
from facejax.runtime.storage import fingerprint

CLOSE_MARGIN, PORTRAIT_MARGIN = 0.0, 0.5
_INPUT_SIDE, _MAX_CHOSEN_SIDE = 160, 512
_CENTRE_BELOW_EYES = 0.2  # in face heights, so that a central crop of one face height includes the chin
_MIN_ROLL_SKILL = 0.5
_SAMPLE = 32
_SHOWN = 12


def resolve_input_settings(settings: ConfigDict, align: str, margin: float) -> Preparation:
    """Returns the `input` section with this `align` and `margin`, which decide its None settings."""
    side, eye_height, border = _INPUT_SIDE, Preparation.eye_height, Preparation.border
    if Preparation(align=align).is_aligned:
        extent = 1 + 2 * margin  # in face heights
        eye_height = max(0.1, round(0.5 - _CENTRE_BELOW_EYES / extent, 3))
        border = "slide" if margin < WIDE_MARGIN and settings.margin is None else "reflect"
        if margin >= WIDE_MARGIN:
            side = min(round(FACE_SIDE * extent), _MAX_CHOSEN_SIDE)
    chosen = {"height": side, "width": side, "eye_height": eye_height, "border": border}
    given = {name: value for name, value in settings.items() if value is not None}
    return settings_for(
        Preparation, ConfigDict(chosen | given | {"align": align, "margin": margin, "recoloured": False})
    )


def settle_framing(
    preparation: Preparation,
    choose_margin: bool,
    source: Callable[[int], Path | bytes],
    trainings: Sequence[Rows],
) -> tuple[str, float]:
    """Returns `align` and `margin`: those of `preparation`, unless each fold's training photos differ."""
    from facejax.faces.alignment import room  # here, as the detector brings in JAX
    from facejax.faces.finding import find_faces

    def room_of(row: int) -> float:
        try:
            found = find_faces(source(row))
        except UnreadableImage:  # the build reports it
            return np.nan
        return room(found.points[0] * found.scale, *found.image.shape[:2]) if len(found.points) else np.nan

    sample = np.random.default_rng(0).permutation(np.unique(np.concatenate(trainings)))[:_SAMPLE]
    rooms = np.array(list(map_in_threads(room_of, sample.tolist())))
    each = [rooms[np.isin(sample, rows)] for rows in trainings]
    # A mix of aligned and whole photos would be worse than whole ones alone.
    if all(np.isnan(own).sum() > len(own) / 4 for own in each):
        return "never", preparation.margin
    if choose_margin and all((own < WIDE_MARGIN).sum() > (own >= WIDE_MARGIN).sum() for own in each):
        return preparation.align, CLOSE_MARGIN
    return preparation.align, preparation.margin


def revise_alignment(
    examples: Examples, settings: ConfigDict, trainings: Sequence[Rows], seed: int
) -> Preparation:
    """Returns the preparation that the labels call for, if every fold's training photos agree.

    It keeps the head's roll where that is a label, and aligns strictly where framing gives a label away.
    """
    preparation = examples.preparation
    if settings.align == "auto" and all(
        find_predicted_attributes(examples, rows, ["roll"], _MIN_ROLL_SKILL, seed).any() for rows in trainings
    ):
        preparation = dataclasses.replace(preparation, align="unrotated")
    may_slide = settings.border is None and preparation.border == "slide"
    if may_slide and all(find_framing_leaks(examples, rows, seed).any() for rows in trainings):
        preparation = dataclasses.replace(preparation, border="reflect")
    return preparation


def with_aligned_copies(examples: Examples) -> tuple[Examples, Callable[[Fold], Fold]]:
    """Adds a row for each photo's second input (`Prepared.aligned`), and gives what adds them to a fold.

    A model that saw only studio portraits would fail on a small face that is cut from a scene.
    """
    copied = np.intersect1d(rows_to_copy(examples.splits), np.flatnonzero(examples.as_framed))
    if not len(copied):
        return examples, lambda fold: fold
    count = len(examples)
    originals, stored = np.append(np.arange(count), copied), np.append(np.arange(count), count + copied)
    arrays = {
        name: value[originals] for name, value in vars(examples).items() if isinstance(value, np.ndarray)
    }
    extended = dataclasses.replace(
        examples,
        **arrays,  # type: ignore[arg-type]
        slices={},
        traits={},
        image_fingerprint=fingerprint(examples.image_fingerprint, copied.tolist()),
        images=lambda rows: examples.images(stored[rows]),
    )

    def extend(rows: Rows) -> Rows:
        return np.append(rows, count + np.flatnonzero(np.isin(copied, rows)))

    return extended, lambda fold: Fold(extend(fold.train), extend(fold.validation), fold.test)


def doubtful_photos(examples: Examples) -> list[tuple[str, Exhibit]]:
    """For the photos with no face, and those with several: a sentence that counts them, and examples."""
    kinds = (
        (
            "No face was found",
            examples.faces == 0,
            f"The whole {'frame' if examples.preparation.rate else 'photo'} stands in for the face.",
        ),
        (
            "Several faces were found",
            examples.faces > 1,
            "The labels are taken to be the largest confident detection's.",
        ),
    )
    findings: list[tuple[str, Exhibit]] = []
    for title, chosen, rule in kinds:
        if len(rows := np.flatnonzero(chosen)):
            sentence = f"{title} in {counted(len(rows), examples.preparation.noun)}. {rule}"
            pictures = list(zip(examples.paths[rows].tolist(), examples.images(rows[:_SHOWN]), strict=False))
            findings.append((sentence, Pictures(title, sentence, pictures)))
    return findings
