"""MediaPipe's face mesh (Kartynnik et al., 2019) and iris network (Ablavatski et al., 2020)."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from facejax.detector.landmarks import EYE_POINTS, IRIS_POINTS, MESH_POINTS
from facejax.detector.layers import Depthwise, halve, shifts


class Slopes(nn.Module):
    """A leaky ReLU with a slope for each channel."""

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        return jnp.where(
            inputs > 0, inputs, inputs * self.param("slopes", nn.initializers.zeros, inputs.shape[-1:])
        )


def _stem(images: jax.Array, features: int) -> jax.Array:
    return Slopes()(nn.Dense(features)(jnp.concatenate(shifts(images, 2), axis=-1) / 255))


def _residual(inputs: jax.Array, change: jax.Array) -> jax.Array:
    inputs = halve(inputs) if inputs.shape[1] > change.shape[1] else inputs
    return Slopes()(change + jnp.pad(inputs, [(0, 0)] * 3 + [(0, change.shape[-1] - inputs.shape[-1])]))


def _points(features: jax.Array, count: int) -> jax.Array:
    """Without the depth, which is the third value of each."""
    return nn.Dense(3 * count)(features.reshape(len(features), -1)).reshape(-1, count, 3)[..., :2]


def _mesh_blocks(inputs: jax.Array, features: int, *strides: int) -> jax.Array:
    for stride in strides:
        inputs = _residual(inputs, nn.Dense(features)(Depthwise(stride)(inputs)))
    return inputs


def _eye_blocks(inputs: jax.Array, features: int, *strides: int) -> jax.Array:
    for stride in strides:
        patches = [
            inputs[:, row::stride, column::stride] for row in range(stride) for column in range(stride)
        ]
        narrow = Slopes()(nn.Dense(features // 2)(jnp.concatenate(patches, axis=-1)))
        inputs = _residual(inputs, nn.Dense(features)(Depthwise()(narrow)))
    return inputs


class Mesh(nn.Module):
    """Upright faces, RGB uint8 of MESH_SIZE, to [faces, 468, 2] in pixels."""

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        features = _mesh_blocks(_stem(images, 16), 16, 1, 1)
        for width in (32, 64, 128, 128, 128):
            features = _mesh_blocks(features, width, 2, 1, 1)
        return _points(_mesh_blocks(Slopes()(nn.Dense(32)(features)), 32, 1), MESH_POINTS)


class Eye(nn.Module):
    """Eyes on the viewer's left, of EYE_SIZE, to [eyes, 76, 2]: lids and brow, then pupil and iris."""

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        features = _eye_blocks(_eye_blocks(_stem(images, 64), 64, 1, 1, 1, 1), 128, 2, 1, 1, 1, 1, 2)
        heads = [
            _points(_eye_blocks(features, 128, 1, 1, 2, 1, 1, 2, 1, 1), count)
            for count in (EYE_POINTS, IRIS_POINTS)
        ]
        return jnp.concatenate(heads, axis=1)
