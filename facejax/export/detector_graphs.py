"""The face detector's networks as ONNX graphs, which take float32 [photos, channels, height, width].

`translation.to_onnx` traces one input size, whereas YuNet scans images of any size.
"""

from collections.abc import Sequence

import numpy as np
import onnx

from facejax.detector import backend, orientation, pointer, yunet
from facejax.detector.shipped import weights
from facejax.export.graph import Graph, TensorSpec

_INPUT = "inputs"
_CONVNETS = {"pointer": pointer.CONVOLUTIONS, "orientation": orientation.CONVOLUTIONS}
NETWORK_NAMES = ("yunet", *_CONVNETS)


def build_graph(name: str) -> onnx.ModelProto:
    """The network `name`, one of `NETWORK_NAMES`, as `standalone.backend` runs it."""
    return _build_yunet() if name == "yunet" else _build_convnet(name, _CONVNETS[name])


def _add_convolution(
    graph: Graph,
    maps: str,
    kernel: np.ndarray,
    bias: np.ndarray,
    stride: int = 1,
    margins: tuple[int, int] = (0, 0),
    relu: bool = False,
    group_count: int = 1,
) -> str:
    """`kernel` is [size, size, inputs, outputs]. `margins` are the padding before and after each axis."""
    attributes = {"strides": [stride] * 2, "pads": np.repeat(margins, 2).tolist(), "group": group_count}
    maps = graph.add(
        "Conv", maps, kernel.transpose(3, 2, 0, 1), bias, kernel_shape=kernel.shape[:2], **attributes
    )
    return graph.add("Relu", maps) if relu else maps


class _OnnxLayers:
    """Implements `yunet.Layers`."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._parameters = graph, weights("yunet")

    def first(self, images: str) -> str:
        stem = self._parameters["stem"]
        return _add_convolution(self._graph, images, **stem, stride=2, margins=(1, 1), relu=True)

    def unit(self, number: int, maps: str, width: int, relu: bool = True) -> str:
        dense, depthwise = self._parameters[f"Dense_{number}"], self._parameters[f"Depthwise_{number}"]
        maps = _add_convolution(self._graph, maps, dense["kernel"][None, None], dense["bias"])
        kernel, bias = depthwise["kernel"][:, :, None], depthwise["bias"]
        return _add_convolution(self._graph, maps, kernel, bias, margins=(1, 1), relu=relu, group_count=width)

    def halved(self, maps: str) -> str:
        return self._graph.add("MaxPool", maps, kernel_shape=[2, 2], strides=[2, 2])

    def add_doubled(self, fine: str, coarse: str) -> str:
        scales = np.array([1, 1, 2, 2], np.float32)
        attributes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        doubled = self._graph.add("Resize", coarse, "", scales, mode="nearest", **attributes)
        return self._graph.add("Add", fine, doubled)


def _build_yunet() -> onnx.ModelProto:
    graph = Graph(_INPUT)
    levels = [graph.add("Reshape", level, [0, 0, -1]) for level in yunet.wiring(_OnnxLayers(graph), _INPUT)]
    outputs = graph.add("Transpose", graph.add("Concat", *levels, axis=2), perm=[0, 2, 1])
    input_spec, output_spec = (
        TensorSpec(("photos", 3, "height", "width")),
        TensorSpec(("photos", "cells", 16)),
    )
    return graph.model(input_spec, {"outputs": (outputs, output_spec)})


def _build_convnet(name: str, convolutions: Sequence[tuple[int, int]]) -> onnx.ModelProto:
    graph, maps, layers = Graph(_INPUT), _INPUT, backend.load_convnet(name, convolutions)
    for layer in layers:
        maps = _add_convolution(graph, maps, **layer._asdict())
    input_spec = TensorSpec(("photos", layers[0].kernel.shape[2], "height", "width"))
    return graph.model(input_spec, {"outputs": (maps, TensorSpec(("photos", len(layers[-1].bias), 1, 1)))})
