"""The detector's networks as Flax modules, to train them or to put them in a JAX function."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from facejax.detector import orientation, pointer, yunet
from facejax.detector.layers import Depthwise, halve


class YuNet(nn.Module):
    """Takes and gives what `backend.run_yunet` does."""

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        levels = yunet.wiring(self, images.astype(jnp.float32))
        return jnp.concatenate([level.reshape(len(images), -1, 16) for level in levels], axis=1)

    @nn.nowrap
    def first(self, images: jax.Array) -> jax.Array:
        return nn.relu(nn.Conv(16, (3, 3), 2, padding=1, name="stem")(images))

    @nn.nowrap
    def unit(self, number: int, maps: jax.Array, width: int, relu: bool = True) -> jax.Array:
        maps = Depthwise()(nn.Dense(width)(maps))
        return nn.relu(maps) if relu else maps

    @nn.nowrap
    def halved(self, maps: jax.Array) -> jax.Array:
        return halve(maps)

    @nn.nowrap
    def add_doubled(self, fine: jax.Array, coarse: jax.Array) -> jax.Array:
        return fine + coarse.repeat(2, axis=1).repeat(2, axis=2)


class Pointer(nn.Module):
    """Takes and gives what `pointer.run` does."""

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        maps = pointer.patches(images.astype(jnp.float32))
        for width, stride in pointer.CONVOLUTIONS:
            maps = nn.relu(nn.Conv(width, (3, 3), stride)(maps))
        hidden = nn.relu(nn.Dense(128)(maps.reshape(len(images), -1)))
        return pointer.points(nn.Dense(10, kernel_init=nn.initializers.zeros)(hidden))


class OrientationClassifier(nn.Module):
    """The Flax form of `orientation.compute_logits`."""

    @nn.compact
    def __call__(self, crops: jax.Array) -> jax.Array:
        maps = orientation.standardize_crops(crops.astype(jnp.float32))
        for width, stride in orientation.CONVOLUTIONS:
            maps = nn.relu(nn.Conv(width, (3, 3), stride)(maps))
        hidden = nn.relu(nn.Dense(orientation.HIDDEN_WIDTH)(maps.reshape(len(crops), -1)))
        return nn.Dense(orientation.CLASS_COUNT)(hidden)
