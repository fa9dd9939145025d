"""A convolution with its batch norm, folded or not, in float32 or bfloat16."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from facejax.networks.layout import NORM_EPSILON, Form


def get_matmul_precision(dtype: jax.typing.DTypeLike) -> str | None:
    """By default, a float32 product runs as TF32 on a GPU and as bfloat16 on a TPU."""
    return "highest" if jnp.dtype(dtype) == jnp.float32 else None


def _as_matrix_product(inputs: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    size, margin = kernel.shape[0], kernel.shape[0] // 2
    _, height, width, _ = inputs.shape
    padded = jnp.pad(inputs, ((0, 0), (margin, margin), (margin, margin), (0, 0)))
    shifts = [(row, column) for row in range(size) for column in range(size)]
    patches = jnp.concatenate(
        [padded[:, row : row + height : stride, column : column + width : stride] for row, column in shifts],
        axis=-1,
    )
    products = jnp.dot(
        patches.reshape(-1, patches.shape[-1]),
        kernel.reshape(-1, kernel.shape[-1]),
        precision=get_matmul_precision(kernel.dtype),
        preferred_element_type=jnp.float32,
    )
    return products.reshape(*patches.shape[:3], -1)


@jax.jit(static_argnames="stride")  # traced and differentiated once for all the layers of one shape
def _convolve(inputs: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    def natively(inputs: jax.Array, kernel: jax.Array) -> jax.Array:
        padding = [(kernel.shape[0] // 2,) * 2] * 2
        layout = ("NHWC", "HWIO", "NHWC")
        outputs = jax.lax.conv_general_dilated(
            inputs,
            kernel,
            (stride, stride),
            padding,
            dimension_numbers=layout,
            precision=get_matmul_precision(kernel.dtype),
        )
        return outputs.astype(jnp.float32)

    def on_cpu(inputs: jax.Array, kernel: jax.Array) -> jax.Array:
        # Only matrix products reach a CPU's bfloat16 units, but narrow patches cost more to gather.
        if kernel.shape[0] > 1 and kernel.shape[2] < 128:
            return natively(inputs.astype(jnp.float32), kernel.astype(jnp.float32))
        return _as_matrix_product(inputs, kernel, stride)

    return jax.lax.platform_dependent(inputs, kernel, cpu=on_cpu, default=natively)


class ConvolutionNorm(nn.Module):
    features: int
    size: int
    form: Form
    stride: int = 1

    @nn.compact
    def __call__(self, inputs: jax.Array, train: bool) -> jax.Array:
        self.sow("inputs", "seen", inputs)  # for int8 calibration; free unless that collection is mutable
        shape = (self.size, self.size, inputs.shape[-1], self.features)
        kernel = self.param("kernel", nn.initializers.he_normal(), shape)
        precision = self.form.precision
        outputs = _convolve(inputs.astype(precision), kernel.astype(precision), self.stride)
        if self.form.folded:
            return outputs + self.param("bias", nn.initializers.zeros, (self.features,))
        # The statistics are float32. Activations in `precision` halve the memory traffic of training.
        return nn.BatchNorm(not train, momentum=0.9, epsilon=NORM_EPSILON, dtype=precision, name="norm")(
            outputs
        )
