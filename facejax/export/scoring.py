"""A run's model as one JAX function from prepared photos to calibrated probabilities."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from facejax.data.schema import columns
from facejax.methods.pixel_logistic import LinearModel
from facejax.networks.attributes import Top, averaged, encode
from facejax.networks.forms import in_floats
from facejax.networks.model import NetworkModel
from facejax.networks.running import in_each_view
from facejax.predictor import Predictor

_LUMA = np.array([9798, 19235, 3735], np.float32) / 2**15  # OpenCV's, in its fixed point


def _network_scores(model: NetworkModel, images: jax.Array) -> jax.Array:
    layout = dataclasses.replace(model.layout, frozen_precision="float32", trained_precision="float32")
    frozen = in_floats(model.body.variables)
    encoded = in_each_view(
        layout,
        images,
        lambda own, *shape: jnp.round(averaged(own.astype(jnp.float32), *shape)),
        lambda view, shown: encode(view, frozen, shown),
    )
    offsets = jnp.zeros((len(images), layout.label_count))
    for name, kernel in model.frozen_kernels.items():
        offsets += encoded[name].astype(jnp.float32) @ kernel
    logits: Any = [Top(layout).apply(top, encoded, offsets)[0] for top in model.tops]
    pairs = zip(model.top_of, columns(model.schema), strict=True)
    return jnp.concatenate([jax.nn.softmax(logits[top][:, part]) for top, part in pairs], axis=1)


def _linear_scores(model: LinearModel, images: jax.Array) -> jax.Array:
    pixels = images.astype(jnp.float32)
    if not model.colour:
        pixels = jnp.floor(pixels @ _LUMA + 0.5)
    # Spelt out, since the Sigmoid of ONNX Runtime loses the small scores that still decide a label.
    return 1 / (1 + jnp.exp(-(pixels.reshape(len(images), -1) @ model.weights + model.intercepts)))


def probabilities_of(predictor: Predictor) -> Callable[[jax.Array], dict[str, jax.Array]]:
    model, calibration = predictor.model, predictor.calibration
    scorer: Any = _network_scores if isinstance(model, NetworkModel) else _linear_scores
    scores_of = functools.partial(scorer, model)
    settings = list(zip(columns(predictor.card.schema), calibration.slopes, calibration.floors, strict=True))

    def probabilities(images: jax.Array) -> dict[str, jax.Array]:
        logs = jnp.log(scores_of(images) + 1e-30)
        parts = [
            (1 - floor) * jax.nn.softmax(slope * logs[:, part]) + floor / (part.stop - part.start)
            for part, slope, floor in settings
        ]
        return {"probabilities": jnp.concatenate(parts, axis=1)}

    return probabilities
