"""Bilinski, Dantcheva and Bremond's method: dense trajectories, Fisher vectors and a linear SVM."""

import dataclasses
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from facejax.data.examples import Rows
from facejax.data.schema import MISSING, Schema, columns, label_count
from facejax.errors import FacejaxError
from facejax.exhibits import Exhibit, Table
from facejax.faces.tracking import Clip
from facejax.features import fisher_vectors
from facejax.features.fisher_vectors import Codebook
from facejax.features.spilled import spilled
from facejax.features.trajectories.sampling import cached_samples, sample
from facejax.features.trajectories.settings import Settings
from facejax.media.files import map_in_threads
from facejax.methods import classical
from facejax.methods.contract import Job

TAKES_CLIPS = True

_MOST_CLIPS = 10_000  # a fit holds up to three matrices of clips by clips: 2 GB
_NAMED = 20


@dataclasses.dataclass(frozen=True, eq=False)
class TrajectoryModel:
    schema: Schema
    settings: Settings
    most: int  # trajectories of a clip
    codebooks: Mapping[str, Codebook]
    weights: Mapping[str, np.ndarray]  # for each descriptor, [Fisher vector, labels]
    intercepts: np.ndarray  # minus infinity for a class that training did not have

    def scores(self, clips: Sequence[Clip]) -> np.ndarray:
        return self.scores_of(lambda clip: sample(clip, self.settings, self.most), clips)

    def scores_of(self, describe: Callable[..., Mapping[str, np.ndarray]], items: Iterable) -> np.ndarray:
        def decide(item: object) -> np.ndarray:
            return self.intercepts + sum(
                np.einsum("v,vl->l", fisher_vectors.encode(self.codebooks[name], rows), self.weights[name])
                for name, rows in describe(item).items()
            )

        odds = classical.MARGIN_SLOPE * np.reshape(
            list(map_in_threads(decide, items)), (-1, len(self.intercepts))
        )
        scores = np.exp(-np.logaddexp(0, -odds))
        return np.hstack(
            [scores[:, part] / scores[:, part].sum(1, keepdims=True) for part in columns(self.schema)]
        )

    def save(self, folder: Path) -> None:
        arrays = {f"{name}.weights_by_label": weights for name, weights in self.weights.items()}
        for name, codebook in self.codebooks.items():
            arrays |= {f"{name}.{field}": array for field, array in codebook._asdict().items()}
        settings = json.dumps(vars(self.settings))
        classical.save_arrays(folder, settings=settings, most=self.most, intercepts=self.intercepts, **arrays)


class Learner:
    def __init__(self, job: Job) -> None:
        self.examples, self.method, self.seed = job.examples, job.config.method, job.config.seed
        classical.check_positive(job, "C", "components", "most_trajectories")
        names = tuple(name.strip().lower() for name in self.method.descriptors.split(",") if name.strip())
        if not names:
            raise FacejaxError("method.descriptors is empty. Name some of shape, hog, hof, mbh and vcml.")
        if len(self.examples) > _MOST_CLIPS:
            raise FacejaxError(f"This method takes at most {_MOST_CLIPS:,} clips. Use smile_temporal.")
        self.settings = Settings(**self.method.trajectories, descriptors=names)
        classical.check_folds(job)
        self.stored = cached_samples(self.examples, self.settings, self.method.most_trajectories)

    def fit(self, train: Rows, validation: Rows, folder: Path) -> TrajectoryModel:
        rows, names = np.union1d(train, validation), self.settings.descriptors
        codebooks = self.stored.codebooks(rows, names, self.method.components, self.seed)
        edges = np.cumsum([0, *(2 * codebook.means.size for codebook in codebooks.values())])

        def encoded(row: int) -> np.ndarray:
            return np.concatenate(
                [fisher_vectors.encode(codebooks[n], self.stored.read(row, n)) for n in names]
            )

        with spilled(map_in_threads(encoded, rows.tolist())) as vectors:
            coefficients, intercepts = self._machines(vectors.gram(), self.examples.labels[rows])
            weights = vectors.combined(coefficients)
        by_name = dict(zip(names, np.split(weights, edges[1:-1]), strict=True))
        most = self.method.most_trajectories
        return TrajectoryModel(self.examples.schema, self.settings, most, codebooks, by_name, intercepts)

    def scores(self, model: TrajectoryModel, rows: Rows) -> np.ndarray:
        return model.scores_of(
            lambda row: {name: self.stored.read(row, name) for name in model.weights}, rows
        )

    def exhibits(self, model: TrajectoryModel) -> Sequence[Exhibit]:
        first = self.settings.descriptors[0]
        counts = np.array([len(self.stored.read(row, first)) for row in range(len(self.examples))])
        squares = {name: float(np.square(weights).sum()) for name, weights in model.weights.items()}
        rows = [
            [
                name,
                str(len(book.centre)),
                str(len(book.weights)),
                f"{squares[name] / (sum(squares.values()) or 1):.0%}",
            ]
            for name, book in model.codebooks.items()
        ]
        caption = (
            f"The median clip gave {np.median(counts):,.0f} trajectories, of at most {model.most:,} kept. "
            "The last column is each descriptor's share of the SVM's squared weights."
        )
        exhibits = [Table("Descriptors", caption, ["descriptor", "values", "components", "weight"], rows)]
        if empty := self.examples.paths[counts == 0].tolist():
            caption = (
                f"Too short or too still: {len(empty):,} in all. They all get one and the same answer. "
                "Lower method.trajectories.static_threshold or method.trajectories.length to give them some."
            )
            exhibits.append(
                Table(
                    "Clips with no trajectory",
                    caption,
                    ["clip"],
                    [[path] for path in empty[:_NAMED]],
                    personal=True,
                )
            )
        return exhibits

    def _machines(self, gram: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The dual coefficients, [clips, labels], and intercepts of each class against the rest."""
        from sklearn.svm import SVC  # here, so that `predict` starts quickly

        schema = self.examples.schema
        coefficients = np.zeros((len(gram), label_count(schema)), np.float32)
        intercepts = np.full(label_count(schema), -np.inf)
        for part, own in zip(columns(schema), labels.T, strict=True):
            known = np.flatnonzero(own != MISSING)
            # A clip with no trajectory lies at the origin, where it alone would set the intercept.
            moving = known[gram[known, known] > 0]
            known = moving if set(own[moving]) == set(own[known]) else known
            products = gram[np.ix_(known, known)]
            for label in np.unique(own[known]):
                machine = SVC(C=self.method.C, kernel="precomputed").fit(products, own[known] == label)
                coefficients[known[machine.support_], part.start + label] = machine.dual_coef_[0]
                intercepts[part.start + label] = machine.intercept_[0]
        return coefficients, intercepts


def load(folder: Path, schema: Schema) -> TrajectoryModel:
    arrays = classical.load_arrays(folder)
    settings = Settings(**json.loads(arrays["settings"]))
    names = settings.descriptors
    codebooks = {name: Codebook(*(arrays[f"{name}.{field}"] for field in Codebook._fields)) for name in names}
    weights = {name: arrays[f"{name}.weights_by_label"] for name in names}
    return TrajectoryModel(schema, settings, arrays["most"], codebooks, weights, arrays["intercepts"])


learner = Learner
