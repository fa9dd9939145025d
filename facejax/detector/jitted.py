"""The landmark networks, compiled by JAX once for each shape."""

import functools
import threading
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from facejax.detector.shipped import weights
from facejax.runtime.devices import keep_compiled_code

_compiling = threading.Lock()


@functools.cache
def _compiled(network: type[nn.Module], shape: tuple[int, ...]) -> Any:
    keep_compiled_code()
    function = jax.jit(functools.partial(network().apply, {"params": weights(network.__name__.lower())}))
    with jax.default_matmul_precision("float32"):  # accelerators would otherwise move the points
        return function.lower(jax.ShapeDtypeStruct(shape, np.uint8)).compile()


def run(network: type[nn.Module], images: np.ndarray, batch_size: int) -> np.ndarray:
    """The outputs for one or more uint8 images. Batches have one shape, so no row depends on the others."""
    with _compiling:
        function = _compiled(network, (batch_size, *images.shape[1:]))  # type: ignore[arg-type]
    padded = images.take(range(len(images) + -len(images) % batch_size), axis=0, mode="clip")
    batches = padded.reshape(-1, batch_size, *images.shape[1:])
    return np.concatenate([np.asarray(function(batch)) for batch in batches])[: len(images)]
