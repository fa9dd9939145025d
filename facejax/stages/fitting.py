"""Fits a method on folds, scores them, and calibrates each on people that its model has not seen."""

import dataclasses
import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from facejax import runs
from facejax.data.binning import binned_on, relabelled, rescored
from facejax.data.examples import Examples, Rows
from facejax.data.protocols import Fold, Plan
from facejax.data.schema import Schema, majority_classes
from facejax.errors import FacejaxError
from facejax.evaluation.calibration import Calibration
from facejax.evaluation.holdouts import calibration_folds
from facejax.evaluation.metrics import check_scores
from facejax.evaluation.predictions import Predictions
from facejax.evaluation.shift import DIRECTIONS, shift_images, summarize_shift
from facejax.methods import classical, find_method
from facejax.methods.contract import Job, Model
from facejax.runtime.progress import progress_bar
from facejax.stages import results
from facejax.stages.framing import with_aligned_copies
from facejax.stages.sides import Sides
from facejax.stages.tested import HeldOut, Tested, calibrated, joined

_SHIFT_BATCH_SIZE = 128
_WORTH_KEEPING = 0.01  # seconds of fitting; a quicker fold is done again about as fast as it is written


@dataclasses.dataclass(frozen=True, eq=False)
class Trained:
    """The model that the run keeps, with what every plan's folds scored."""

    model: Model
    calibration: Calibration
    held_out: HeldOut  # of the examples that it was fitted on, as many as have such scores
    predictions: list[Predictions]  # for each plan
    seconds: float
    shifted: dict[str, Any] | None  # `summarize_shift` of the first plan, for a model of whole photos


class Fitter:
    """A method's learner. Folds are given in rows of the dataset, and get their aligned copies here.

    `examples` and `learner` have the bins of the model that the run keeps. Every other fit takes its own.
    """

    def __init__(self, config: ConfigDict, sides: Sides, plans: Sequence[Plan], folder: Path) -> None:
        started = time.perf_counter()
        self.config, self.folder, self.plans, self.kept = config, folder, plans, plans[0].kept
        self.sides = sides.binned_on(self.kept.fitted)
        self.examples = self.sides.train
        self.folds = [fold for plan in plans for fold in plan.folds if fold is not self.kept]
        learnt, self._with_copies = with_aligned_copies(self.examples)
        folds = list(map(self._with_copies, [*self.folds, self.kept]))
        self.job = Job(config, learnt, folds, lambda name, value: runs.remember(folder, name, value))
        self.learner: Any = find_method(config.method.name).learner(self.job)
        self.shared_seconds = time.perf_counter() - started
        self.majority = majority_classes(self.examples.schema, self.examples.labels[self.kept.fitted])

    def train(self) -> Trained:
        plan, kept, examples, tested = self.plans[0], self.kept, self.examples, {}
        with progress_bar("Folds", len(self.folds), "fold") as bar:
            for number, fold in enumerate(self.folds):
                tested[fold] = self._test(str(number), fold)
                bar.update()
        spared, seconds = self._spared(plan)
        started = time.perf_counter()
        model = self.fit(self.learner, kept, self.folder)
        seconds += self.shared_seconds + time.perf_counter() - started
        seconds += sum(tested[fold].seconds for fold in plan.folds if fold in tested)
        if len(kept.test):
            held_out = joined(
                spared[kept] if spared else self._own_held_out(self.learner, model, kept), examples
            )
        else:
            held_out = joined([tested[fold].held_out(fold, examples) for fold in plan.folds], examples)
        calibration = calibrated(examples, [held_out])
        if len(kept.test):
            scores = self.score(self.learner, model, kept.test)
            tested[kept] = Tested(
                examples.schema,
                self.majority,
                scores,
                0.0,
                calibration,
                self._score_shifted(model, examples.schema, kept),
            )
        for fold in spared.keys() - {kept}:
            own = calibrated(relabelled(examples, tested[fold].schema), spared[fold])
            tested[fold] = dataclasses.replace(tested[fold], calibration=own)
        predictions = [self.predictions({fold: tested[fold] for fold in each.folds}) for each in self.plans]
        shifted_scores = [part for fold in plan.folds if (part := tested[fold].shifted_scores) is not None]
        shifted = None
        if len(shifted_scores) == len(plan.folds):
            shifted = summarize_shift(
                examples.schema, np.concatenate(shifted_scores, axis=1), predictions[0].truth
            )
        return Trained(model, calibration, held_out, predictions, seconds, shifted)

    def attempt(self, name: str, fold: Fold) -> Tested | None:
        """For a fit that the score does without. None if the fold has too few people or classes."""
        try:
            own = relabelled(self.job.examples, binned_on(self.examples, fold.fitted).schema)
            classical.check_folds(dataclasses.replace(self.job, examples=own, folds=[fold]), subjects=2)
            return self._test(name, fold)
        except FacejaxError:
            return None

    def predictions(self, tested: Mapping[Fold, Tested]) -> Predictions:
        parts = zip(*(own.said(fold, self.examples) for fold, own in tested.items()), strict=True)
        return results.predictions_of(
            self.examples,
            np.concatenate([fold.test for fold in tested]),
            results.Said(*map(np.concatenate, parts)),
            self.config.evaluation.thresholded,
            np.repeat(np.arange(len(tested)), [len(fold.test) for fold in tested]),
        )

    def tidy(self) -> None:
        for stored in (self.folder / "folds").glob("*.npz"):
            stored.unlink()

    def fit(self, learner: Any, fold: Fold, folder: Path) -> Model:
        learnt = self._with_copies(fold)
        return learner.fit(learnt.train, learnt.validation, folder)

    def score(self, learner: Any, model: Model, rows: Rows) -> np.ndarray:
        test = self.sides.test
        scores = learner.scores(model, rows) if test is self.examples else results.score(model, test, rows)
        check_scores(scores)
        return scores

    def _score_shifted(self, model: Model, schema: Schema, fold: Fold) -> np.ndarray | None:
        """Returns [directions, test rows, labels] for a scored fold of whole photos, and otherwise None."""
        test, preparation = self.sides.test, self.examples.preparation
        if preparation.is_aligned or preparation.rate or fold not in self.plans[0].folds:
            return None
        batches = [
            [model.scores(shift_images(images, direction)) for direction in DIRECTIONS]
            for images in test.batches(fold.test, _SHIFT_BATCH_SIZE)
        ]
        scores = np.concatenate(batches, axis=1)
        return np.stack([rescored(part, schema, self.examples, fold.fitted) for part in scores])

    def _spared(self, plan: Plan) -> tuple[dict[Fold, list[HeldOut]], float]:
        """For a learner with no held-out scores of its own: each fold's, and the seconds that they took."""
        if hasattr(self.learner, "held_out"):
            return {}, 0.0
        extra = calibration_folds(self.examples, plan, self.config.seed)
        fits = {
            fold: self.attempt(f"calibration{number}", fold)
            for number, fold in enumerate(dict.fromkeys(extra.values()))
        }
        spared: dict[Fold, list[HeldOut]] = {fold: [] for fold in extra}
        for fold, other in extra.items():
            if fit := fits[other]:
                rows, scores = fit.held_out(other, binned_on(self.examples, fold.fitted))
                usable = ~np.isin(rows, fold.test)
                spared[fold].append((rows[usable], scores[usable]))
        return spared, sum(fit.seconds for fit in fits.values() if fit)

    def _own_held_out(self, learner: Any, model: Model, fold: Fold) -> list[HeldOut]:
        if not hasattr(learner, "held_out"):
            return []
        if found := learner.held_out():
            originals = found[0] < len(self.examples)
            return [(found[0][originals], found[1][originals])]
        return (
            [(fold.validation, self.score(learner, model, fold.validation))] if len(fold.validation) else []
        )

    def _learner_for(self, own: Examples, fold: Fold) -> Any:
        if [each for each in own.schema if each.is_number] == [
            each for each in self.examples.schema if each.is_number
        ]:
            return self.learner
        learnt = relabelled(self.job.examples, own.schema)
        job = dataclasses.replace(
            self.job, examples=learnt, folds=[self._with_copies(fold), self.job.folds[-1]]
        )
        if hasattr(self.learner, "relabelled"):
            return self.learner.relabelled(job)
        return find_method(self.config.method.name).learner(job)

    def _test(self, name: str, fold: Fold) -> Tested:
        """Kept on disk, so that a resumed run does not work it out again."""
        folder, own = self.folder / "folds" / name, binned_on(self.examples, fold.fitted)
        path, majority = folder.with_suffix(".npz"), majority_classes(own.schema, own.labels[fold.fitted])
        if path.is_file():
            return Tested.load(path, own.schema, majority)
        started = time.perf_counter()
        learner = self._learner_for(own, fold)
        model = self.fit(learner, fold, folder)
        seconds = time.perf_counter() - started
        scores = self.score(learner, model, fold.test)
        calibration = calibrated(own, self._own_held_out(learner, model, fold))
        tested = Tested(
            own.schema, majority, scores, seconds, calibration, self._score_shifted(model, own.schema, fold)
        )
        if seconds > _WORTH_KEEPING:
            tested.save(path)
        shutil.rmtree(folder / "checkpoints", ignore_errors=True)
        return tested
