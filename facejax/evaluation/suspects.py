"""Likely label mistakes: labels that a model which never saw the person finds unlikely."""

import dataclasses
from typing import NamedTuple

import numpy as np

from facejax.data.examples import Listed, Rows
from facejax.data.schema import MISSING, best_classes, columns
from facejax.evaluation.calibration import Calibration


class Suspect(NamedTuple):
    row: int
    attribute: str
    label: str
    suggested: str
    probability: float  # of the label


@dataclasses.dataclass(frozen=True)
class Suspects:
    checked_rows: Rows  # the examples whose labels were checked
    ranked: list[Suspect]  # every label that is not the top class, the least likely first

    def exclude_rows(self, rows: Rows) -> Suspects:
        """The result of not checking the examples at `rows`."""
        excluded = set(rows.tolist())
        ranked = [suspect for suspect in self.ranked if suspect.row not in excluded]
        return Suspects(np.setdiff1d(self.checked_rows, rows), ranked)


def get_checkable_mask(examples: Listed) -> np.ndarray:
    """[examples]: those with a class label. Numbers are not checked."""
    return (examples.labels[:, [not attribute.is_number for attribute in examples.schema]] != MISSING).any(
        axis=1
    )


def find_suspects(examples: Listed, rows: Rows, scores: np.ndarray, calibration: Calibration) -> Suspects:
    """`scores` are out-of-fold ones. Calibration makes those of different attributes comparable."""
    schema, labels = examples.schema, examples.labels[rows]
    best, probabilities = best_classes(schema, scores)[0], calibration.apply(schema, scores)
    found = [
        Suspect(
            int(rows[at]),
            attribute.name,
            attribute.classes[own[at]],
            attribute.classes[said[at]],
            float(probabilities[at, part.start + own[at]]),
        )
        for attribute, part, own, said in zip(schema, columns(schema), labels.T, best.T, strict=True)
        if not attribute.is_number
        for at in np.flatnonzero((own != said) & (own != MISSING))
    ]
    return Suspects(
        rows[get_checkable_mask(examples)[rows]], sorted(found, key=lambda suspect: suspect.probability)
    )
