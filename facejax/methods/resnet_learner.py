"""Fits the ResNet: runs the frozen layers once, solves the heads, then fine-tunes the top."""

import copy
import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import jax
import numpy as np

from facejax.data.examples import Rows
from facejax.data.schema import MISSING
from facejax.errors import FacejaxError
from facejax.exhibits import Exhibit, Table
from facejax.methods.contract import Job
from facejax.methods.resnet import earlier_runs
from facejax.methods.resnet_encoding import Encoding
from facejax.methods.resnet_heads import Start, solved_start, zero_start
from facejax.methods.resnet_settings import choose_layout, choose_recipe
from facejax.methods.resnet_start import starting_point
from facejax.networks.attributes import Top
from facejax.networks.close_calls import measure_margins
from facejax.networks.layout import Layout, Variables
from facejax.networks.model import NetworkModel
from facejax.networks.running import Trained
from facejax.runtime import devices, hosts
from facejax.training import loop
from facejax.training.curves import training_curves
from facejax.training.step import Batch, Metrics, Objective, measure

_CHUNK = 128
_CHECKED = 32  # photos on which int8 is set against float32: validation ones, as far as there are any


class ResNetLearner:
    def __init__(self, job: Job) -> None:
        for attribute, labels in zip(
            job.examples.schema, job.examples.labels[job.folds[-1].fitted].T, strict=True
        ):
            if (labels == MISSING).all():
                raise FacejaxError(
                    f"No training photo has a label for {attribute.name!r}. Leave it out of data.attributes."
                )
        devices.keep_compiled_code()
        self.config, self.examples = job.config, job.examples
        hardware = job.remember("hardware", devices.describe_hardware())
        photos = len(job.folds[-1].train)
        layout = choose_layout(job.config.network, hardware, job.examples, job.folds[-1])
        validation_count = job.examples.count_labelled(job.folds[-1].validation)
        self.recipe = choose_recipe(job.config.training, hardware, photos, validation_count)
        layout, variables, weights = starting_point(layout, earlier_runs(job.config))
        is_cached = layout.frozen_layers or job.config.training.solve_heads
        key = [weights, hardware["platform"]] if is_cached else None
        tunes = bool(self.recipe.epochs or not layout.frozen_layers)
        self.encoded = Encoding(job.examples, layout, variables, key, tunes)
        self.trained: dict[str, loop.Trained] = {}

    @property
    def layout(self) -> Layout:
        return self.encoded.layout

    @property
    def framing_crop(self) -> float:
        """The central fraction of an input that an attribute reads if framing predicts it."""
        return self.layout.face_crop if self.config.training.solve_heads else 1

    def relabelled(self, job: Job) -> Self:
        other = copy.copy(self)
        other.examples, other.encoded = job.examples, self.encoded.relabelled(job.examples)
        return other

    def fit(self, train: Rows, validation: Rows, folder: Path) -> NetworkModel:
        schema = self.examples.schema
        start = (
            solved_start(self.encoded, self.config.seed, train, validation)
            if self.config.training.solve_heads
            else zero_start(self.encoded)
        )
        # Fine-tuning reads every crop, so it would undo the exclusion.
        everything = [attribute for attribute in range(len(schema)) if attribute not in start.face_only]
        self._face_only = [schema[attribute].name for attribute in start.face_only]
        groups = (
            [[attribute] for attribute in everything]
            if self.config.network.one_per_attribute
            else [everything]
        )
        tops, top_of = [start.solved_top], np.zeros(len(schema), int)
        self.trained = {}
        for number, group in enumerate(groups):
            task = self._task(start, group, train, validation)
            # With no validation people, nothing could show that fine-tuning improves on solved heads.
            if start.solved_top and not (self.recipe.epochs and task.validate and len(task.rows)):
                continue
            place = f"network{number}" if len(groups) > 1 else ""
            trained = loop.train(
                task, self.recipe, self.config.seed, folder / "checkpoints" / place, folder / "events" / place
            )
            self.trained[task.title] = dataclasses.replace(trained, variables=None)
            if trained.kept_round:
                top_of[group] = len(tops)
                tops.append(trained.variables)
        used, top_of = np.unique(top_of, return_inverse=True)
        kept = [jax.device_get(tops[index]) for index in used]
        model = NetworkModel(
            schema, self.encoded.body, start.frozen_kernels, kept, top_of.tolist(), start.centres
        )
        if self.layout.frozen_layers and self.layout.frozen_precision == "int8":
            rows = np.concatenate([np.random.default_rng(0).permutation(own) for own in (validation, train)])
            both = (
                model.scores_of_encoded(encode(rows[:_CHECKED]))
                for encode in (self.encoded, self.encoded.exactly)
            )
            model = dataclasses.replace(model, margins=measure_margins(schema, *both))
        self.model, self._held_out = model, start.held_out
        if used.any() and start.held_out:  # the validation people come first
            start.held_out[1][: len(validation)] = _by_chunk(
                lambda rows: model.scores_of_encoded(self.encoded(rows), start.offsets[rows]), validation
            )
        return model

    def held_out(self) -> tuple[Rows, np.ndarray] | None:
        """Of the last fit. Fine-tuning, where it is kept, shows in the validation people's scores alone."""
        return self._held_out

    def summaries(self, rows: Rows) -> np.ndarray:
        if self.layout.frozen_layers:
            return self.encoded.field("summary")[rows].astype(np.float32)
        return _by_chunk(lambda chunk: self.model.summaries_of_encoded(self.encoded(chunk)), rows)

    def _task(self, start: Start, group: list[int], train: Rows, validation: Rows) -> loop.Task:
        schema, training = self.examples.schema, self.config.training
        # Hiding the other attributes' labels lets every network of an ensemble share one compiled step.
        labels = np.where(np.isin(np.arange(len(schema)), group), self.examples.labels, MISSING).astype(
            np.int32
        )
        train, validation = (rows[(labels[rows] != MISSING).any(axis=1)] for rows in (train, validation))
        counts = tuple(len(attribute.classes) for attribute in schema)
        objective = Objective(
            Top(self.layout, training.jitter),
            counts,
            training.loss,
            training.margin,
            training.update_batch_norm,
        )

        def batch(rows: Rows) -> Batch:
            encoded = self.encoded(rows)
            maps = {name: np.ascontiguousarray(encoded[name]) for name in self.layout.views}
            return (maps, start.offsets[rows]), labels[rows]

        def validate(variables: Variables) -> Metrics:
            top = Trained(self.layout, jax.device_get(variables))
            logits = _by_chunk(lambda rows: top.logits(self.encoded(rows), start.offsets[rows]), validation)
            return measure(objective, logits, labels[validation])

        title = schema[group[0]].name if self.config.network.one_per_attribute else "Training"
        is_fitted = start.solved_top is not None
        return loop.Task(
            title, objective, start.top, train, batch, validate if len(validation) else None, is_fitted
        )

    def scores(self, model: NetworkModel, rows: Rows) -> np.ndarray:
        def score(chunk: Rows) -> np.ndarray:
            return model.checked_scores(self.encoded(chunk), lambda close: self.examples.images(chunk[close]))

        return _by_chunk(score, rows)

    def exhibits(self, model: NetworkModel) -> Sequence[Exhibit]:
        layout = self.layout
        trained_layers = layout.backbone.layer_count - layout.frozen_layers
        tuned = [name for name, trained in self.trained.items() if trained.kept_round]
        if not self.trained:
            outcome = "Not tried."
        elif not tuned:
            outcome = "Tried and dropped: on the validation people it did no better than the solved heads."
        else:
            outcome = f"Kept for {', '.join(tuned)}." if self.config.network.one_per_attribute else "Kept."
        rows = [
            (
                "Starting weights",
                Path(self.config.network.start_from).name or layout.backbone.repository or "random",
            ),
            (
                "Frozen layers",
                f"{layout.frozen_layers}, in {layout.frozen_precision}" if layout.frozen_layers else "0",
            ),
            ("Trained layers", f"{trained_layers}, in {layout.trained_precision}"),
            ("Heads", "Solved directly" if self.config.training.solve_heads else "Trained from zero"),
            ("Fine-tuning", outcome),
        ]
        if self._face_only:
            rows.append(("Face crops only, as framing predicts them", ", ".join(self._face_only)))
        table = Table(
            "The network", "What was chosen for this data and this machine.", ("Part", "Choice"), rows
        )
        return [table, *training_curves(self.trained)]


def _by_chunk(function: Callable[[Rows], np.ndarray], rows: Rows) -> np.ndarray:
    chunks = [rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK)]
    return np.concatenate(list(hosts.map_shared(function, chunks)))
