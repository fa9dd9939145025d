"""Two networks over a sequence of frame features. What lies under the mask never reaches the answer."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from facejax.networks.layout import Variables

KINDS = ("convolution", "attention")

_DILATIONS = (1, 3, 9)
_ATTENTION_BLOCKS, HEADS = 2, 4


def _convolve(hidden: jax.Array, mask: jax.Array) -> jax.Array:
    """Residual, dilated convolutions of three taps, which together span 27 steps."""
    length, width = hidden.shape[1:]
    for dilation in _DILATIONS:
        padded = jnp.pad(nn.LayerNorm()(hidden) * mask[..., None], [(0, 0), (dilation, dilation), (0, 0)])
        # As one matrix product, since XLA's gradient of a dilated convolution is slow on a CPU.
        taps = jnp.concatenate([padded[:, tap * dilation :][:, :length] for tap in range(3)], axis=-1)
        hidden += nn.gelu(nn.Dense(width)(taps))
    return hidden


def _attend(hidden: jax.Array, mask: jax.Array) -> jax.Array:
    """Transformer blocks, with sinusoids for the position."""
    length, width = hidden.shape[1:]
    angles = np.outer(np.arange(length), np.geomspace(1, 0.01, width // 2))
    hidden += np.concatenate([np.sin(angles), np.cos(angles)], axis=1).astype(np.float32)
    for _ in range(_ATTENTION_BLOCKS):
        hidden += nn.MultiHeadDotProductAttention(HEADS)(nn.LayerNorm()(hidden), mask=mask[:, None, None])
        hidden += nn.Dense(width)(nn.gelu(nn.Dense(width)(nn.LayerNorm()(hidden))))
    return hidden


class Temporal(nn.Module):
    kind: str
    width: int
    label_count: int

    @nn.compact
    def __call__(self, steps: jax.Array, mask: jax.Array, train: bool = False) -> tuple[jax.Array, jax.Array]:
        """Logits and the features behind them, for [clips, steps, channels] and its [clips, steps] mask."""
        with jax.default_matmul_precision("highest"):  # float32 on accelerators too
            hidden = nn.Dense(self.width)(steps * mask[..., None])
            hidden = nn.LayerNorm()((_convolve if self.kind == "convolution" else _attend)(hidden, mask))
            pooled = hidden.mean(axis=1, where=mask[..., None])
            return nn.Dense(self.label_count, kernel_init=nn.initializers.zeros)(pooled), pooled


@functools.partial(jax.jit, static_argnums=(0, 1))
def initial_variables(network: Temporal, channels: int, seed: int) -> Variables:
    return dict(network.init(jax.random.key(seed), jnp.zeros((1, 1, channels)), jnp.ones((1, 1), bool)))


@functools.partial(jax.jit, static_argnums=0)
def decide(network: Temporal, variables: Variables, inputs: tuple[jax.Array, jax.Array]) -> jax.Array:
    return network.apply(variables, *inputs)[0]
