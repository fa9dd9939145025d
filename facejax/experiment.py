"""dataset x method x protocol -> run folder."""

import dataclasses
import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from facejax import runs
from facejax.config import settings_for
from facejax.data.examples import Examples
from facejax.data.protocols import Plan, Protocol, make_plan
from facejax.data.strata import plan_by_group
from facejax.errors import FacejaxError
from facejax.evaluation.familiarity import Familiarity
from facejax.evaluation.metrics import summarise
from facejax.evaluation.people import by_group
from facejax.evaluation.shortcuts import find_shortcuts, shows_photo_edge
from facejax.methods import runs_behind, takes_clips
from facejax.report.terminal import describe
from facejax.runtime import hosts
from facejax.runtime.storage import atomically, fingerprint, read_json
from facejax.stages import checks, results
from facejax.stages.fitting import Fitter, Trained
from facejax.stages.sides import Sides, load_sides

logger = logging.getLogger(__name__)

_TIMED_PHOTOS, _TIMED_CLIPS = 32, 2
_MOST_LEFT_OUT_SINGLY = 1200


@dataclasses.dataclass(frozen=True)
class Outcome:
    folder: Path
    summary: dict[str, Any]  # the content of metrics.json


def train_and_evaluate(config: ConfigDict, workdir: Path | str | None = None, name: str = "run") -> Outcome:
    """Runs the experiment, or resumes it. With no `workdir`, its folder under runs/ starts with `name`."""
    started = time.perf_counter()
    hosts.connect()
    if config.seed < 0:
        raise FacejaxError(f"The seed is {config.seed}. It must be 0 or more.")
    if bool(config.input.rate) != takes_clips(config.method.name):
        raise FacejaxError(
            f"The method {config.method.name} takes photos, so input.rate must be 0. "
            "For clips, use smile_trajectories."
            if config.input.rate
            else f"The method {config.method.name} takes clips, so input.rate must be above 0."
        )
    config = runs.migrate_config(config, workdir)
    sides = load_sides(config)
    logger.info(describe(sides.train))
    earlier = runs_behind(config.method.name, config)
    inherited = sum(map(runs.read_fitted, earlier), runs.Fitted([], []))
    plans = _plans(config, sides.train, inherited)
    data = fingerprint(sides.fingerprint, [read_json(run / "run.json") for run in earlier])
    folder = Path(workdir).expanduser() if workdir else runs.default_folder(name, config.to_dict(), data)
    # Every host runs all of this alike, in `own`, which is `folder` only on the first.
    with runs.claim(folder, config.to_dict(), data) as own:
        if all((own / result).exists() for result in (runs.MODEL, *runs.RESULTS)):
            logger.info("This run has finished before.")
        else:
            _run(config, sides, plans, inherited, own, data_seconds=time.perf_counter() - started)
        return Outcome(folder, read_json(own / "metrics.json"))


def _plans(config: ConfigDict, examples: Examples, inherited: runs.Fitted) -> list[Plan]:
    """The plan that is scored, and then the leaky one that is shown beside it, if any."""
    protocol = settings_for(Protocol, config.protocol)
    plans = [plan_by_group(examples, protocol, config.protocol.separately, config.seed)]
    if (
        config.protocol.also_by_photo
        and examples.has_subjects
        and protocol.name in ("kfold", "leave_one_subject_out")
    ):
        # On many photos, 20 folds leak nearly as much as one for each photo, in far less time.
        name = "leave_one_out" if len(examples) <= _MOST_LEFT_OUT_SINGLY else "kfold"
        leaky = Protocol(name, folds=20, validation_share=0, by_subject=False)
        plans.append(make_plan(examples, leaky, config.seed))
    seen = inherited.covers(examples.digests, examples.subjects, examples.thumbnails)
    return [_without(plan, seen) for plan in plans]


def _without(plan: Plan, seen: np.ndarray) -> Plan:
    """Leaves out of the score those whom an earlier run was fitted on."""
    folds = [dataclasses.replace(fold, test=fold.test[~seen[fold.test]]) for fold in plan.folds]
    left_out = sum(int(seen[fold.test].sum()) for fold in plan.folds)
    if not left_out:
        return plan
    if not any(len(fold.test) for fold in folds):
        raise FacejaxError(
            "The earlier run was fitted on every test person. Add new people, or train both runs on one "
            "split, with --config.protocol.name=holdout."
        )
    return dataclasses.replace(
        plan,
        description=f"{plan.description} Not scored, as the earlier run saw their people: {left_out} photos.",
        folds=[fold for fold in folds if len(fold.test)],
        kept=folds[0] if len(folds) == 1 else plan.kept,
    )


def _run(
    config: ConfigDict,
    sides: Sides,
    plans: Sequence[Plan],
    inherited: runs.Fitted,
    folder: Path,
    data_seconds: float,
) -> None:
    fitter = Fitter(config, sides, plans, folder)
    sides, examples, plan = fitter.sides, fitter.examples, plans[0]
    trained = fitter.train()
    predictions, tested = trained.predictions[0], np.concatenate([fold.test for fold in plan.folds])
    timed = tested[: _TIMED_CLIPS if examples.preparation.rate else _TIMED_PHOTOS]
    prediction_seconds = len(tested) * results.seconds_per_photo(trained.model, sides.test.inputs(timed))
    exhibits = fitter.learner.exhibits(trained.model)
    context = results.context(config.title, examples, plan, sides.variant)
    if len(plans) > 1:
        context["by_photo"] = summarise(trained.predictions[1])
    if trained.shifted:
        context["shifted"] = trained.shifted
    if plan.groups is not None:
        context["by_group"] = by_group(predictions, plan.groups[tested])

    started = time.perf_counter()
    familiarity, unfamiliar, unfamiliar_rows = checks.fit_familiarity(fitter), None, tested[:0]
    if familiarity and len(plan.kept.test) and sides.test is examples:
        unfamiliar_rows = tested[familiarity.unfamiliar(checks.summaries(fitter, tested))]
        unfamiliar = len(unfamiliar_rows)
    context |= {"unfamiliar": unfamiliar, "shortcuts": find_shortcuts(examples, config.seed)}
    crop = getattr(fitter.learner, "framing_crop", 1)
    context["shows_photo_edge"] = shows_photo_edge(examples, plan.kept.fitted, crop)
    # These two may fit again, so they come after all that asks the learner about its last fit.
    suspects = checks.check_labels(fitter, trained)
    if config.evaluation.learning_curve:
        context["learning_curve"] = checks.learning_curve(fitter, trained)
    context["seconds"] = {
        "data": data_seconds,
        "training": trained.seconds,
        "prediction": prediction_seconds,
        "checks": time.perf_counter() - started,
    }
    _save_model(fitter, trained, familiarity, inherited)
    scored = results.Scored(
        sides.test, tested, predictions, trained.model, trained.calibration, suspects, unfamiliar_rows
    )
    results.write(folder, context, scored, exhibits, config.to_dict())
    fitter.tidy()


def _save_model(
    fitter: Fitter, trained: Trained, familiarity: Familiarity | None, inherited: runs.Fitted
) -> None:
    config, examples, rows = fitter.config, fitter.examples, fitter.kept.fitted
    with atomically(fitter.folder / runs.MODEL) as written:
        written.mkdir()
        trained.model.save(written)
        trained.calibration.save(written)
        if familiarity:
            familiarity.save(written)
    card = runs.Card(
        title=config.title,
        method=config.method.name,
        schema=examples.schema,
        preparation=fitter.sides.test.preparation,
        majority=fitter.majority,
        thresholded=config.evaluation.thresholded,
        rendered=examples.rendered,
    )
    runs.write_card(fitter.folder, card, inherited + runs.Fitted.of(examples, rows))
