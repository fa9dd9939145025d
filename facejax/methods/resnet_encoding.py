"""What all folds of a network share: its starting weights, and what its frozen layers make of each photo."""

import copy
import dataclasses
from typing import Self

import numpy as np

from facejax.data.examples import Examples, Rows
from facejax.data.schema import label_count
from facejax.features.cache import StoredFeatures, cached_features
from facejax.networks.forms import in_form
from facejax.networks.layout import Form, Layout, Variables, top_variables
from facejax.networks.model import Body
from facejax.networks.running import Encoded, Trained, as_records
from facejax.runtime import devices
from facejax.training.heads import Linear


class Encoding:
    """Call it on rows."""

    def __init__(
        self, examples: Examples, layout: Layout, variables: Variables, key: list[str] | None, tunes: bool
    ) -> None:
        """`key` names the variables and the platform. None caches nothing, where nothing is frozen.

        Only if the top `tunes` does the cache need the maps, which are most of its size.
        """
        self.examples, self.layout, backbone = examples, layout, layout.backbone
        frozen = in_form(backbone, variables, Form(layout.frozen_precision), range(layout.frozen_layers))
        self.body = Body(layout, frozen)
        self.untuned = in_form(
            backbone, variables, Form(folded=False), range(layout.frozen_layers, backbone.layer_count)
        )
        self._exact: dict[int, Encoded] = {}
        self.stored = self._cached(key, tunes) if key else None

    def __call__(self, rows: Rows) -> Encoded:
        return self.stored[rows] if self.stored else self.body.encode(self.examples.images(rows))

    def relabelled(self, examples: Examples) -> Self:
        other = copy.copy(self)
        other.examples = examples
        other.layout = dataclasses.replace(self.layout, label_count=label_count(examples.schema))
        if other.layout != self.layout:  # else the body's packed weights serve too
            other.body = Body(other.layout, self.body.variables)
        return other

    def exactly(self, rows: Rows) -> Encoded:
        """In float32, for a few rows."""
        if new := [row for row in rows.tolist() if row not in self._exact]:
            self._exact |= zip(
                new, self.body.encode_exactly(self.examples.images(np.array(new))), strict=True
            )
        return np.stack([self._exact[row] for row in rows.tolist()])

    def field(self, name: str) -> StoredFeatures:
        """The summary or one tap, without the rest of each record. Trained taps are the untuned top's."""
        assert self.stored
        return StoredFeatures(self.stored.path, name)

    def top(self, heads: dict[str, Linear] | None = None, bias: np.ndarray | float = 0) -> Variables:
        """The untuned top with these heads, or with zero ones."""
        layout = self.layout
        kernels = {
            tap.name: heads[tap.name][0]
            if heads
            else np.zeros((layout.width(tap), layout.label_count), np.float32)
            for tap in layout.trained_taps
        }
        return top_variables(self.untuned, kernels, np.zeros(layout.label_count, np.float32) + bias)

    def _cached(self, key: list[str], tunes: bool) -> StoredFeatures:
        layout, frozen, top = self.layout, self.body.encode, Trained(self.layout, self.top())

        def encode(images: np.ndarray) -> Encoded:
            encoded = frozen(images)
            kept = [name for name in encoded.dtype.names or () if tunes or name not in layout.views]
            return as_records({name: encoded[name] for name in kept} | top.cacheable(encoded))

        whatever_the_labels = repr(dataclasses.replace(layout, label_count=0))
        return cached_features(
            self.examples, [*key, tunes, whatever_the_labels], encode, devices.batch_size(on_cpu=32)
        )
