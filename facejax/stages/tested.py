"""What one fold's fit leaves: its scores, its bins and its calibration."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from facejax.data.binning import rescored
from facejax.data.examples import Examples, Rows
from facejax.data.grouping import people_of
from facejax.data.protocols import Fold
from facejax.data.schema import Schema, label_count
from facejax.evaluation.calibration import Calibration, fit_calibration
from facejax.runtime.storage import atomically
from facejax.stages.results import Said

HeldOut = tuple[Rows, np.ndarray]  # rows, and their scores from fits that left their people out


@dataclasses.dataclass(frozen=True, eq=False)
class Tested:
    schema: Schema  # with the fold's own bins and medians
    majority: list[int]
    scores: np.ndarray  # of the fold's test rows
    seconds: float  # that the fit took
    calibration: Calibration
    shifted_scores: np.ndarray | None = None  # [directions, test rows, labels], of a model of whole photos

    def held_out(self, fold: Fold, examples: Examples) -> HeldOut:
        """In the bins of `examples`."""
        return fold.test, rescored(self.scores, self.schema, examples, fold.fitted)

    def said(self, fold: Fold, examples: Examples) -> Said:
        """Numbers are read in the fold's own bins. Only then are its scores put in those of `examples`."""
        probabilities = self.calibration.apply(self.schema, self.scores)
        return Said.of(self.schema, self.scores, probabilities, self.majority)._replace(
            scores=self.held_out(fold, examples)[1],
            probabilities=rescored(probabilities, self.schema, examples, fold.fitted),
        )

    def save(self, path: Path) -> None:
        calibration = json.dumps(vars(self.calibration))
        shifted: dict[str, Any] = (
            {} if self.shifted_scores is None else {"shifted_scores": self.shifted_scores}
        )
        with atomically(path) as written:
            np.savez(written, scores=self.scores, seconds=self.seconds, calibration=calibration, **shifted)

    @classmethod
    def load(cls, path: Path, schema: Schema, majority: list[int]) -> Tested:
        with np.load(path) as stored:
            calibration = Calibration(**json.loads(stored["calibration"].item()))
            return cls(
                schema,
                majority,
                stored["scores"],
                float(stored["seconds"]),
                calibration,
                stored.get("shifted_scores"),
            )


def joined(parts: Sequence[HeldOut], examples: Examples) -> HeldOut:
    if not parts:
        return np.zeros(0, int), np.zeros((0, label_count(examples.schema)))
    return np.concatenate([rows for rows, _ in parts]), np.concatenate([scores for _, scores in parts])


def calibrated(examples: Examples, parts: Sequence[HeldOut]) -> Calibration:
    rows, scores = joined(parts, examples)
    return fit_calibration(examples.schema, scores, examples.labels[rows], people_of(examples)[rows])
