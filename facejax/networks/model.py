"""A fitted network as `predict` uses it, saved as safetensors and JSON."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from facejax.data.schema import Schema, best_classes, columns
from facejax.networks.close_calls import close_calls
from facejax.networks.evidence import evidence, linearize_maps
from facejax.networks.forms import in_floats
from facejax.networks.layout import Layout, Tap, Variables
from facejax.networks.running import Encoded, Frozen, Trained, linear
from facejax.runtime.storage import flat, nested, read_json, write_json


def probabilities(schema: Schema, logits: np.ndarray) -> np.ndarray:
    odds = [np.exp(logits[:, part] - logits[:, part].max(axis=1, keepdims=True)) for part in columns(schema)]
    return np.concatenate([part / part.sum(axis=1, keepdims=True) for part in odds], axis=1)


@dataclasses.dataclass(frozen=True, eq=False)
class Body:
    """The frozen layers, which the models of all folds share."""

    layout: Layout
    variables: Variables

    @functools.cached_property
    def encode(self) -> Frozen:
        return Frozen(self.layout, self.variables)

    @functools.cached_property
    def encode_exactly(self) -> Frozen:
        """With the same weights, and no input rounded to a byte."""
        return Frozen(self.layout, in_floats(self.variables))


@dataclasses.dataclass(frozen=True, eq=False)
class NetworkModel:
    schema: Schema
    body: Body
    frozen_kernels: Mapping[str, np.ndarray]  # the heads of the frozen taps
    tops: Sequence[Variables]
    top_of: Sequence[int]  # for each attribute, which top answers for it
    centres: Mapping[str, np.ndarray]  # the mean of each tap over training photos, where that is known
    margins: Sequence[float] = ()  # in int8, each attribute's for `close_calls`

    @property
    def layout(self) -> Layout:
        return self.body.layout

    @functools.cached_property
    def _trained(self) -> list[Trained]:
        return [Trained(self.layout, top) for top in self.tops]

    def scores(self, images: np.ndarray) -> np.ndarray:
        if not len(images):
            return np.zeros((0, self.layout.label_count), np.float32)
        return self.checked_scores(self.body.encode(images), images.__getitem__)

    def read(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores, and a summary of each image that says what it looks like."""
        encoded = self.body.encode(images)
        return self.checked_scores(encoded, images.__getitem__), self.summaries_of_encoded(encoded)

    def summaries_of_encoded(self, encoded: Encoded) -> np.ndarray:
        if self.layout.frozen_layers:
            return encoded["summary"].astype(np.float32)
        return self._top_features(encoded)

    def checked_scores(self, encoded: Encoded, images: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Close calls are worked out again in float32, from the `images` of those rows."""
        scores = self.scores_of_encoded(encoded)
        if self.margins and len(rows := close_calls(self.schema, scores, self.margins)):
            scores[rows] = self.scores_of_encoded(self.body.encode_exactly(images(rows)))
        return scores

    def scores_of_encoded(self, encoded: Encoded, offsets: np.ndarray | None = None) -> np.ndarray:
        if offsets is None:
            offsets = linear(self.frozen_kernels, encoded)
        logits = [top.logits(encoded, offsets) for top in self._trained]
        parts = [logits[top][:, part] for top, part in zip(self.top_of, columns(self.schema), strict=True)]
        return probabilities(self.schema, np.concatenate(parts, axis=1))

    def activation_maps(self, images: np.ndarray) -> np.ndarray:
        """[images, attributes, rows, columns]: what each place adds to the logit of the class that wins."""
        layout, encoded = self.layout, self.body.encode(images)
        winners = best_classes(self.schema, self.checked_scores(encoded, images.__getitem__))[0]
        cells = {
            tap.name: encoded[tap.name].reshape(len(images), tap.grid, tap.grid, -1)
            for tap in layout.frozen_taps
        }
        by_top = []
        for top, trained in zip(self.tops, self._trained, strict=True):
            maps = trained.features(encoded, pooled=False)
            maps = cells | {
                tap.name: linearize_maps(layout, tap, maps[tap.name]) for tap in layout.trained_taps
            }
            kernels = {**top["params"], **self.frozen_kernels}
            taps = [tap for tap in layout.taps if tap.name in kernels]
            by_top.append(evidence(taps, maps, kernels, self.centres, columns(self.schema), winners))
        return np.stack([by_top[top][:, index] for index, top in enumerate(self.top_of)], axis=1)

    def embed(self, images: np.ndarray) -> np.ndarray:
        """What the heads of the trained taps read, for each top."""
        return self._top_features(self.body.encode(images))

    def _top_features(self, encoded: Encoded) -> np.ndarray:
        features = [sorted(top.features(encoded).items()) for top in self._trained]
        return np.concatenate([values for own in features for _, values in own], axis=1)

    def save(self, folder: Path) -> None:
        choices = {"top_of": list(self.top_of), "margins": list(self.margins)}
        write_json(folder / "network.json", dataclasses.asdict(self.layout) | choices)
        tree = {"frozen": self.body.variables, "frozen_kernels": self.frozen_kernels, "centres": self.centres}
        tree |= {f"top{index}": top for index, top in enumerate(self.tops)}
        arrays = {name: np.ascontiguousarray(array) for name, array in flat(tree).items()}
        (folder / "weights.safetensors").write_bytes(safetensors.numpy.save(arrays))


def load_network(folder: Path, schema: Schema) -> NetworkModel:
    stored: dict[str, Any] = read_json(folder / "network.json")
    top_of, margins = stored.pop("top_of"), stored.pop("margins", ())
    layout = Layout(**{**stored, "taps": tuple(Tap(**tap) for tap in stored["taps"])})
    if layout.frozen_precision == "bfloat16":
        import ml_dtypes  # noqa: F401 (it gives NumPy that type)
    arrays = safetensors.numpy.load_file(folder / "weights.safetensors")
    for name, array in arrays.items():  # the kernels' ReLU would turn a NaN into a confident answer
        is_finite = array.dtype == np.int8 or np.isfinite(array).all()
        if not is_finite or (name.endswith("/var") and array.min() < 0):
            raise ValueError(f"{name} holds impossible values")
    tree = nested(arrays)
    tops = [tree[f"top{index}"] for index in range(max(top_of) + 1)]
    body = Body(layout, tree.get("frozen", {}))
    return NetworkModel(
        schema, body, tree.get("frozen_kernels", {}), tops, top_of, tree.get("centres", {}), margins
    )
