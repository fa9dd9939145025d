"""Turns a network's variables from the form that they were trained in into quicker ones."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from facejax.networks.backbones import Backbone
from facejax.networks.layout import NORM_EPSILON, Form, Variables, layer_name
from facejax.runtime.storage import flat, nested

Unit = Mapping[str, np.ndarray]

_ZERO = -128  # a stored int8 bias is for inputs in signed bytes, of which this one means zero


def ranges_file(backbone: Backbone) -> Path:
    """Holds each convolution's largest and mean input by channel. `calibration.py` writes it."""
    return Path(__file__).parent / "ranges" / f"{backbone.name}.npz"


def _fold(kernel: np.ndarray, norm: Unit, statistics: Unit) -> Unit:
    gain = norm["scale"] / np.sqrt(statistics["var"] + NORM_EPSILON)
    return {"kernel": np.multiply(kernel, gain, order="C"), "bias": norm["bias"] - statistics["mean"] * gain}


def quantise(unit: Unit, largest: np.ndarray, mean: np.ndarray) -> Unit:
    """A folded convolution in int8, given each input channel's largest and mean value."""
    # Steps between one for all channels and one for each share the rounding with the kernel.
    # Only their ratios count, as each photo's inputs are scaled to fill a byte.
    input_steps = np.maximum(largest / largest.max(), 0.02) ** 0.75 * largest.max() / 255
    exact = unit["kernel"] * input_steps[:, None]
    output_steps = np.abs(exact).max(axis=(0, 1, 2)) / 127 + 1e-20
    exact /= output_steps
    kernel = np.rint(exact)
    # Rounding errors times the mean input add up to a shift that is most of int8's error, so undo it.
    shift = (mean / input_steps) @ (exact - kernel).sum(axis=(0, 1)) - _ZERO * kernel.sum(axis=(0, 1, 2))
    return {
        "kernel": kernel.astype(np.int8),
        "bias": unit["bias"] + shift * output_steps,
        "input_steps": input_steps,
        "output_steps": output_steps,
    }


def without_zero_point(unit: Unit) -> Unit:
    """With the bias that it needs for inputs that count from zero, if it is in int8."""
    if "input_steps" not in unit:
        return unit
    sums = unit["kernel"].sum(axis=(0, 1, 2), dtype=np.int32)
    return {**unit, "bias": (unit["bias"] + _ZERO * sums * unit["output_steps"]).astype(np.float32)}


def in_floats(variables: Variables) -> Variables:
    """Folded variables, with the float32 weights that those in int8 stand for."""
    if "input_steps" not in variables:
        return {name: in_floats(own) if isinstance(own, dict) else own for name, own in variables.items()}
    steps = variables["output_steps"] / variables["input_steps"][:, None]
    return {"kernel": variables["kernel"] * steps, "bias": without_zero_point(variables)["bias"]}


def in_form(backbone: Backbone, variables: Variables, form: Form, layers: range) -> Variables:
    """The variables of some layers of an unfolded network, as its module in that form expects them."""
    names = [layer_name(layer) for layer in layers]
    if not form.folded:
        return {collection: {name: tree[name] for name in names} for collection, tree in variables.items()}
    if backbone.transformer:  # it has nothing to fold
        arrays = flat({name: variables["params"][name] for name in names})
        kernels = {
            name: own.astype(form.precision, "C") for name, own in arrays.items() if name.endswith("kernel")
        }
        return {"params": nested(arrays | kernels)}
    ranges = dict(np.load(ranges_file(backbone))) if form.precision == "int8" else {}

    def convert(layer: str, name: str) -> Unit:
        unit = variables["params"][layer][name]
        folded = _fold(unit["kernel"], unit["norm"], variables["batch_stats"][layer][name]["norm"])
        # The stem is a twentieth of the work, and would be half of int8's error.
        if form.precision == "int8" and layer != layer_name(0):
            return quantise(folded, *ranges[f"{layer}/{name}"])
        return folded

    return {
        "params": {
            layer: {name: convert(layer, name) for name in variables["params"][layer]} for layer in names
        }
    }
