"""Runs a fitted network through JAX: any on an accelerator, and a transformer on a CPU too."""

import dataclasses
import functools
from collections.abc import Callable

import jax
import numpy as np

from facejax.networks.attributes import encode, read_top
from facejax.networks.forms import in_floats
from facejax.networks.layout import Arrays, Layout, Variables
from facejax.runtime import devices


def _get_inference_layout(layout: Layout) -> Layout:
    """Float32 on an accelerator: bfloat16 there would change low-margin labels from those of a CPU."""
    if jax.default_backend() == "cpu":
        return layout
    return dataclasses.replace(layout, frozen_precision="float32", trained_precision="float32")


def encoder(layout: Layout, frozen: Variables) -> Callable[[Layout, np.ndarray], Arrays]:
    devices.keep_compiled_code()
    placed = devices.replicate(in_floats(frozen))
    return lambda view, images: devices.in_batches(
        functools.partial(encode, _get_inference_layout(view), placed), images, 4
    )


def reader(layout: Layout, top: Variables) -> Callable[[Layout, np.ndarray, bool], Arrays]:
    devices.keep_compiled_code()
    placed = devices.replicate(top)
    return lambda view, maps, pooled: devices.in_batches(
        functools.partial(read_top, _get_inference_layout(view), placed, pooled), maps, 2
    )
