"""A run's report.html."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from facejax.data.examples import Examples, Rows
from facejax.data.schema import MISSING
from facejax.evaluation import shortcuts
from facejax.evaluation.errors import leading_number, readings
from facejax.evaluation.estimates import LEVEL, answers
from facejax.evaluation.predictions import Predictions, get_label_mask, take
from facejax.evaluation.suspects import Suspect, get_checkable_mask
from facejax.exhibits import Curves, Exhibit, Pictures, impersonal
from facejax.report import curves, findings, matrices, numbers
from facejax.report.html import write_page
from facejax.report.wording import Summary, percent

_MOST_PICTURES = 12


@dataclasses.dataclass(frozen=True)
class _Mistake:
    path: str
    picture: np.ndarray
    errors: list[tuple[Any, ...]]  # attribute, predicted, true, and confidence or interval; the surest first


@dataclasses.dataclass(frozen=True)
class Shown:
    """What the page shows beside its figures."""

    of_data: Sequence[Exhibit] = ()
    of_model: Sequence[Exhibit] = ()
    maps: Sequence[Pictures] = ()
    suspects: Sequence[Suspect] = ()


def write_report(
    path: Path,
    summary: Summary,
    predictions: Predictions,
    examples: Examples,
    rows: Rows,
    shown: Shown,
    config: Mapping[str, Any],
) -> None:
    """`summary` is the content of metrics.json, and `rows` are the examples behind `predictions`."""
    wrong_photos, positions = _worst_mistakes(predictions)
    if not (show_faces := config["evaluation"]["show_faces"]):
        shown, positions = Shown(impersonal(shown.of_data), impersonal(shown.of_model)), positions[:0]
    listed = [(examples.paths[suspect.row], suspect) for suspect in shown.suspects[:_MOST_PICTURES]]

    def picture(row: int) -> np.ndarray:
        return examples.images(np.array([row]))[0]

    write_page(
        path,
        "report.html",
        summary=summary,
        examples=examples,
        class_counts=[
            np.bincount(labels[labels != MISSING], minlength=len(attribute.classes)).tolist()
            for attribute, labels in zip(examples.schema, examples.labels.T, strict=True)
        ],
        shown=shown,
        draw=curves.svg,
        confusions={
            name: matrices.confusion(figures)
            for name, figures in summary["attributes"].items()
            if figures["examples"]
        },
        heat_map=matrices.heat_map(predictions, predictions) if summary["attributes"] else None,
        scatters=numbers.scatters(predictions),
        wrong_photos=wrong_photos,
        labelled_count=int(get_label_mask(predictions).any(axis=1).sum()),
        checkable_count=int(get_checkable_mask(examples).sum()),
        mistakes=[_mistake(predictions, position, picture(rows[position])) for position in positions],
        show_faces=show_faces,
        listed=listed,
        # The worst mistakes have their pictures already.
        pictured=[(path, own, picture(own.row)) for path, own in listed if own.row not in rows[positions]],
        label_check=config["evaluation"]["label_check"],
        shortcut_threshold=shortcuts.THRESHOLD,
        curve=_learning_curve(summary),
        settings=shown_settings(config),
    )


def _learning_curve(summary: Summary) -> Curves | None:
    if not (points := summary.get("learning_curve", {}).get("points")):
        return None
    sizes = [point["subjects"] or point["examples"] for point in points]
    key, label = (
        ("mae", f"error in {name}")
        if (name := leading_number(summary))
        else ("mean_accuracy", "mean accuracy")
    )
    low, high = zip(*(point[f"{key}_interval"] or [point[key]] * 2 for point in points), strict=True)
    return Curves(
        "Would more people help?",
        findings.more_people(summary),
        f"training {findings.units(summary)}",
        label,
        {label: (sizes, [point[key] for point in points])},
        band=(low, high),
    )


def _gravity(predictions: Predictions) -> np.ndarray:
    """[examples, attributes]: a wrong class's confidence, its like for a number's miss, and else 0."""
    best, confidences = answers(predictions.schema, predictions.scores, predictions.probabilities)
    gravity = confidences * ((best != predictions.truth) & (predictions.truth != MISSING))
    for index in np.flatnonzero([attribute.is_number for attribute in predictions.schema]).tolist():
        true, said, low, high = readings(predictions, index)
        missed, errors = (true < low) | (true > high), np.abs(said - true)
        gravity[missed, index] = LEVEL + (1 - LEVEL) * errors[missed] / errors[missed].max(initial=0)
    return gravity


def _worst_mistakes(predictions: Predictions) -> tuple[int, np.ndarray]:
    """How many photos have a wrong answer, and the positions of the most confident."""
    gravity = _gravity(predictions).max(axis=1)
    count = int((gravity > 0).sum())
    return count, np.argsort(-gravity, kind="stable")[: min(count, _MOST_PICTURES)]


def _mistake(predictions: Predictions, position: int, picture: np.ndarray) -> _Mistake:
    own, errors = take(predictions, [position]), []
    (gravity,), (best,) = _gravity(own), answers(own.schema, own.scores, own.probabilities)[0]
    for index in np.argsort(-gravity, kind="stable")[: (gravity > 0).sum()]:
        attribute = own.schema[index]
        if attribute.is_number:
            true, said, low, high = map(attribute.label, readings(own, index)[:, 0].tolist())
            errors.append((attribute.name, said, true, f"{low} to {high}"))
        else:
            said, true = attribute.label(best[index]), attribute.label(own.truth[0, index])
            errors.append((attribute.name, said, true, percent(gravity[index])))
    return _Mistake(str(own.paths[0]), picture, errors)


def shown_settings(config: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """The config under its flags' dotted names. The page gets shared, so local folders are left out."""
    settings: dict[str, str] = {}
    for key, value in config.items():
        if isinstance(value, Mapping):
            settings |= shown_settings(value, f"{prefix}{key}.")
        elif isinstance(value, str) and Path(value).is_absolute():
            settings[prefix + key] = f"…/{Path(value).name}"
        else:
            settings[prefix + key] = json.dumps(value, ensure_ascii=False, default=str)
    return settings
