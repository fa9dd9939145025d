"""Converts the face mesh and iris networks in the mediapipe 0.10.21 wheel. Needs the `tflite` package."""

import argparse
import collections
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import tflite
from safetensors.numpy import save_file

from facejax.detector.mesh import Eye, Mesh
from facejax.detector.shipped import weights_file

# Each network's file, and the outputs that are kept. The mesh's second is its own guess at "is it a face".
_NETWORKS = {Mesh: ("face_landmark", [0]), Eye: ("iris_landmark", [0, 1])}


class _Graph:
    def __init__(self, content: bytes) -> None:
        self.model = tflite.Model.GetRootAsModel(content)
        self.graph = self.model.Subgraphs(0)
        operators = map(self.graph.Operators, range(self.graph.OperatorsLength()))
        self.makers = {operator.Outputs(0): operator for operator in operators}

    def kind(self, tensor: int) -> str:
        code = self.model.OperatorCodes(self.makers[tensor].OpcodeIndex()).BuiltinCode()
        return str(tflite.opcode2name(code))

    def chain(self, tensor: int) -> list[int]:
        """The tensors that lead to this one, first to last, through each residual branch."""
        if tensor not in self.makers:
            return []
        inputs = self.makers[tensor].InputsAsNumpy().tolist()
        if self.kind(tensor) == "ADD":
            inputs = [source for source in inputs if self.kind(source) == "CONV_2D"]
        return [*self.chain(inputs[0]), tensor]

    def constant(self, index: int) -> Any:
        if index in self.makers:  # stored as float16, and widened on loading
            return self.constant(self.makers[index].Inputs(0))
        tensor = self.graph.Tensors(index)
        kind = np.float16 if tensor.Type() == tflite.TensorType.FLOAT16 else np.float32
        return self.model.Buffers(tensor.Buffer()).DataAsNumpy().view(kind).reshape(tensor.ShapeAsNumpy())


def convert(content: bytes, outputs: list[int]) -> dict[str, np.ndarray]:
    """Named as Flax names layers: by kind, in the order of use."""
    graph, weights = _Graph(content), {}
    counts: collections.Counter[str] = collections.Counter()
    for tensor in dict.fromkeys(
        step for output in outputs for step in graph.chain(graph.graph.Outputs(output))
    ):
        kind = graph.kind(tensor)
        if kind not in ("CONV_2D", "DEPTHWISE_CONV_2D", "PRELU"):
            continue
        first, *rest = map(graph.constant, graph.makers[tensor].InputsAsNumpy()[1:].tolist())
        if kind == "PRELU":
            layer, arrays = "Slopes", {"slopes": first.ravel()}
        elif kind == "CONV_2D":
            layer, arrays = "Dense", {"kernel": first.reshape(len(first), -1).T, "bias": rest[0]}
        else:
            layer, arrays = "Depthwise", {"kernel": first[0], "bias": rest[0]}
        for name, array in arrays.items():
            weights[f"{layer}_{counts[layer]}/{name}"] = np.ascontiguousarray(array, np.float16)
        counts[layer] += 1
    return weights


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    with zipfile.ZipFile(parser.parse_args().wheel) as wheel:
        for network, (stem, kept) in _NETWORKS.items():
            save_file(
                convert(wheel.read(f"mediapipe/modules/{stem}/{stem}.tflite"), kept),
                weights_file(network.__name__.lower()),
            )
