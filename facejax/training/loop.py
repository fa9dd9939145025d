"""Trains a module: range test, cyclical rates, validation, checkpoints and events. It resumes by itself."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from facejax.data.examples import Rows
from facejax.errors import FacejaxError
from facejax.runtime import devices, hosts, stopping
from facejax.runtime.progress import progress_bar
from facejax.training import batches, range_test
from facejax.training.checkpoints import Checkpoints
from facejax.training.events import Log, logging_to
from facejax.training.schedules import cyclical
from facejax.training.step import Batch, Metrics, Objective, initial_state, train_step

Run = dict[str, Any]  # what a checkpoint holds; "state" and "kept" stay on the device during training
Step = Callable[[Any, Batch, float], tuple[Any, Metrics]]  # of a state, a batch and a learning rate
_CHANGING = ("curves", "sums")  # in place, so a checkpoint takes copies


@dataclasses.dataclass(frozen=True)
class Recipe:
    epochs: float
    batch_size: int
    schedule: str
    cycles: int
    peak_rate: float  # 0 takes it from the range test
    range_test_steps: int


@dataclasses.dataclass(frozen=True)
class Task:
    title: str
    objective: Objective
    variables: Any
    rows: Rows
    batch: Callable[[Rows], Batch]  # safe in threads
    validate: Callable[[Any], Metrics] | None  # of variables; with None, the last round is kept
    start_is_fitted: bool  # then training must make fewer validation mistakes than the start to replace it
    augments_on_host: bool = False  # `batch` then runs at every step, and is never cached on the devices


@dataclasses.dataclass(frozen=True)
class Trained:
    variables: Any  # of the round that was kept
    kept_round: int  # 0 is the start
    epochs: np.ndarray  # at the start and after each round
    curves: dict[str, np.ndarray]  # "train/loss" and so on, at those epochs; NaN where there is none
    range_losses: np.ndarray  # empty without a range test
    peak_rate: float


def train(task: Task, recipe: Recipe, seed: int, checkpoints: Path, events: Path) -> Trained:
    size = min(recipe.batch_size, len(task.rows))
    steps = math.ceil(recipe.epochs * len(task.rows) / size)
    edges = np.linspace(0, steps, 1 + min(steps, math.ceil(recipe.epochs))).astype(int)
    key = jax.random.key(seed)

    def step(state: Any, batch: Batch, learning_rate: float) -> tuple[Any, Metrics]:
        return train_step(task.objective, state, batch, learning_rate, key)

    with contextlib.closing(Checkpoints(checkpoints)) as saved, logging_to(events) as log:
        done, run = saved.restore(_fresh(task.variables, recipe, edges))
        repeats_rows = (steps - done) * size > len(task.rows)
        if repeats_rows and not task.augments_on_host and batches.fits_on_device(task.batch, task.rows):
            feed = batches.create_device_source(task.batch, task.rows, size, seed)
        else:
            feed = batches.create_host_source(task.batch, task.rows, size, seed)
        if not done:
            if not recipe.peak_rate:
                with feed(range(recipe.range_test_steps)) as trial:
                    run["range_losses"] = _range_test(step, run["state"], trial, recipe.range_test_steps)
            _validate(task, run, 0, 0, log)
        peak = recipe.peak_rate or range_test.peak_rate(run["range_losses"])
        rates = np.asarray(jax.jit(cyclical(recipe.schedule, peak, steps, recipe.cycles))(np.arange(steps)))
        with stopping.deferred() as asked, feed(range(done, steps)) as remaining:
            _take_steps(task, step, run, remaining, done, rates, edges, saved, log, asked.is_set)
            saved.close()  # SIGTERM must wait for the last one too
    kept_round = int(run["kept_round"])
    if not (kept_round or task.start_is_fitted):
        raise FacejaxError(f"Training diverged at a rate of {peak:.1e}. Set a lower training.peak_rate.")
    range_losses = run["range_losses"][: 0 if recipe.peak_rate else None]
    variables = jax.device_get(run["kept"])
    return Trained(variables, kept_round, edges * size / len(task.rows), run["curves"], range_losses, peak)


def _fresh(variables: Any, recipe: Recipe, edges: np.ndarray) -> Run:
    names = [f"{side}/{metric}" for side in ("train", "validation") for metric in ("loss", "accuracy")]
    state = initial_state(variables)
    return {
        "state": state,
        "kept": state["variables"],
        "kept_round": np.zeros((), np.int32),
        "curves": {name: np.full(len(edges), np.nan, np.float32) for name in names},
        "range_losses": np.full(recipe.range_test_steps, np.nan, np.float32),
        "sums": np.zeros((edges[-1], 3), np.float32),  # of each step's losses, hits and labels
    }


def _take_steps(
    task: Task,
    step: Step,
    run: Run,
    remaining: Iterator[Batch],
    first: int,
    rates: np.ndarray,
    edges: np.ndarray,
    saved: Checkpoints,
    log: Log,
    must_stop: Callable[[], bool],
) -> None:
    state = devices.replicate_over_hosts(run["state"])
    unread: list[tuple[int, Metrics]] = []

    def read_oldest() -> None:
        index, measured = jax.device_get(unread.pop(0))
        run["sums"][index] = measured.loss.total, measured.accuracy.total, measured.loss.count
        log("learning_rate", rates[index], index)

    with progress_bar(task.title, len(rates), "step", first) as bar:
        for index, batch in enumerate(remaining, first):
            votes = devices.on_any_host([must_stop(), saved.is_due()])
            state, measured = step(state, batch, float(rates[index]))
            unread.append((index, measured))
            # Only what came before this step is waited for, so the devices always have work.
            stop, due = np.asarray(votes)
            pause = stop or due or index + 1 in edges
            while len(unread) > (0 if pause else 1):
                read_oldest()
                bar.update()
            if pause:
                run["state"] = devices.copy_on_device(devices.get_local_replica(state))
                if index + 1 in edges:
                    _end_round(task, run, int(np.searchsorted(edges, index + 1)), edges, log)
                saved.save(index + 1, run | jax.tree.map(np.array, {key: run[key] for key in _CHANGING}))
            if stop:
                saved.close()
                raise stopping.StoppedTogether


def _end_round(task: Task, run: Run, number: int, edges: np.ndarray, log: Log) -> None:
    loss, hits, labels = run["sums"][edges[number - 1] : edges[number]].sum(axis=0)
    for name, value in (("train/loss", loss / labels), ("train/accuracy", hits / labels)):
        run["curves"][name][number] = value
        log(name, value, edges[number])
    _validate(task, run, number, edges[number], log)
    if _is_better(task, run["curves"], number, int(run["kept_round"])):
        run["kept"], run["kept_round"] = run["state"]["variables"], np.array(number, np.int32)


def _validate(task: Task, run: Run, number: int, step: int, log: Log) -> None:
    if task.validate:
        measured = task.validate(devices.replicate(run["state"]["variables"])).compute()
        # The hosts must keep the same round, even if their last bits differ.
        for metric, value in hosts.gather({name: float(each) for name, each in measured.items()})[0].items():
            run["curves"][f"validation/{metric}"][number] = value
            log(f"validation/{metric}", value, step)


def _range_test(step: Step, start: Any, trial: Iterator[Batch], steps: int) -> np.ndarray:
    state = devices.replicate_over_hosts(start)
    with progress_bar("Range test", steps, "step") as bar:

        def loss_at(_: int, rate: float) -> float:
            nonlocal state
            state, measured = step(state, next(trial), rate)
            bar.update()
            return float(jax.device_get(measured).loss.compute())

        return range_test.sweep(loss_at, steps)


def _is_better(task: Task, curves: dict[str, np.ndarray], candidate: int, kept: int) -> bool:
    accuracy, loss = curves["validation/accuracy"], curves["validation/loss"]
    if not np.isfinite(curves["train/loss"][candidate]):
        return False
    if kept == 0 and task.start_is_fitted:
        return bool(accuracy[candidate] > accuracy[0] and loss[candidate] < loss[0])
    return (
        kept == 0
        or not task.validate
        or (accuracy[candidate], -loss[candidate]) > (accuracy[kept], -loss[kept])
    )
