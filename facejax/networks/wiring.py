"""ResNet, defined once, for Flax and for the CPU's kernels. Layer 0 is the stem, and the blocks follow."""

from typing import Any, Protocol

from facejax.networks.backbones import Backbone


class Layers(Protocol):
    def convolve(
        self, name: str, maps: Any, width: int, size: int, stride: int = 1, relu: bool = True, add: Any = None
    ) -> Any:
        """A convolution and its batch norm; then `add`, then the ReLU."""

    def average_pool(self, maps: Any) -> Any:
        """2x2, at a stride of 2."""

    def max_pool(self, maps: Any) -> Any:
        """3x3, at a stride of 2."""


def apply_layer(layers: Layers, backbone: Backbone, layer: int, maps: Any) -> Any:
    """Layer 0 takes standardised RGB."""
    if layer:
        return _block(layers, backbone, *backbone.blocks[layer - 1], maps)
    width = backbone.width
    if not backbone.smooth:
        return layers.max_pool(layers.convolve("conv1", maps, width, 7, stride=2))
    maps = layers.convolve("conv1", maps, width // 2, 3, stride=2)
    maps = layers.convolve("conv2", maps, width // 2, 3)
    return layers.average_pool(layers.convolve("conv3", maps, width, 3))


def _block(layers: Layers, backbone: Backbone, stage: int, position: int, maps: Any) -> Any:
    width, features, halves = backbone.width * 2**stage, backbone.channels(stage + 1), stage and not position
    stride = 2 if halves and not backbone.smooth else 1
    if backbone.basic:
        branch, last, size = layers.convolve("conv1", maps, width, 3, stride), "conv2", 3
    else:
        branch, last, size = layers.convolve("conv1", maps, width, 1), "conv3", 1
        branch = layers.convolve("conv2", branch, width, 3, stride)
    if halves and backbone.smooth:
        branch, maps = layers.average_pool(branch), layers.average_pool(maps)
    if backbone.has_shortcut(stage, position):
        maps = layers.convolve("shortcut", maps, features, 1, stride, relu=False)
    return layers.convolve(last, branch, features, size, add=maps)
