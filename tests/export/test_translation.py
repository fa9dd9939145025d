import jax
import jax.numpy as jnp
import numpy as np
import onnx
import onnxruntime
import pytest
from flax import linen as nn

from facejax.errors import FacejaxError
from facejax.export.translation import to_onnx
from facejax.networks.attributes import network, pool
from facejax.networks.backbones import Backbone
from facejax.networks.layout import Form
from facejax.networks.transformer import readable

GENERATOR = np.random.default_rng(0)
KERNEL = GENERATOR.normal(size=(3, 3, 3, 4)).astype(np.float32)


def attention(x):
    queries, keys, values = x.reshape(len(x), 6, 4, 3).transpose(3, 0, 1, 2)
    first = jnp.tile(KERNEL[0, 0, 0], (len(x), 1, 1))
    return jnp.concatenate([nn.softmax(queries @ keys.swapaxes(1, 2)) @ values, first], axis=1)


FUNCTIONS = {
    "attention": attention,
    "bfloat16": lambda x: x.astype(jnp.bfloat16).astype(jnp.float32),
    "convolution": lambda x: jax.lax.conv_general_dilated(
        x, KERNEL, (2, 1), [(1, 0), (2, 1)], dimension_numbers=("NHWC", "HWIO", "NHWC")
    ),
    "max pool": lambda x: nn.max_pool(x, (3, 2), (2, 1), [(1, 1), (0, 1)]),
    "pad and slice": lambda x: jnp.pad(x, [(0, 0), (1, 2), (0, 1), (0, 0)], constant_values=7)[:, 1::2, :3],
    "pointwise": lambda x: jnp.where(
        x > 0.5, jax.lax.erf(nn.standardize(x)), nn.sigmoid(jnp.clip(x, 0.1, 0.3))
    ),
    "uneven cells": lambda x: pool(x, 5),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_onnx_runtime_computes_what_jax_does_for_any_number_of_photos(name):
    def function(images):
        return {"result": FUNCTIONS[name](images / 256)}

    graph = to_onnx(function, "images", (6, 4, 3))
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    images = GENERATOR.integers(0, 256, (3, 6, 4, 3), np.uint8)
    expected = np.asarray(jax.jit(function)(images)["result"])
    for count in (1, 3):
        np.testing.assert_allclose(
            session.run(None, {"images": images[:count]})[0], expected[:count], atol=2e-5
        )


@pytest.mark.parametrize("kind", ["clip", "dinov2"])
def test_a_transformer_is_translated(kind):
    backbone = Backbone("small", "", "", depths=(1,), width=128, transformer=kind, patch=4, places=3)
    module, images = network(backbone, Form(), 0, 2), GENERATOR.integers(0, 256, (2, 9, 8, 3), np.uint8)
    variables = jax.tree.map(
        lambda leaf: np.float32(GENERATOR.normal(0, 0.2, leaf.shape)),
        jax.eval_shape(module.init, jax.random.key(0), images),
    )

    def function(images):
        maps = module.apply(variables, images)[1]
        return {"class": readable(maps, 1), "patches": readable(maps, 2)}

    session = onnxruntime.InferenceSession(to_onnx(function, "images", images.shape[1:]).SerializeToString())
    for name, expected in jax.jit(function)(images).items():
        np.testing.assert_allclose(session.run([name], {"images": images})[0], expected, atol=1e-4)


def test_an_operation_with_no_translation_is_named():
    with pytest.raises(FacejaxError, match="operation sin"):
        to_onnx(lambda images: {"result": jnp.sin(images / 255)}, "images", (2,))
