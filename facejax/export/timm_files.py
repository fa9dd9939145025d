"""A ResNet as a folder that timm loads, and its heads in a file beside it."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy

from facejax.networks.forms import in_floats
from facejax.networks.layout import NORM_EPSILON, ROOT_EPSILON
from facejax.networks.model import NetworkModel
from facejax.networks.pretrained import timm_names

NAMES = ("config.json", "model.safetensors", "heads.safetensors")

Tensors = dict[str, np.ndarray]


def why_not(model: Any) -> str:
    """Empty if timm can load it."""
    if not isinstance(model, NetworkModel) or "resnet" not in model.layout.backbone.repository:
        return "this model is not a pretrained ResNet"
    return "this model has several networks" if len(model.tops) > 1 else ""


def timm_files(model: NetworkModel, metadata: Mapping[str, str], size: tuple[int, int]) -> dict[str, bytes]:
    backbone = model.layout.backbone
    # CLIP's attention pooling is left out, as it is in training.
    architecture = backbone.repository.removeprefix("timm/").partition(".")[0] + "_gap" * backbone.smooth
    inputs = {"input_size": [3, *size], "mean": backbone.mean, "std": backbone.deviation, "num_classes": 0}
    config = {"architecture": architecture, "num_classes": 0, "pretrained_cfg": inputs}
    contents = (
        json.dumps(config, indent=2).encode(),
        _saved(body_tensors(model), {}),
        _saved(head_tensors(model, size), metadata),
    )
    return dict(zip(NAMES, contents, strict=True))


def body_tensors(model: NetworkModel) -> Tensors:
    """timm's state."""
    frozen, top, state = in_floats(model.body.variables).get("params", {}), model.tops[0], {}
    for (layer, name), (convolution, norm) in timm_names(model.layout.backbone).items():
        unit = (frozen if layer in frozen else top["params"]["body"])[layer][name]
        if layer in frozen:  # its batch norm was folded in, so timm's only adds the bias
            ones = np.ones_like(unit["bias"])
            values = ones, unit["bias"], 0 * ones, ones - NORM_EPSILON
        else:
            statistics = top["batch_stats"]["body"][layer][name]["norm"]
            values = unit["norm"]["scale"], unit["norm"]["bias"], statistics["mean"], statistics["var"]
        state[f"{convolution}.weight"] = unit["kernel"].transpose(3, 2, 0, 1)
        for part, value in zip(("weight", "bias", "running_mean", "running_var"), values, strict=True):
            state[f"{norm}.{part}"] = value
    return state


def head_tensors(model: NetworkModel, size: tuple[int, int]) -> Tensors:
    """The bias, and each tap's weights as [labels, channels, grid, grid]. docs/export.md gives the keys."""
    layout, params = model.layout, model.tops[0]["params"]
    kernels, heads = {**params, **model.frozen_kernels}, {"bias": params["bias"]}
    if layout.square_root:
        heads["root_epsilon"] = np.array([ROOT_EPSILON])
    for tap in (tap for tap in layout.taps if tap.name in kernels):  # a frozen one may have no head
        view = layout.views[tap.view]
        fields = [tap.stage, tap.grid, *view.shape_for(*size)]
        # A reader of four fields takes no crop or square root, so it must fail on these heads.
        if tap.crop != 1 or layout.square_root:
            fields += [axis.start for axis in view.get_crop(*size)]
        key = "/".join(map(str, ["stage", *fields]))
        cells = kernels[tap.name].reshape(tap.grid, tap.grid, -1, layout.label_count)
        heads[key] = heads.get(key, 0) + cells.transpose(3, 2, 0, 1)  # two scales can round to one size
    return heads


def _saved(tensors: Tensors, metadata: Mapping[str, str]) -> bytes:
    floats = {name: np.ascontiguousarray(tensor, np.float32) for name, tensor in tensors.items()}
    return safetensors.numpy.save(floats, {"format": "pt", **metadata})
