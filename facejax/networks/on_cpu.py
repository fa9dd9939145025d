"""Runs a fitted ResNet on the CPU's kernels, which start without JAX and multiply bytes where they can."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from facejax.kernels import layers
from facejax.kernels.program import Maps, Program
from facejax.media.files import map_in_threads
from facejax.networks.forms import in_floats, in_form, without_zero_point
from facejax.networks.halves import as_float16, as_float32
from facejax.networks.layout import Arrays, Form, Layout, Tap, Variables, layer_name
from facejax.networks.wiring import apply_layer
from facejax.runtime.hardware import has_integer_kernels

_BATCH_SIZE = 16


class _Layer:
    def __init__(self, units: Mapping[str, Any]) -> None:
        self.units = {name: layers.Convolution(**without_zero_point(unit)) for name, unit in units.items()}

    def convolve(
        self,
        name: str,
        maps: Maps,
        width: int,
        size: int,
        stride: int = 1,
        relu: bool = True,
        add: Any = None,
    ) -> Maps:
        return self.units[name](maps, stride, relu, add)

    def average_pool(self, maps: Maps) -> Maps:
        return layers.average_pool(maps)

    def max_pool(self, maps: Maps) -> Maps:
        return layers.max_pool(maps, 3)


class _Part:
    """Some layers of the network, from their folded variables."""

    def __init__(self, layout: Layout, variables: Variables, numbers: range) -> None:
        self.layout, self.numbers, self.program = layout, numbers, functools.cache(self._program)
        made = map_in_threads(lambda number: _Layer(variables["params"][layer_name(number)]), numbers)
        self.layers = dict(zip(numbers, made, strict=True))

    def __call__(self, taps: tuple[Tap, ...], maps: np.ndarray, pooled: bool) -> Arrays:
        """The last "maps", their "summary" and the taps, all with their padded channels."""
        if not self.numbers.start:
            maps = self.layout.backbone.standardise(maps.astype(np.float32))
        # Large maps go one by one, to stay in the cache. The later layers' large kernels want a batch.
        cut = max(0, self.layout.backbone.stage_end(2) + 2 - self.numbers.start)
        early, late, parts = self.numbers[:cut], self.numbers[cut:], {"maps": maps}
        if early:
            parts = _joined(list(map(self.program(early, taps, maps[:1].shape, pooled), maps)))
        return parts | self.program(late, taps, parts["maps"].shape, pooled)(parts["maps"])

    def _program(
        self, numbers: range, taps: tuple[Tap, ...], shape: tuple[int, ...], pooled: bool
    ) -> Program:
        def network(maps: Maps) -> dict[str, Maps]:
            backbone, outputs = self.layout.backbone, {}
            for number in numbers:
                maps = apply_layer(self.layers[number], backbone, number, maps)
                for tap in taps:
                    if backbone.stage_end(tap.stage) == number:
                        outputs[tap.name] = layers.cell_means(maps, tap.grid) if pooled else maps
            return outputs | {"maps": maps, "summary": layers.cell_means(maps, 1)}

        return Program(network, shape)


def _joined(parts: list[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _in_batches(function: Callable[[np.ndarray], Arrays], inputs: np.ndarray) -> Arrays:
    count = max(-(-len(inputs) // _BATCH_SIZE), min(len(inputs), 2))
    return _joined(list(map_in_threads(function, np.array_split(inputs, count))))


def encoder(layout: Layout, frozen: Variables) -> Callable[[Layout, np.ndarray], Arrays]:
    part = _Part(layout, frozen if has_integer_kernels() else in_floats(frozen), range(layout.frozen_layers))
    backbone, last = layout.backbone, layout.frozen_layers - 1
    channels = backbone.channels(backbone.blocks[last - 1][0] + 1) if last else backbone.width

    def encode(view: Layout, images: np.ndarray) -> Arrays:
        parts = part(view.taps, images, pooled=True)
        maps, summary = (parts[name][..., :channels] for name in ("maps", "summary"))
        parts = {"maps": maps, **_taps(layout, view.frozen_taps, parts, True), "summary": summary[:, 0, 0]}
        return {name: as_float16(array) for name, array in parts.items()}

    return lambda view, images: _in_batches(functools.partial(encode, view), images)


def reader(layout: Layout, top: Variables) -> Callable[[Layout, np.ndarray, bool], Arrays]:
    numbers = range(layout.frozen_layers, layout.backbone.layer_count)
    body = {collection: tree["body"] for collection, tree in top.items()}
    part = _Part(layout, in_form(layout.backbone, body, Form(), numbers), numbers)

    def read(view: Layout, pooled: bool, maps: np.ndarray) -> Arrays:
        maps = layers.widened(as_float32(maps)) if layout.frozen_layers else maps
        return _taps(layout, view.trained_taps, part(view.taps, maps, pooled), pooled)

    return lambda view, maps, pooled: _in_batches(functools.partial(read, view, pooled), maps)


def _taps(layout: Layout, taps: Sequence[Tap], parts: Arrays, pooled: bool) -> Arrays:
    own = {tap.name: parts[tap.name][..., : layout.backbone.channels(tap.stage)] for tap in taps}
    if not pooled:
        return own
    return {name: layout.transform_features(array.reshape(len(array), -1)) for name, array in own.items()}
