"""A timm export as PyTorch writes it to ONNX, so that ONNX Runtime gets the graph that it is tuned for.

Writes float32.onnx and int8.onnx into the export's folder. `images.npy` there calibrates the second.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import safetensors.torch
import timm
import torch
from labelled_photos import standardised
from onnxruntime import quantization


class Headed(torch.nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.network = timm.create_model(f"local-dir:{folder}", pretrained=True)
        self.heads = safetensors.torch.load_file(folder / "heads.safetensors")

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        logits, stages, pixels = self.heads["bias"], {}, images.float()
        for key in (key for key in self.heads if key.startswith("stage/")):
            stage, grid, *view = map(int, key.split("/")[1:])
            if (view := tuple(view)) not in stages:
                stages[view] = self.network.forward_intermediates(
                    standardised(self.network, crop_view(pixels, *view)), 4, intermediates_only=True
                )
            maps = stages[view][stage - 1]
            size = int(maps.shape[-1])
            if size % grid:
                cells = resize_by_area(maps, grid, grid)
            else:
                cells = torch.nn.functional.avg_pool2d(maps, size // grid)
            if "root_epsilon" in self.heads:
                cells = (cells + self.heads["root_epsilon"]).sqrt()
            logits = logits + cells.flatten(1) @ self.heads[key].flatten(1).T
        return logits


def crop_view(pixels: torch.Tensor, rows: int, columns: int, top: int = 0, left: int = 0) -> torch.Tensor:
    crop = pixels[:, top : SHAPE[0] - top, left : SHAPE[1] - left] if top or left else pixels
    if (rows, columns) == (SHAPE[0] - 2 * top, SHAPE[1] - 2 * left):
        return crop
    return resize_by_area(crop.permute(0, 3, 1, 2), rows, columns).round().permute(0, 2, 3, 1)


def resize_by_area(maps: torch.Tensor, rows: int, columns: int) -> torch.Tensor:
    """Resizes the last two axes, as two matrix products."""
    down, across = (
        torch.tensor(np.eye(old, dtype=np.float32).repeat(new, axis=0).reshape(new, old, old).mean(axis=1))
        for old, new in zip(map(int, maps.shape[2:]), (rows, columns), strict=True)
    )
    return down @ maps @ across.T


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, images: np.ndarray) -> None:
        self.images = iter(images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(({"images": image[None]} for image in self.images), None)


folder = Path(sys.argv[1])
images, plain = np.load(folder / "images.npy"), folder / "float32.onnx"
SHAPE = images.shape[1:3]
torch.onnx.export(
    Headed(folder).eval(), (torch.tensor(images[:1]),), plain, input_names=["images"], dynamo=False
)
quantization.quant_pre_process(plain, plain, skip_symbolic_shape=True)
# A bias that two scales share would be quantised for one of them, so each convolution gets its own.
graph = onnx.load(plain)
constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.graph.initializer}
for node in (node for node in graph.graph.node if node.op_type == "Conv"):
    for index in (1, 2):
        own = onnx.numpy_helper.from_array(constants[node.input[index]], f"{node.name}/{index}")
        graph.graph.initializer.append(own)
        node.input[index] = own.name
quantization.quantize_static(
    graph,
    folder / "int8.onnx",
    Calibration(images),
    quantization.QuantFormat.QOperator,
    op_types_to_quantize=["Conv", "Add", "Relu", "AveragePool"],
    per_channel=True,
    activation_type=quantization.QuantType.QUInt8,
)
