"""Converts `onnx/yunet_n_640_640.onnx` of ShiqiYu/libfacedetection.train. Needs the `onnx` package."""

import argparse
from pathlib import Path

import numpy as np
import onnx
from safetensors.numpy import save_file

from facejax.detector.shipped import weights_file
from facejax.detector.yunet import STRIDES

_HEADS = 4  # class, box, object and points, each listed for all the levels in turn


def convert(path: Path) -> dict[str, np.ndarray]:
    graph = onnx.load(path).graph
    arrays = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    (stem, stem_bias), *layers = [
        (arrays[node.input[1]].transpose(2, 3, 1, 0), arrays[node.input[2]])
        for node in graph.node
        if node.op_type == "Conv"
    ]
    units = [
        (mixing[0, 0], mixing_bias, spatial[:, :, 0], spatial_bias)
        for (mixing, mixing_bias), (spatial, spatial_bias) in zip(layers[::2], layers[1::2], strict=True)
    ]
    levels = len(STRIDES)
    body, heads = units[: -_HEADS * levels], units[-_HEADS * levels :]
    joined = [
        tuple(np.concatenate(parts, axis=-1) for parts in zip(*heads[level::levels], strict=True))
        for level in range(levels)
    ]
    weights = {"stem/kernel": stem[:, :, ::-1], "stem/bias": stem_bias}  # the original takes BGR
    for index, unit in enumerate([*body, *joined]):
        names = [f"{layer}_{index}/{part}" for layer in ("Dense", "Depthwise") for part in ("kernel", "bias")]
        weights |= zip(names, unit, strict=True)
    return {name: np.ascontiguousarray(array) for name, array in weights.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("onnx_file", type=Path)
    save_file(convert(parser.parse_args().onnx_file), weights_file("yunet"))
