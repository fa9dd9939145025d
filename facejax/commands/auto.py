"""Chooses among configs on validation people, within a time budget, and then runs the winner."""

import copy
import dataclasses
import logging
import shutil
import time
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from facejax import runs
from facejax.config import settings_for
from facejax.data.protocols import Fold, Plan, Protocol
from facejax.data.strata import plan_by_group
from facejax.errors import FacejaxError
from facejax.evaluation import predictions
from facejax.evaluation.comparison import Entry, rank
from facejax.evaluation.metrics import summarise
from facejax.experiment import Outcome, train_and_evaluate
from facejax.report.comparison import write_comparison
from facejax.report.wording import score
from facejax.runtime import hosts
from facejax.runtime.storage import read_json, write_json
from facejax.stages import results
from facejax.stages.fitting import Fitter
from facejax.stages.sides import Sides, load_sides

logger = logging.getLogger(__name__)

_SHARED = ("seed", "data", "protocol", "evaluation")


def run_auto(config: ConfigDict, workdir: Path | None = None, name: str = "auto") -> Outcome:
    """The run folder is the winner's. Its subfolder `auto` holds the trials and their comparison."""
    deadline = time.monotonic() + 60 * config.minutes
    if hosts.count() > 1:
        raise FacejaxError("auto goes by one machine's clock. Run it on one host, and its winner on many.")
    if config.minutes <= 0:
        raise FacejaxError("minutes must be above 0.")
    config = copy.deepcopy(runs.migrate_config(config, workdir and workdir / "auto"))
    config.protocol.min_holdout_count = 0  # the choice needs a single split
    candidates = {key: _with_shared(config.candidates[key], config) for key, _ in config.order}
    sides = load_sides(next(iter(candidates.values())))
    plan = _plan(config, sides)
    folder = (
        workdir.expanduser() if workdir else runs.default_folder(name, config.to_dict(), sides.fingerprint)
    )
    if (folder / "run.json").exists() and not (folder / "auto").exists():
        raise FacejaxError(
            f"{folder} holds a run with another config. Give another --workdir, or leave it out."
        )
    with runs.claim(folder / "auto", config.to_dict(), sides.fingerprint) as trials:
        if not (trials / "winner.json").is_file():
            entries = _try_each(config, candidates, plan, sides, deadline, trials)
            write_comparison(trials, entries)
            write_json(trials / "winner.json", rank(entries)[0][0].entry.name)
        winner = read_json(trials / "winner.json")
        logger.info("\nChosen: %s. Comparison: %s", winner, trials / "comparison.html")
        return train_and_evaluate(candidates[winner], folder)


def _with_shared(candidate: ConfigDict, config: ConfigDict) -> ConfigDict:
    candidate = copy.deepcopy(candidate)
    candidate.update({name: config[name] for name in _SHARED})
    return candidate


def _plan(config: ConfigDict, sides: Sides) -> Plan:
    protocol = settings_for(Protocol, config.protocol)
    plan = plan_by_group(sides.train, protocol, config.protocol.separately, config.seed)
    if len(plan.folds) > 1:
        raise FacejaxError(
            "auto needs test people who take no part in its choice, and in folds everyone does. "
            "Leave out protocol.name and protocol.separately."
        )
    if not len(plan.kept.validation):
        raise FacejaxError("auto has no validation people to choose on. Add people, or use rn_mt.")
    return plan


def _try_each(
    config: ConfigDict,
    candidates: dict[str, ConfigDict],
    plan: Plan,
    sides: Sides,
    deadline: float,
    folder: Path,
) -> list[Entry]:
    """The first, whose `sides` these are, is always tried, and is the yardstick of time for the others."""
    entries: list[Entry] = []
    for name, candidate in candidates.items():
        stored = folder / name
        if entries and not (stored / "metrics.json").is_file():
            first = entries[0].summary
            reading = (
                len(sides.train)
                * first["seconds"]["prediction"]
                / len(entries[0].predictions.paths)
                * dict(config.order)[name]
            )
            # Once for this trial's data and fit, and once for the winner's run.
            needed = reading + 2 * first["seconds"]["training"]
            if time.monotonic() + needed > deadline:
                logger.info("%s: not tried, as it would take about %.1f minutes.", name, needed / 60)
                continue
        try:
            entries.append(_trial(name, candidate, None if entries else sides, plan, stored))
        except FacejaxError as error:  # such as weights that cannot be had
            if not entries:
                raise
            logger.info("%s: not tried. %s", name, error)
        else:
            logger.info("%s: %s on the validation people.", name, score(entries[-1].summary))
    return entries


def _trial(name: str, config: ConfigDict, sides: Sides | None, plan: Plan, folder: Path) -> Entry:
    """Fits on the training people and scores the validation people. No test label is read."""
    if not (folder / "metrics.json").is_file():
        started = time.perf_counter()
        if sides is None:
            sides = load_sides(config)
            if not np.array_equal(_plan(config, sides).kept.test, plan.kept.test):
                raise FacejaxError("It would have other test people.")
        rows = plan.kept.validation
        fold, loaded = Fold(plan.kept.train, rows[:0], rows), time.perf_counter()
        (folder / "work").mkdir(parents=True, exist_ok=True)
        fitter = Fitter(config, sides, [dataclasses.replace(plan, folds=[fold], kept=fold)], folder / "work")
        model = fitter.fit(fitter.learner, fold, fitter.folder)
        seconds = {"data": loaded - started, "training": time.perf_counter() - loaded}
        seconds["prediction"] = len(rows) * results.seconds_per_photo(model, sides.test.inputs(rows[:32]))
        examples, scores = fitter.examples, fitter.score(fitter.learner, model, rows)
        said = results.Said.of(examples.schema, scores, scores, fitter.majority)
        answers = results.predictions_of(examples, rows, said, thresholded=False)
        description = "Scored on the validation people, to choose; the winner's test is in its own report."
        context = results.context(config.title, examples, dataclasses.replace(plan, description=description))
        shutil.rmtree(folder / "work", ignore_errors=True)
        predictions.save(answers, folder / "scores.npz")
        write_json(folder / "metrics.json", {**context, "seconds": seconds, **summarise(answers)})
    return Entry(name, read_json(folder / "metrics.json"), predictions.load(folder / "scores.npz"))
