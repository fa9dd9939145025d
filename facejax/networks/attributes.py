"""A backbone with linear heads on several stages, cut into a frozen part and a trained part."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from facejax.kernels.cells import cell_weights
from facejax.networks.backbones import Backbone
from facejax.networks.halves import LARGEST_FLOAT16
from facejax.networks.jitter import jittered
from facejax.networks.layout import Form, Layout, Tap, Variables
from facejax.networks.resnet import ResNet
from facejax.networks.transformer import Transformer, readable
from facejax.runtime import devices

_ACTIVATION_MEMORY_FRACTION = 0.4  # of an accelerator
_CPU_ACTIVATION_BYTES = 2**30
# Float32 values that the backward pass stores for each value of a block's output.
_RESNET_ACTIVATION_RATIO, _TRANSFORMER_ACTIVATION_RATIO = 7, 24


def averaged(maps: jax.Array, rows: int, columns: int) -> jax.Array:
    """Over a grid of cells."""
    count, height, width, channels = maps.shape
    if height % rows == 0 and width % columns == 0:
        return maps.reshape(count, rows, height // rows, columns, width // columns, channels).mean(
            axis=(2, 4)
        )
    weights = cell_weights(height, rows), cell_weights(width, columns)
    return jnp.einsum("ih,jw,nhwc->nijc", *weights, maps, precision="highest")


def pool(maps: jax.Array, grid: int) -> jax.Array:
    return averaged(maps, grid, grid).reshape(len(maps), -1)


def network(backbone: Backbone, form: Form, start: int, stop: int) -> nn.Module:
    return (Transformer if backbone.transformer else ResNet)(backbone, form, start, stop, name="body")


def _readable(backbone: Backbone, maps: jax.Array, grid: int) -> jax.Array:
    return readable(maps, grid) if backbone.transformer else maps.astype(jnp.float32)


def _tapped(layout: Layout, outputs: dict[int, jax.Array], taps: tuple[Tap, ...]) -> dict[str, jax.Array]:
    backbone = layout.backbone
    return {tap.name: _readable(backbone, outputs[backbone.stage_end(tap.stage)], tap.grid) for tap in taps}


def _pooled(layout: Layout, outputs: dict[int, jax.Array], taps: tuple[Tap, ...]) -> dict[str, jax.Array]:
    maps = _tapped(layout, outputs, taps)
    return {tap.name: layout.transform_features(pool(maps[tap.name], tap.grid)) for tap in taps}


@functools.partial(jax.jit, static_argnums=0)
def encode(layout: Layout, variables: Variables, images: jax.Array) -> dict[str, jax.Array]:
    """The frozen part: its taps, its last "maps" and their "summary", in the float16 that caches hold.

    Of an int8 network, it takes the variables that `forms.in_floats` gives.
    """
    backbone, form = layout.backbone, Form("bfloat16" if layout.frozen_precision == "bfloat16" else "float32")
    outputs: Any = network(backbone, form, 0, layout.frozen_layers).apply(variables, images)
    encoded = {"maps": outputs[layout.frozen_layers - 1], **_pooled(layout, outputs, layout.frozen_taps)}
    encoded["summary"] = pool(_readable(backbone, encoded["maps"], 1), 1)
    return {
        name: jnp.clip(array, -LARGEST_FLOAT16, LARGEST_FLOAT16).astype(jnp.float16)
        for name, array in encoded.items()
    }


def _body(layout: Layout) -> nn.Module:
    form = Form(layout.trained_precision, folded=False)
    return network(layout.backbone, form, layout.frozen_layers, layout.backbone.layer_count)


def estimate_activation_bytes(layout: Layout, input_shape: tuple[int, ...]) -> int:
    """What the trained layers store for the backward pass of one batch, without rematerialization."""
    backbone, start, position_count = layout.backbone, layout.frozen_layers, math.prod(input_shape[:3])
    stages = [1, *(stage + 1 for stage, _ in backbone.blocks)]  # of each layer
    strides = [backbone.patch or 2 ** (stage + 1) for stage in stages]
    pixel_count = position_count * (strides[start - 1] ** 2 if start else 1)
    value_count = sum(
        pixel_count // stride**2 * backbone.channels(stage)
        for stage, stride in zip(stages[start:], strides[start:], strict=True)
    )
    return (
        4
        * value_count
        * (_TRANSFORMER_ACTIVATION_RATIO if backbone.transformer else _RESNET_ACTIVATION_RATIO)
    )


def _exceeds_memory(layout: Layout, views: Mapping[str, jax.Array]) -> bool:
    budget = _ACTIVATION_MEMORY_FRACTION * devices.get_accelerator_memory() * jax.device_count()
    shapes = [views[name].shape for name, view in layout.views.items() if view.trained_taps]
    return sum(estimate_activation_bytes(layout, shape) for shape in shapes) > (
        budget or _CPU_ACTIVATION_BYTES
    )


class Top(nn.Module):
    """The trained part. Its heads lie side by side, in the columns that `schema.columns` gives them."""

    layout: Layout
    jitter: float = 0.0  # of images, where nothing is frozen and a key for "augmentation" is given

    @nn.compact
    def __call__(
        self, views: Mapping[str, jax.Array], offsets: jax.Array, train: bool = False
    ) -> tuple[jax.Array, dict[str, jax.Array]]:
        """Logits, to which the heads of frozen taps have added `offsets`, and the features behind them."""
        layout, body = self.layout, _body(self.layout)
        features: dict[str, jax.Array] = {}
        is_training = self.has_rng("augmentation")  # `train` only selects the batch statistics
        rematerialize = is_training and _exceeds_memory(layout, views)
        for name, view in layout.views.items():
            maps = views[name].astype(jnp.float32)
            if self.jitter and not layout.frozen_layers and is_training:
                maps = jittered(self.make_rng("augmentation"), maps, self.jitter)
            if view.trained_taps:
                features |= _pooled(layout, body(maps, train, rematerialize), view.trained_taps)
        logits = offsets + self.param("bias", nn.initializers.zeros, (layout.label_count,))
        for name, values in features.items():
            kernel = self.param(name, nn.initializers.zeros, (values.shape[1], layout.label_count))
            logits += jnp.dot(values, kernel, precision="highest")
        return logits, features


@functools.partial(jax.jit, static_argnums=(0, 2))
def read_top(layout: Layout, variables: Variables, pooled: bool, maps: jax.Array) -> dict[str, jax.Array]:
    """What the heads of the trained taps read, or the maps that each of them averages."""
    body = {collection: tree["body"] for collection, tree in variables.items()}
    outputs: Any = _body(layout).apply(body, maps.astype(jnp.float32))
    return (_pooled if pooled else _tapped)(layout, outputs, layout.trained_taps)
