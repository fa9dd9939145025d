"""`facejax evaluate`: a finished run's score on other labelled photos."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from facejax import runs
from facejax.data.protocols import Fold, Plan
from facejax.datasets import load_examples
from facejax.errors import FacejaxError
from facejax.evaluation.errors import use_test_medians
from facejax.evaluation.metrics import check_scores
from facejax.evaluation.shortcuts import find_shortcuts
from facejax.evaluation.suspects import find_suspects
from facejax.predictor import Predictor
from facejax.runtime.outputs import guarded_folder
from facejax.runtime.storage import fingerprint, read_json
from facejax.stages import results


def evaluate_run(
    run: Path, data: str, output: Path | None = None, *, new_people: bool = False, overwrite: bool = False
) -> tuple[Path, dict[str, Any]]:
    """The folder of the results, and the content of its metrics.json."""
    if output and (output / "run.json").exists():
        raise FacejaxError(f"{output} holds a run, whose results must stay. Give another --output.")
    predictor = Predictor(run)
    card, fitted = predictor.card, runs.read_fitted(run)
    started = time.perf_counter()
    examples = load_examples(data, card.preparation, schema=card.schema)
    seconds = {
        "data": time.perf_counter() - started,
        "training": read_json(run / "metrics.json")["seconds"]["training"],
    }

    by_photo, by_name = fitted.sightings(examples.digests, examples.subjects, examples.thumbnails)
    seen = by_photo if new_people else by_photo | by_name
    hint = " If a subject's name means another person here, pass --new-people." * bool(
        (seen > by_photo).any()
    )
    rows, noun = np.flatnonzero(~seen), examples.preparation.noun
    if not len(rows):
        raise FacejaxError(
            f"{run} was fitted on everyone in {examples.title}. Give {noun}s of other people.{hint}"
        )
    description = f"A finished run, tested on {noun}s that it was not fitted on."
    if seen.any():
        description += f" Left out, as it was fitted on them or their subjects: {seen.sum():,} {noun}s.{hint}"
    fold = Fold(rows[:0], rows[:0], rows)
    # A run that knew no subjects cannot tell whether it has seen these people.
    plan = Plan(
        "evaluate", description, examples.has_subjects and (new_people or all(fitted.subjects)), [fold], fold
    )
    context = results.context(card.title, examples, plan)
    if card.rendered:
        context["cautions"].append("The model was trained on rendered data.")

    folder = output or run / "evaluations" / fingerprint(examples.fingerprint, new_people)[:8]
    with guarded_folder(folder, (*runs.RESULTS, results.SUSPECTS), [Path(data)], overwrite):
        started = time.perf_counter()
        scores, unfamiliar = map(
            np.concatenate, zip(*map(predictor.judge, results.batches(examples, rows)), strict=True)
        )
        seconds["prediction"] = time.perf_counter() - started
        check_scores(scores)
        started, calibration = time.perf_counter(), predictor.calibration
        context["unfamiliar"] = int(unfamiliar.sum()) if predictor.familiarity else None
        context["shortcuts"] = find_shortcuts(examples, seed=0)
        suspects = find_suspects(examples, rows, scores, calibration)
        context["seconds"] = {**seconds, "checks": time.perf_counter() - started}
        said = results.Said.of(card.schema, scores, calibration.apply(card.schema, scores), card.majority)
        predictions = use_test_medians(results.predictions_of(examples, rows, said, card.thresholded))
        scored = results.Scored(
            examples, rows, predictions, predictor.model, calibration, suspects, rows[unfamiliar]
        )
        return folder, results.write(folder, context, scored, [], read_json(run / "config.json"))
