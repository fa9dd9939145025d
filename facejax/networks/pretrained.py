"""Pretrained weights from the Hugging Face hub, renamed for our networks, with batch norm unfolded."""

import contextlib
from pathlib import Path

import huggingface_hub
import jax
import jax.numpy as jnp
import numpy as np
import safetensors
from flax import traverse_util

from facejax.errors import FacejaxError
from facejax.networks.backbones import Backbone
from facejax.networks.layout import Form, Variables, layer_name
from facejax.networks.resnet import ResNet
from facejax.networks.transformer_names import transformer_params


def _download(backbone: Backbone, force: bool = False) -> Path:
    # A pinned revision that is in the cache is served from there, with no request.
    try:
        return Path(
            huggingface_hub.hf_hub_download(
                backbone.repository, backbone.file, revision=backbone.revision, force_download=force
            )
        )
    except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
        raise FacejaxError(
            f"The weights {backbone.repository} are {'corrupt' if force else 'not cached'}, "
            "and could not be downloaded "
            f"({type(error).__name__}). Connect to huggingface.co, or run this on a machine that can and "
            f"copy its cache to {huggingface_hub.constants.HF_HUB_CACHE}:\n"
            f"  hf download {backbone.repository} {backbone.file} --revision {backbone.revision}"
            + " --force-download"
            * force
        ) from error


def _open_weights(backbone: Backbone) -> safetensors.safe_open:
    """A truncated file is downloaded once more."""
    with contextlib.suppress(safetensors.SafetensorError):
        return safetensors.safe_open(_download(backbone), framework="numpy")
    path = _download(backbone, force=True)
    try:
        return safetensors.safe_open(path, framework="numpy")
    except safetensors.SafetensorError as error:
        raise FacejaxError(
            f"The weights in {path} are corrupt ({error}). Delete {path.resolve()}, and run this again."
        ) from error


def timm_names(backbone: Backbone) -> dict[tuple[str, str], tuple[str, str]]:
    """For each of our (layer, unit), timm's names for its convolution and its batch norm."""
    names = {}
    for unit in ("conv1", "conv2", "conv3") if backbone.smooth else ("conv1",):
        names[layer_name(0), unit] = (
            (f"stem.{unit}.conv", f"stem.{unit}.bn") if backbone.smooth else (unit, "bn1")
        )
    for layer, (stage, position) in enumerate(backbone.blocks, start=1):
        if backbone.smooth:
            block = f"stages.{stage}.{position}"
            units = {
                "conv1": "conv1_1x1",
                "conv2": "conv2_kxk",
                "conv3": "conv3_1x1",
                "shortcut": "shortcut.conv",
            }
            pairs = {ours: (f"{block}.{unit}.conv", f"{block}.{unit}.bn") for ours, unit in units.items()}
        else:
            block = f"layer{stage + 1}.{position}"
            pairs = {
                f"conv{index}": (f"{block}.conv{index}", f"{block}.bn{index}")
                for index in range(1, 3 if backbone.basic else 4)
            }
            pairs["shortcut"] = (f"{block}.downsample.0", f"{block}.downsample.1")
        for unit, pair in pairs.items():
            if unit != "shortcut" or backbone.has_shortcut(stage, position):
                names[layer_name(layer), unit] = pair
    return names


def pretrained_variables(backbone: Backbone) -> Variables:
    if not backbone.repository:
        network = ResNet(backbone, Form(folded=False), 0, backbone.layer_count)
        variables = jax.device_get(jax.jit(network.init)(jax.random.key(0), jnp.zeros((1, 32, 32, 3))))
        return {collection: variables[collection] for collection in ("params", "batch_stats")}
    flat: dict[tuple[str, ...], np.ndarray] = {}
    with _open_weights(backbone) as file:
        if backbone.transformer:
            return {"params": transformer_params(backbone, file.get_tensor)}
        for unit, (convolution, norm) in timm_names(backbone).items():
            flat["params", *unit, "kernel"] = file.get_tensor(f"{convolution}.weight").transpose(2, 3, 1, 0)
            flat["params", *unit, "norm", "scale"] = file.get_tensor(f"{norm}.weight")
            flat["params", *unit, "norm", "bias"] = file.get_tensor(f"{norm}.bias")
            flat["batch_stats", *unit, "norm", "mean"] = file.get_tensor(f"{norm}.running_mean")
            flat["batch_stats", *unit, "norm", "var"] = file.get_tensor(f"{norm}.running_var")
    return traverse_util.unflatten_dict(flat)
