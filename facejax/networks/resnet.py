"""The ResNet of `wiring` as a Flax module: for training, for accelerators and for export."""

import flax.linen as nn
import jax

from facejax.networks.backbones import Backbone
from facejax.networks.convolution import ConvolutionNorm
from facejax.networks.layout import Form, layer_name
from facejax.networks.wiring import apply_layer


class Layer(nn.Module):
    backbone: Backbone
    form: Form
    number: int
    train: bool

    @nn.compact
    def __call__(self, maps: jax.Array) -> jax.Array:
        maps = maps if self.number else self.backbone.standardise(maps)
        return apply_layer(self, self.backbone, self.number, maps)

    @nn.nowrap
    def convolve(
        self,
        name: str,
        maps: jax.Array,
        width: int,
        size: int,
        stride: int = 1,
        relu: bool = True,
        add: jax.Array | None = None,
    ) -> jax.Array:
        maps = ConvolutionNorm(width, size, self.form, stride, name=name)(maps, self.train)
        maps = maps if add is None else maps + add
        return nn.relu(maps) if relu else maps

    @nn.nowrap
    def average_pool(self, maps: jax.Array) -> jax.Array:
        """As slices, which fuse with their neighbours where `reduce_window` does not."""
        height, width = maps.shape[1] // 2 * 2, maps.shape[2] // 2 * 2
        corners = [maps[:, row:height:2, column:width:2] for row in (0, 1) for column in (0, 1)]
        return (corners[0] + corners[1] + corners[2] + corners[3]) / 4

    @nn.nowrap
    def max_pool(self, maps: jax.Array) -> jax.Array:
        return nn.max_pool(maps, (3, 3), (2, 2), [(1, 1), (1, 1)])


class ResNet(nn.Module):
    """The layers from `start` up to `stop`, so that frozen and trained parts can each take their own form."""

    backbone: Backbone
    form: Form
    start: int
    stop: int

    @nn.compact
    def __call__(
        self, maps: jax.Array, train: bool = False, rematerialize: bool = False
    ) -> dict[int, jax.Array]:
        """Each layer's output by its number. Layer 0 takes RGB from 0 to 255.

        With `rematerialize`, the backward pass recomputes each block's activations from its input.
        """
        outputs = {}
        for layer in range(self.start, self.stop):
            kind = nn.remat(Layer) if rematerialize and layer else Layer
            maps = outputs[layer] = kind(self.backbone, self.form, layer, train, name=layer_name(layer))(maps)
        return outputs
