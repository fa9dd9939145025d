"""From a model's scores to the files that a user reads, after training and after `evaluate` alike."""

import dataclasses
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from facejax.data.examples import Examples, Rows
from facejax.data.grouping import people_of
from facejax.data.protocols import Plan
from facejax.data.schema import MISSING, Schema
from facejax.evaluation.calibration import Calibration
from facejax.evaluation.estimates import all_estimates, label_columns
from facejax.evaluation.metrics import count_subjects, summarise
from facejax.evaluation.people import by_person
from facejax.evaluation.predictions import Predictions, save
from facejax.evaluation.slices import slice_figures
from facejax.evaluation.suspects import Suspects
from facejax.exhibits import Exhibit, Pictures
from facejax.methods.contract import Model
from facejax.methods.inspection import activation_maps
from facejax.report import findings
from facejax.report.overlays import overlay
from facejax.report.page import Shown, write_report
from facejax.report.tables import write_csv, write_predictions
from facejax.report.wording import GUESSING, doubt
from facejax.runtime.progress import progress_bar
from facejax.runtime.storage import write_json
from facejax.stages.framing import doubtful_photos
from facejax.stages.leaks import copied_photos, crossing_copies

SUSPECTS = "suspects.csv"

_NAMED = 8
_MAPPED_PHOTOS, _MAPPED_ATTRIBUTES = 6, 12


@dataclasses.dataclass(frozen=True, eq=False)
class Scored:
    examples: Examples
    rows: Rows  # the examples behind `predictions`
    predictions: Predictions
    model: Model
    calibration: Calibration
    suspects: Suspects
    # Examples unlike the training data. The model's confidence on them is no evidence against their labels.
    unfamiliar_rows: Rows = dataclasses.field(default_factory=lambda: np.zeros(0, int))


class Said(NamedTuple):
    """What one fit and its baseline say of some examples: these fields of `Predictions`."""

    scores: np.ndarray
    probabilities: np.ndarray
    estimates: np.ndarray
    majority: np.ndarray

    @classmethod
    def of(
        cls, schema: Schema, scores: np.ndarray, probabilities: np.ndarray, majority: Sequence[int]
    ) -> Said:
        estimates = all_estimates(schema, probabilities)
        return cls(scores, probabilities, estimates, np.tile(majority, (len(scores), 1)))


def batches(examples: Examples, rows: Rows) -> Iterator[Any]:
    with progress_bar("Testing", len(rows), examples.preparation.noun) as bar:
        for batch in examples.batches(rows, 4 if examples.preparation.rate else 128):
            yield batch
            bar.update(len(batch))


def score(model: Model, examples: Examples, rows: Rows) -> np.ndarray:
    return np.concatenate([model.scores(batch) for batch in batches(examples, rows)])


def seconds_per_photo(model: Model, images: Any) -> float:
    """Timed from images, since the scores of the test may have come from cached features."""
    model.scores(images[:1])
    started = time.perf_counter()
    model.scores(images)
    return (time.perf_counter() - started) / len(images)


def predictions_of(
    examples: Examples, rows: Rows, said: Said, thresholded: bool, folds: np.ndarray | int = 0
) -> Predictions:
    labels, is_number = examples.labels[rows], [attribute.is_number for attribute in examples.schema]
    return Predictions(
        schema=examples.schema,
        paths=examples.paths[rows],
        subjects=examples.subjects[rows],
        digests=examples.digests[rows],
        units=people_of(examples)[rows],
        folds=np.full(len(rows), folds),
        truth=np.where(is_number, MISSING, labels),  # so that no bin counts towards an accuracy
        values=np.full(labels.shape, np.nan) if examples.values is None else examples.values[rows],
        thresholded=thresholded,
        **said._asdict(),
    )


def context(title: str, examples: Examples, plan: Plan, variant: str = "") -> dict[str, Any]:
    """What metrics.json says beside the metrics, but for the times."""
    cautions = []
    if examples.rendered:
        cautions.append("The data is rendered, so this score says nothing about real photos.")
    if not examples.has_subjects:
        cautions.append(
            "The data names no subjects, so this score may count a person on both sides of the split."
        )
    elif not plan.separates_subjects:
        cautions.append(
            "This score may count a person on both sides of the split; expect less on new people."
        )
    if examples.left_out:
        named = "; ".join(examples.left_out[:_NAMED])
        cautions.append(
            f"Clips that cannot be read were left out, {len(examples.left_out):,} in all: {named}."
        )
    return {
        "title": title,
        "data": {
            "title": examples.title,
            "layout": examples.layout,
            "rendered": examples.rendered,
            "credit": examples.credit,
            "examples": len(examples),
            "subjects": count_subjects(examples.subjects),
            "variant": variant,
            "input": dataclasses.asdict(examples.preparation),
        },
        "protocol": {
            "name": plan.name,
            "description": plan.description.replace("photo", examples.preparation.noun),
            "folds": len(plan.folds),
            "separates_subjects": plan.separates_subjects,
        },
        "cautions": cautions,
    }


def write(
    folder: Path,
    context: Mapping[str, Any],
    scored: Scored,
    exhibits: Sequence[Exhibit],
    config: Mapping[str, Any],
) -> dict[str, Any]:
    """metrics.json comes last, and marks a run finished."""
    examples, rows, predictions = scored.examples, scored.rows, scored.predictions
    summary = {**context, **summarise(predictions)}
    if examples.preparation.rate:
        summary["by_person"] = by_person(predictions)
    started = time.perf_counter()
    counts = zip(examples.schema, scored.calibration.examples, strict=True)
    summary["uncalibrated"] = [attribute.name for attribute, count in counts if not count]
    guessed = [name for name, figures in summary["attributes"].items() if doubt(figures) == GUESSING]
    checked = scored.suspects.exclude_rows(scored.unfamiliar_rows)
    suspects = [suspect for suspect in checked.ranked if suspect.attribute not in guessed]
    summary["suspects"] = {
        "checked": len(checked.checked_rows),
        "labels": len(suspects),
        "unchecked": guessed,
        "unfamiliar": len(scored.suspects.checked_rows) - len(checked.checked_rows),
    }
    summary |= slice_figures(predictions, {name: cells[rows] for name, cells in examples.slices.items()})
    maps = _maps(scored) if config["evaluation"]["show_faces"] and not examples.preparation.rate else []
    summary["seconds"]["checks"] += time.perf_counter() - started
    groups = crossing_copies(examples)
    doubts, (copied, copies) = doubtful_photos(examples), copied_photos(examples, groups)
    summary["copies"] = [examples.paths[group].tolist() for group in groups]
    said = [*findings.cautions(summary), *copied, *(sentence for sentence, _ in doubts)]
    summary["cautions"] = [*summary["cautions"], *said]
    shown = Shown([*copies, *(pictures for _, pictures in doubts)], exhibits, maps, suspects)
    write_predictions(folder / "predictions.csv", predictions)
    write_csv(
        folder / SUSPECTS,
        ["path", "subject", "attribute", "label", "suggested", "label_probability"],
        (
            [examples.paths[row], examples.subjects[row], *names, f"{probability:.4f}"]
            for row, *names, probability in suspects
        ),
    )
    save(predictions, folder / "scores.npz")
    write_report(folder / "report.html", summary, predictions, examples, rows, shown, config)
    write_json(folder / "metrics.json", summary)
    return summary


def _maps(scored: Scored) -> list[Pictures]:
    """For each attribute, the same few test photos, drawn by chance."""
    schema = scored.examples.schema
    positions = np.random.default_rng(0).permutation(len(scored.rows))[:_MAPPED_PHOTOS]
    images = scored.examples.images(scored.rows[positions])
    maps = activation_maps(scored.model, schema, images)
    # After several folds, the maps are of another model than the predictions.
    scores = (
        scored.model.scores(images)
        if scored.predictions.folds.any()
        else scored.predictions.scores[positions]
    )
    cells = label_columns(schema, scores, scored.calibration.apply(schema, scores))
    return [
        Pictures(
            attribute.name,
            "",
            [
                (str(said), overlay(image, own[index]))
                for image, own, said in zip(images, maps, cells[attribute.name], strict=True)
            ],
        )
        for index, attribute in enumerate(schema[:_MAPPED_ATTRIBUTES])
    ]
