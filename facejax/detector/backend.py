"""Runs the detector's networks with Numba. An export has `export/standalone/backend.py` instead."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facejax.detector import yunet
from facejax.detector.shipped import weights
from facejax.kernels import layers
from facejax.kernels.program import Maps, Program

Convolutions = tuple[tuple[int, int], ...]  # the width and stride of each 3x3 convolution


def run_yunet(images: np.ndarray) -> np.ndarray:
    """RGB uint8 [images, height, width, 3] to [images, cells, 16], for `yunet.scores` and `yunet.places`."""
    levels = _compile_yunet(images.shape)(images).values()
    return np.concatenate([level.reshape(len(images), -1, 16) for level in levels], axis=1)


def run_convnet(name: str, convolutions: Convolutions, inputs: np.ndarray) -> np.ndarray:
    """Float32 [inputs, size, size, channels] to [inputs, outputs], which may be padded with zeros."""
    return _compile_convnet(name, convolutions, inputs.shape)(inputs)["outputs"][:, 0, 0]


class ConvnetLayer(NamedTuple):
    kernel: np.ndarray  # [size, size, inputs, outputs]
    bias: np.ndarray
    stride: int = 1
    margins: layers.Margins = (0, 0)
    relu: bool = True


def load_convnet(name: str, convolutions: Sequence[tuple[int, int]]) -> list[ConvnetLayer]:
    """The `convolutions` of the weights `name`, and then its two dense layers, the first on 4x4 maps."""
    parameters = weights(name)
    convnet = [
        ConvnetLayer(**parameters[f"Conv_{index}"], stride=stride, margins=(2 - stride, 1))
        for index, (_, stride) in enumerate(convolutions)
    ]
    # A dense layer is a convolution as large as its input.
    for layer, size, relu in ((parameters["Dense_0"], 4, True), (parameters["Dense_1"], 1, False)):
        kernel = layer["kernel"].reshape(size, size, -1, len(layer["bias"]))
        convnet.append(ConvnetLayer(kernel, layer["bias"], relu=relu))
    return convnet


@functools.cache
def _pack_convnet(name: str, convolutions: Convolutions) -> list[tuple[layers.Convolution, ConvnetLayer]]:
    return [
        (layers.Convolution(layer.kernel, layer.bias), layer) for layer in load_convnet(name, convolutions)
    ]


@functools.cache
def _compile_convnet(name: str, convolutions: Convolutions, shape: tuple[int, ...]) -> Program:
    def apply_layers(maps: Maps) -> dict[str, Maps]:
        for convolution, layer in _pack_convnet(name, convolutions):
            maps = convolution(maps, layer.stride, layer.relu, margins=layer.margins)
        return {"outputs": maps}

    return Program(apply_layers, shape)


@functools.cache
class _NumbaLayers:
    """Implements `yunet.Layers`."""

    add_doubled = staticmethod(layers.add_doubled)

    def __init__(self) -> None:
        tree, self.units = weights("yunet"), []
        self.stem = layers.Convolution(**tree["stem"])
        for number in range(len(tree) // 2):
            mixing, spatial = tree[f"Dense_{number}"], tree[f"Depthwise_{number}"]
            convolution = layers.Convolution(mixing["kernel"][None, None], mixing["bias"])
            self.units.append(
                (convolution, layers.widened(spatial["kernel"]), layers.widened(spatial["bias"]))
            )

    def first(self, images: Maps) -> Maps:
        return self.stem(images, stride=2, relu=True)

    def unit(self, number: int, maps: Maps, width: int, relu: bool = True) -> Maps:
        mixing, kernel, bias = self.units[number]
        return layers.depthwise(mixing(maps), kernel, bias, relu)

    def halved(self, maps: Maps) -> Maps:
        return layers.max_pool(maps, 2)


@functools.lru_cache(512)
def _compile_yunet(shape: tuple[int, ...]) -> Program:
    def apply_layers(images: Maps) -> dict[str, Maps]:
        return dict(zip(map(str, yunet.STRIDES), yunet.wiring(_NumbaLayers(), images), strict=True))

    return Program(apply_layers, shape)
