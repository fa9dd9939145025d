"""A network's frozen part and its top as functions of NumPy arrays, on whatever runs them quickest here."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any

import cv2
import numpy as np

from facejax.networks.halves import as_float32
from facejax.networks.layout import Arrays, Layout, Variables
from facejax.runtime.hardware import has_accelerator

Encoded = np.ndarray  # a record for each photo, with a field for each view's maps and each frozen tap


def as_records(parts: Mapping[str, np.ndarray]) -> Encoded:
    record = np.dtype([(name, part.dtype, part.shape[1:]) for name, part in parts.items()])
    # Joining bytes is many times quicker than assigning fields.
    rows = [np.ascontiguousarray(part).reshape(len(part), -1).view(np.uint8) for part in parts.values()]
    return np.concatenate(rows, axis=1).view(record)[:, 0]


def _engine(layout: Layout) -> Any:
    """Imported only now, since JAX and Numba each take long to start."""
    name = "on_devices" if layout.backbone.transformer or has_accelerator() else "on_cpu"
    return importlib.import_module(f"facejax.networks.{name}")


def linear(kernels: Mapping[str, np.ndarray], features: Encoded | Arrays) -> Any:
    """The sum of these taps' heads; 0 if there is none."""
    # Row by row, so that a photo's answer does not depend on its neighbours.
    return sum(np.vecdot(as_float32(features[name])[:, None], own.T.copy()) for name, own in kernels.items())


def in_each_view(
    layout: Layout, images: Any, shrink: Callable[[Any, int, int], Any], encode: Callable[[Layout, Any], Any]
) -> dict[str, Any]:
    """The fields of `Encoded`, in NumPy or in JAX."""
    parts: dict[str, Any] = {}
    for name, view in layout.views.items():
        shape = view.shape_for(*images.shape[1:3])
        shown = images[:, *view.get_crop(*images.shape[1:3])]
        shown = shown if shape == shown.shape[1:3] else shrink(shown, *shape)
        own = encode(view, shown) if layout.frozen_layers else {"maps": shown}
        parts = {name: own.pop("maps")} | own | parts  # the first view's summary stands
    return parts


def _shrunk(images: np.ndarray, height: int, width: int) -> np.ndarray:
    return np.array([cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA) for image in images])


class Frozen:
    """Call it on images, from any thread."""

    def __init__(self, layout: Layout, variables: Variables) -> None:
        self._layout = layout
        self._encode: Any = _engine(layout).encoder(layout, variables) if layout.frozen_layers else None

    def __call__(self, images: np.ndarray) -> Encoded:
        return as_records(in_each_view(self._layout, images, _shrunk, self._encode))


class Trained:
    """A top, on the frozen part's last maps in each view."""

    def __init__(self, layout: Layout, variables: Variables) -> None:
        self._read, params = _engine(layout).reader(layout, variables), variables["params"]
        self._kernels, self._bias = (
            {tap.name: params[tap.name] for tap in layout.trained_taps},
            params["bias"],
        )
        self._views = {name: view for name, view in layout.views.items() if view.trained_taps}

    def features(self, encoded: Encoded, pooled: bool = True) -> Arrays:
        """What the head of each trained tap reads, or the maps that it averages."""
        parts = [self._read(view, encoded[name], pooled) for name, view in self._views.items()]
        return {name: values for part in parts for name, values in part.items()}

    def logits(self, encoded: Encoded, offsets: np.ndarray) -> np.ndarray:
        """`offsets` are what the frozen taps' heads say. Records with no maps hold this top's features."""
        has_maps = self._views.keys() <= set(encoded.dtype.names or ())
        features = self.cacheable(encoded) if has_maps else encoded
        return (offsets + self._bias + linear(self._kernels, features)).astype(np.float32)

    def cacheable(self, encoded: Encoded) -> Any:
        """The features in float16, so that an answer is the same from a cache."""
        return {name: values.astype(np.float16) for name, values in self.features(encoded).items()}
