"""One jitted step of Adam, for any Flax module that maps a batch's inputs to logits."""

import dataclasses
import functools
from typing import Any

import flax
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from clu import metrics

from facejax.data.schema import MISSING
from facejax.training.losses import losses_and_hits

Batch = tuple[tuple[Any, ...], Any]  # the module's inputs, and [examples, attributes] labels

# The rate is an argument of the step, so the range test and every schedule share one compilation.
_ADAM = optax.scale_by_adam()


@dataclasses.dataclass(frozen=True)
class Objective:
    module: nn.Module  # called as module(*inputs, train=...), giving logits first
    class_counts: tuple[int, ...]
    loss: str
    margin: float
    update_batch_norm: bool


@flax.struct.dataclass
class Metrics(metrics.Collection):
    loss: metrics.Average.from_output("loss")  # type: ignore[valid-type]
    accuracy: metrics.Average.from_output("hit")  # type: ignore[valid-type]


def initial_state(variables: Any) -> dict[str, Any]:
    """As NumPy arrays, on no device."""
    zeros = jax.tree.map(
        lambda value: np.zeros(value.shape, value.dtype), jax.eval_shape(_ADAM.init, variables["params"])
    )
    return {"variables": jax.device_get(variables), "optimiser": zeros}


def _measure(objective: Objective, logits: jax.Array, labels: jax.Array) -> tuple[jax.Array, Metrics]:
    losses, hits = losses_and_hits(objective.loss, objective.margin, objective.class_counts, logits, labels)
    known = (labels != MISSING).ravel()
    measured = Metrics.single_from_model_output(
        loss=losses.ravel(), hit=hits.ravel().astype(jnp.float32), mask=known
    )
    return losses.sum() / jnp.maximum(known.sum(), 1), measured


@functools.partial(jax.jit, static_argnums=0)
def measure(objective: Objective, logits: jax.Array, labels: jax.Array) -> Metrics:
    return _measure(objective, logits, labels)[1]


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def train_step(
    objective: Objective, state: dict[str, Any], batch: Batch, rate: float, key: jax.Array
) -> tuple[dict[str, Any], Metrics]:
    """`key` is the run's augmentation key. The step count is folded in, so a resumed run draws the same."""
    inputs, labels = batch
    variables = state["variables"]
    key = jax.random.fold_in(key, state["optimiser"].count)

    def loss_of(params: Any) -> tuple[jax.Array, tuple[Metrics, Any]]:
        (logits, _), changed = objective.module.apply(
            {**variables, "params": params},
            *inputs,
            train=objective.update_batch_norm,
            mutable="batch_stats",
            rngs={"augmentation": key},
        )
        loss, measured = _measure(objective, logits, labels)
        return loss, (measured, changed)

    gradients, (measured, changed) = jax.grad(loss_of, has_aux=True)(variables["params"])
    directions, optimiser = _ADAM.update(gradients, state["optimiser"])
    params = jax.tree.map(lambda value, direction: value - rate * direction, variables["params"], directions)
    return {"variables": {**variables, **changed, "params": params}, "optimiser": optimiser}, measured
