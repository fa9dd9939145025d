"""The part of a learner on raw pixels that every label and every fold shares."""

import copy
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from facejax.data.examples import Rows
from facejax.data.schema import columns
from facejax.estimators.gram import inner_products
from facejax.exhibits import Exhibit, Pictures
from facejax.features.pixels import raw
from facejax.methods import classical
from facejax.methods.contract import Job

_MOST_PIXEL_BYTES = 400_000_000


class GramLearner:
    """Holds the photos' inner products. Nothing is centred here, so a fold reads only its own photos'."""

    most_photos = 8_192  # a fit holds five float64 matrices of photos by photos: 2.7 GB

    def __init__(self, job: Job) -> None:
        examples, self.settings = job.examples, job.config.method
        self.schema, self.labels, self.colour = examples.schema, examples.labels, self.settings.colour
        self.image_shape = examples.images(np.arange(1)).shape[1 : 4 if self.colour else 3]
        most = min(self.most_photos, _MOST_PIXEL_BYTES // math.prod(self.image_shape))
        classical.check_size(examples, most, "the pixels and inner products")
        classical.check_folds(job)
        batches = examples.batches(np.arange(len(examples)), 256)
        self.pixels = np.concatenate([raw(batch, self.colour) for batch in batches])
        self.gram = inner_products(self.pixels, self.pixels)

    def relabelled(self, job: Job) -> Self:
        classical.check_folds(job)
        other = copy.copy(self)
        other.schema, other.labels = job.examples.schema, job.examples.labels
        return other

    def products(self, rows: Rows, others: Rows) -> np.ndarray:
        return self.gram[rows].take(others, axis=1)

    def one_vs_rest(self, rows: Rows, attributes: Sequence[int]) -> list[tuple[np.ndarray, dict[int, int]]]:
        """Binary problems: the targets, and the sign with which each label's column takes the decision."""
        problems = []
        for attribute in attributes:
            labels, start = self.labels[rows, attribute], columns(self.schema)[attribute].start
            present = np.unique(labels)
            if len(present) == 2:  # the second problem is the first with its sign changed
                problems.append((labels == present[1], {start + present[1]: 1, start + present[0]: -1}))
            else:
                problems += [(labels == label, {start + label: 1}) for label in present]
        return problems

    def weight_pictures(self, title: str, caption: str, weights: dict[str, np.ndarray]) -> Pictures:
        """Pixel weights as images in which mid-grey is zero."""
        pictures = []
        for name, values in weights.items():
            scaled = np.clip(values / (np.quantile(np.abs(values), 0.995) or 1), -1, 1)
            pictures.append(
                (name, np.rint(127.5 + 127.5 * scaled).astype(np.uint8).reshape(self.image_shape))
            )
        return Pictures(title, caption, pictures)

    def exhibits(self, model: Any) -> Sequence[Exhibit]:
        return []
