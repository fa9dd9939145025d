"""Fits the temporal model: encodes each clip once, trains the network, and solves the head."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from facejax.config import settings_for
from facejax.data.examples import Rows
from facejax.data.grouping import inner_folds
from facejax.data.schema import MISSING, label_count
from facejax.errors import FacejaxError, suggestion
from facejax.exhibits import Exhibit
from facejax.features import motion, sequences
from facejax.features.cache import cached_features
from facejax.features.embeddings import load_embedding
from facejax.features.sequences import Projection
from facejax.features.smile_signals import check_landmarks
from facejax.features.trajectories.settings import DESCRIPTORS
from facejax.methods.contract import Job
from facejax.methods.resnet_settings import choose_recipe
from facejax.methods.temporal import Settings, TemporalModel, network_logits
from facejax.methods.temporal_head import Head, Parts, fit_head
from facejax.networks.layout import Variables
from facejax.networks.temporal import HEADS, KINDS, Temporal, initial_variables
from facejax.runtime import devices
from facejax.training import loop
from facejax.training.curves import training_curves
from facejax.training.step import Batch, Metrics, Objective, measure

_CHUNK = 128
_INNER_FOLDS = 4
_COMPONENTS = 64  # of each descriptor's GMM
_MOST_SOLVED = 8_000  # clips that the head is fitted on, whose matrices then take 1 GB
_MOST_PROJECTED = 500  # clips from which the principal components are found
_ROUND = 1000  # the fewest clips between checkpoints, one of which takes as long as many steps
_EPOCHS, _FEWEST_STEPS = 30, 300
_NOISE = 0.5  # in channels whose mean variance is 1
_DROPPED_STREAMS = 0.25


class TemporalLearner:
    def __init__(self, job: Job) -> None:
        check_landmarks(job.examples.preparation)
        self.config, self.examples = job.config, job.examples
        self.settings = settings = _checked(settings_for(Settings, job.config.network))
        hardware = job.remember("hardware", devices.describe_hardware())
        self.recipe = choose_recipe(job.config.training, hardware, len(job.folds[-1].train))
        if job.config.training.epochs == 0:
            raise FacejaxError("The setting training.epochs must be above 0.")
        self.network = Temporal(settings.kind, settings.width, label_count(job.examples.schema))
        self.embedding = load_embedding(job.config.network.embedding)
        self.vocabulary = sequences.load_vocabulary(job.config.network.embedding)
        sizes = settings.steps, settings.embedded_frames
        self.records = cached_features(
            job.examples,
            ["sequences", self.embedding.key, self.vocabulary.tolist(), sizes],
            lambda clips: sequences.encode(clips, self.embedding, self.vocabulary, *sizes),
            2,
        )
        most = settings.trajectories * job.config.training.solve_heads  # only the head reads them
        self.trajectories = motion.cached_descriptors(job.examples, most) if most else None

    def fit(self, train: Rows, validation: Rows, folder: Path) -> TemporalModel:
        labels, seed = self.examples.labels, self.config.seed
        train, validation = (rows[(labels[rows] != MISSING).any(axis=1)] for rows in (train, validation))
        if not len(train):
            raise FacejaxError("No training clip of a fold has a label. Label more people's clips.")
        projection = Projection.fit(self.records[_sample(train, _MOST_PROJECTED, seed)], seed)
        passes = math.ceil(_ROUND / len(train))
        usual = max(_EPOCHS, _FEWEST_STEPS * self.recipe.batch_size / len(train))
        trained = loop.train(
            self._task(projection, np.tile(train, passes), validation),
            dataclasses.replace(self.recipe, epochs=(self.config.training.epochs or usual) / passes),
            seed,
            folder / "checkpoints",
            folder / "events",
        )
        self.trained = dataclasses.replace(trained, epochs=trained.epochs * passes)
        solved = _sample(np.union1d(train, validation), _MOST_SOLVED, seed)
        head = self._solve(solved) if self.config.training.solve_heads else None
        variables = devices.replicate(trained.variables)
        return TemporalModel(
            self.examples.schema, self.settings, self.embedding, self.vocabulary, projection, variables, head
        )

    def _task(self, projection: Projection, train: Rows, validation: Rows) -> loop.Task:
        labels, training, seed = self.examples.labels.astype(np.int32), self.config.training, self.config.seed
        counts = tuple(len(attribute.classes) for attribute in self.examples.schema)
        objective = Objective(self.network, counts, training.loss, training.margin, update_batch_norm=False)
        widths = [axes.shape[1] for axes in projection.axes.values()]

        def batch(rows: Rows) -> Batch:
            steps, mask = projection(self.records[rows])
            # The rows seed the noise, so a resumed run draws the same.
            return (disturbed(steps, widths, np.random.default_rng([seed, *rows])), mask), labels[rows]

        def validate(variables: Variables) -> Metrics:
            inputs = (projection(self.records[rows]) for rows in _chunks(validation))
            logits = np.concatenate([network_logits(self.network, variables, each) for each in inputs])
            return measure(objective, logits, labels[validation])

        start = initial_variables(self.network, sum(widths), seed)
        return loop.Task(
            "Training",
            objective,
            start,
            train,
            batch,
            validate if len(validation) else None,
            False,
            augments_on_host=True,
        )

    def _solve(self, rows: Rows) -> Head:
        each = [sequences.summaries(record) for chunk in _chunks(rows) for record in self.records[chunk]]
        summaries = {name: np.stack([parts[name] for parts in each]) for name in each[0]}
        stored, codebooks = self.trajectories, {}
        if stored and any(len(stored.read(row, DESCRIPTORS[0])) for row in rows):
            codebooks = stored.codebooks(rows, DESCRIPTORS, _COMPONENTS, self.config.seed)
        examples, descriptors = self.examples, self._descriptors(rows)
        folds = inner_folds(examples, rows, _INNER_FOLDS, np.random.default_rng(self.config.seed))
        return fit_head(summaries, codebooks, descriptors, examples.schema, examples.labels[rows], folds)

    def _descriptors(self, rows: Rows) -> Callable[[int], Parts]:
        stored = self.trajectories
        return lambda at: {name: stored.read(rows[at], name) for name in DESCRIPTORS} if stored else {}

    def scores(self, model: TemporalModel, rows: Rows) -> np.ndarray:
        return np.concatenate(
            [
                model.scores_of_encoded(self.records[chunk], self._descriptors(chunk))
                for chunk in _chunks(rows)
            ]
        )

    def exhibits(self, model: TemporalModel) -> Sequence[Exhibit]:
        return training_curves({"Training": self.trained})


def disturbed(steps: np.ndarray, widths: Sequence[int], generator: np.random.Generator) -> np.ndarray:
    """As if of another person, noisier, and with streams missing, since few people are soon memorised."""
    clips, _, channels = steps.shape
    noise = generator.standard_normal(steps.shape, np.float32)
    noise += generator.standard_normal((clips, 1, channels), np.float32)
    kept = np.repeat(generator.random((clips, 1, len(widths))) >= _DROPPED_STREAMS, widths, axis=2)
    return (steps + _NOISE * noise) * kept / (1 - _DROPPED_STREAMS)


def _sample(rows: Rows, most: int, seed: int) -> Rows:
    return np.sort(np.random.default_rng(seed).permutation(rows)[:most])


def _chunks(rows: Rows) -> list[Rows]:
    return np.split(rows, range(_CHUNK, len(rows), _CHUNK))


def _checked(settings: Settings) -> Settings:
    if settings.kind not in KINDS:
        raise FacejaxError(f"network.kind cannot be {settings.kind!r}. {suggestion(settings.kind, KINDS)}")
    if settings.width not in range(HEADS, 1025, HEADS):
        raise FacejaxError(f"network.width must be a multiple of {HEADS}, up to 1024.")
    if not 1 <= settings.embedded_frames <= settings.steps <= 1024:
        raise FacejaxError("network.embedded_frames must be from 1 to network.steps, and that at most 1024.")
    if not 0 <= settings.trajectories <= 100_000:
        raise FacejaxError("network.trajectories must be from 0, for none, to 100,000.")
    return settings
