"""What a run finds out beside its score, from the learner that it has fitted."""

from typing import Any

import numpy as np

from facejax.data.examples import Rows
from facejax.data.grouping import inner_folds
from facejax.evaluation import familiarity
from facejax.evaluation.holdouts import within
from facejax.evaluation.learning_curve import curve_figures, smaller_folds
from facejax.evaluation.suspects import Suspects, find_suspects
from facejax.methods import classical
from facejax.methods.inspection import appearance
from facejax.runtime.progress import progress_bar
from facejax.stages.fitting import Fitter, Trained
from facejax.stages.tested import joined

_FOLDS = 5
_MOST_SUMMARISED = 2000


def summaries(fitter: Fitter, rows: Rows) -> np.ndarray:
    """What `inspection.read` gives for these examples with the model that was fitted last."""
    if hasattr(fitter.learner, "summaries"):
        return fitter.learner.summaries(rows)
    return np.concatenate([appearance(images) for images in fitter.job.examples.batches(rows, 128)])


def fit_familiarity(fitter: Fitter) -> familiarity.Familiarity | None:
    """From the photos that the kept model was fitted on, with their aligned copies."""
    rows, generator = fitter.job.folds[-1].fitted, np.random.default_rng(fitter.config.seed)
    if fitter.examples.preparation.rate or len(rows) < familiarity.FEWEST_PHOTOS:
        return None
    rows = np.sort(generator.permutation(rows)[:_MOST_SUMMARISED])
    folds = inner_folds(fitter.job.examples, rows, _FOLDS, generator)
    found = summaries(fitter, rows)
    with classical.one_thread():
        return familiarity.fit_familiarity(found, folds)


def check_labels(fitter: Fitter, trained: Trained) -> Suspects:
    """Checks every example that has out-of-fold scores. `evaluation.label_check` refits for the rest."""
    kept, parts = fitter.kept, [trained.held_out]
    if len(kept.test):
        parts.append((kept.test, trained.predictions[0].scores))
    if fitter.config.evaluation.label_check and len(trained.held_out[0]) < len(kept.fitted):
        folds = within(fitter.examples, kept.fitted, _FOLDS, fitter.config.seed)
        with progress_bar("Checking labels", len(folds), "fold") as bar:
            for number, fold in enumerate(folds):
                if tested := fitter.attempt(f"labels{number}", fold):
                    parts.append(tested.held_out(fold, fitter.examples))
                bar.update()
    rows, scores = joined(parts, fitter.examples)
    rows, first = np.unique(rows, return_index=True)
    return find_suspects(fitter.examples, rows, scores[first], trained.calibration)


def learning_curve(fitter: Fitter, trained: Trained) -> dict[str, Any]:
    """On the run's test people or, after several folds, on a fifth of everyone."""
    examples, kept, seed = fitter.examples, fitter.kept, fitter.config.seed
    whole = kept if len(kept.test) else within(examples, trained.held_out[0], _FOLDS, seed)[0]
    folds, scored = smaller_folds(examples, whole, seed), []
    with progress_bar("Learning curve", len(folds), "fit") as bar:
        for number, fold in enumerate(folds):
            if fold is kept:
                scored.append((fold, trained.predictions[0]))
            elif tested := fitter.attempt(f"curve{number}", fold):
                scored.append((fold, fitter.predictions({fold: tested})))
            bar.update()
    return curve_figures(examples, scored)
