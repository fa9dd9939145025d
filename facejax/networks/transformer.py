"""A vision transformer, as CLIP and DINOv2 have it. Layer 0 embeds the patches, and the blocks follow.

Between layers, tokens keep the shape of maps, with one more row that repeats the class token.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from facejax.networks.backbones import Backbone
from facejax.networks.convolution import get_matmul_precision
from facejax.networks.layout import Form, layer_name

_HEAD_WIDTH = 64


class Linear(nn.Module):
    features: int
    form: Form

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (inputs.shape[-1], self.features))
        rows = inputs.reshape(-1, inputs.shape[-1]).astype(self.form.precision)
        products = jnp.dot(
            rows,
            kernel.astype(rows.dtype),
            precision=get_matmul_precision(rows.dtype),
            preferred_element_type=jnp.float32,
        )
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        return (products + bias).reshape(*inputs.shape[:-1], -1)


def _norm(backbone: Backbone, name: str) -> nn.Module:
    return nn.LayerNorm(1e-5 if backbone.transformer == "clip" else 1e-6, name=name)


class Patches(nn.Module):
    backbone: Backbone
    form: Form

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        backbone, patch, width = self.backbone, self.backbone.patch, self.backbone.width
        count, rows, columns = len(images), images.shape[1] // patch, images.shape[2] // patch
        top, left = images.shape[1] % patch // 2, images.shape[2] % patch // 2
        pixels = backbone.standardise(images[:, top : top + rows * patch, left : left + columns * patch])
        patches = pixels.reshape(count, rows, patch, columns, patch, 3).swapaxes(2, 3)
        tokens = Linear(width, self.form, name="embedding")(patches.reshape(count, rows, columns, -1))
        places = self.param("places", nn.initializers.normal(), (backbone.places, backbone.places, width))
        tokens += jax.image.resize(places, (rows, columns, width), "cubic")
        first = self.param("class_token", nn.initializers.normal(), (width,))
        tokens = jnp.concatenate([tokens.reshape(count, -1, width), jnp.tile(first, (count, 1, 1))], axis=1)
        return _norm(backbone, "norm")(tokens) if backbone.transformer == "clip" else tokens


class Block(nn.Module):
    backbone: Backbone
    form: Form

    @nn.compact
    def __call__(self, tokens: jax.Array) -> jax.Array:
        count, length, width = tokens.shape
        mixed = Linear(3 * width, self.form, name="mix")(_norm(self.backbone, "norm1")(tokens))
        queries, keys, values = mixed.reshape(count, length, 3, -1, _HEAD_WIDTH).transpose(2, 0, 3, 1, 4)
        with jax.default_matmul_precision(get_matmul_precision(self.form.precision)):
            attended = nn.softmax(queries @ keys.swapaxes(2, 3) * _HEAD_WIDTH**-0.5) @ values
        tokens += Linear(width, self.form, name="project")(attended.swapaxes(1, 2).reshape(tokens.shape))
        hidden = Linear(4 * width, self.form, name="expand")(_norm(self.backbone, "norm2")(tokens))
        if self.backbone.transformer == "clip":
            hidden *= nn.sigmoid(1.702 * hidden)
        else:
            hidden *= (1 + jax.lax.erf(hidden * 0.5**0.5)) / 2
        return tokens + Linear(width, self.form, name="contract")(hidden)


class Transformer(nn.Module):
    """Takes and gives what `ResNet` does."""

    backbone: Backbone
    form: Form
    start: int
    stop: int

    @nn.compact
    def __call__(
        self, maps: jax.Array, train: bool = False, rematerialize: bool = False
    ) -> dict[int, jax.Array]:
        count, rows, columns, _ = maps.shape
        if self.start:
            tokens = maps.reshape(count, rows * columns, -1)[:, : (rows - 1) * columns + 1]
        else:
            rows, columns = rows // self.backbone.patch + 1, columns // self.backbone.patch
            tokens = maps
        outputs, block = {}, nn.remat(Block) if rematerialize else Block
        for layer in range(self.start, self.stop):
            tokens = (block if layer else Patches)(self.backbone, self.form, name=layer_name(layer))(tokens)
            padded = jnp.concatenate([tokens, jnp.tile(tokens[:, -1:], (1, columns - 1, 1))], axis=1)
            outputs[layer] = padded.reshape(count, rows, columns, -1)
        return outputs


def readable(maps: jax.Array, grid: int) -> jax.Array:
    """What a head reads of a layer: the class token for a grid of 1, or else the patches, normalised."""
    return nn.standardize(maps[:, -1:, :1] if grid == 1 else maps[:, :-1])
