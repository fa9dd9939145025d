"""The training loop of the keypoint regressor and the orientation classifier."""

from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import optax
from flax.traverse_util import flatten_dict

Batch = Sequence[np.ndarray]  # inputs and targets


def _get_muon_dimensions(parameters: Any) -> Any:
    return jax.tree.map(
        lambda array: (
            optax.contrib.MuonDimensionNumbers(tuple(range(array.ndim - 1)), -1) if array.ndim > 1 else None
        ),
        parameters,
    )


def train_network(
    network: nn.Module,
    loss_function: Callable[[Any, jax.Array], jax.Array],
    sample_batch: Callable[[int], Batch],
    validation_batch: Batch,
    step_count: int,
) -> dict[str, np.ndarray]:
    """Returns the float16 parameters by path. `sample_batch` takes the step, which starts at 1."""
    schedule = optax.linear_schedule(6e-3, 0, step_count)
    optimizer = optax.contrib.muon(
        schedule, weight_decay=0.03, muon_weight_dimension_numbers=_get_muon_dimensions
    )

    @jax.jit
    def compute_loss(variables: Any, inputs: jax.Array, targets: jax.Array) -> jax.Array:
        return loss_function(network.apply(variables, inputs), targets)

    @jax.jit
    def train_step(variables: Any, state: Any, inputs: jax.Array, targets: jax.Array) -> tuple[Any, Any]:
        updates, state = optimizer.update(
            jax.grad(compute_loss)(variables, inputs, targets), state, variables
        )
        return optax.apply_updates(variables, updates), state

    variables = network.init(jax.random.key(0), validation_batch[0][:1])
    state = optimizer.init(variables)
    for step in range(1, step_count + 1):
        variables, state = train_step(variables, state, *sample_batch(step))
        if step % 250 == 0:
            print(
                f"Step {step}: validation loss {compute_loss(variables, *validation_batch):.3f}", flush=True
            )
    return {
        path: np.asarray(array, np.float16)
        for path, array in flatten_dict(variables["params"], sep="/").items()
    }
