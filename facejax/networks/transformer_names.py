"""Where each of `transformer.Transformer`'s parameters is in its origin's file."""

from collections.abc import Callable
from typing import Any

import numpy as np

from facejax.networks.backbones import Backbone
from facejax.networks.layout import layer_name

Read = Callable[[str], np.ndarray]


def transformer_params(backbone: Backbone, read: Read) -> dict[str, Any]:
    stem, block = (_clip_stem, _clip_block) if backbone.transformer == "clip" else (_dino_stem, _dino_block)
    layers = [stem(read), *(block(read, index) for index in range(sum(backbone.depths)))]
    return {layer_name(number): layer for number, layer in enumerate(layers)}


def _linear(read: Read, name: str, gain: np.ndarray | float = 1) -> dict[str, np.ndarray]:
    return {"kernel": read(f"{name}.weight").T * gain, "bias": read(f"{name}.bias") * gain}


def _norm(read: Read, name: str) -> dict[str, np.ndarray]:
    return {"scale": read(f"{name}.weight"), "bias": read(f"{name}.bias")}


def _stem(kernel: np.ndarray, bias: np.ndarray, token: np.ndarray, places: np.ndarray) -> dict[str, Any]:
    side = round((len(places) - 1) ** 0.5)
    return {
        "embedding": {"kernel": kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel)), "bias": bias},
        "class_token": token.ravel() + places[0],
        "places": places[1:].reshape(side, side, -1),
    }


def _clip_stem(read: Read) -> dict[str, Any]:
    token, places = read("visual.class_embedding"), read("visual.positional_embedding")
    stem = _stem(read("visual.conv1.weight"), np.zeros_like(token), token, places)
    return {**stem, "norm": _norm(read, "visual.ln_pre")}


def _clip_block(read: Read, index: int) -> dict[str, Any]:
    block = f"visual.transformer.resblocks.{index}"
    return {
        "norm1": _norm(read, f"{block}.ln_1"),
        "mix": {"kernel": read(f"{block}.attn.in_proj_weight").T, "bias": read(f"{block}.attn.in_proj_bias")},
        "project": _linear(read, f"{block}.attn.out_proj"),
        "norm2": _norm(read, f"{block}.ln_2"),
        "expand": _linear(read, f"{block}.mlp.c_fc"),
        "contract": _linear(read, f"{block}.mlp.c_proj"),
    }


def _dino_stem(read: Read) -> dict[str, Any]:
    kernel, bias = (read(f"embeddings.patch_embeddings.projection.{part}") for part in ("weight", "bias"))
    return _stem(kernel, bias, read("embeddings.cls_token"), read("embeddings.position_embeddings")[0])


def _dino_block(read: Read, index: int) -> dict[str, Any]:
    """Its layer scales are folded into the products before them."""
    block = f"encoder.layer.{index}"
    parts = [_linear(read, f"{block}.attention.attention.{name}") for name in ("query", "key", "value")]
    return {
        "norm1": _norm(read, f"{block}.norm1"),
        "mix": {key: np.concatenate([part[key] for part in parts], axis=-1) for key in parts[0]},
        "project": _linear(read, f"{block}.attention.output.dense", read(f"{block}.layer_scale1.lambda1")),
        "norm2": _norm(read, f"{block}.norm2"),
        "expand": _linear(read, f"{block}.mlp.fc1"),
        "contract": _linear(read, f"{block}.mlp.fc2", read(f"{block}.layer_scale2.lambda1")),
    }
