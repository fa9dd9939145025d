import dataclasses

import jax
import numpy as np

from facejax.networks import on_devices
from facejax.networks.attributes import Top
from facejax.networks.layout import Layout, Tap


def test_an_accelerator_predicts_in_float32_after_training_in_bfloat16(monkeypatch):
    layout = Layout("tiny_random", 5, (Tap(4, 1),), "bfloat16", "bfloat16", 2)
    generator = np.random.default_rng(0)
    maps = generator.random((2, 2, 2, 256), np.float32)
    shapes = jax.eval_shape(Top(layout).init, jax.random.key(0), {"maps": maps}, np.zeros((2, 2), np.float32))
    variables = jax.tree.map(lambda array: generator.random(array.shape, np.float32), shapes)
    variables.pop("inputs")

    def read_features(layout):
        return on_devices.reader(layout, variables)(layout, maps, True)["stage4_grid1"]

    expected = read_features(dataclasses.replace(layout, trained_precision="float32"))
    assert not np.allclose(read_features(layout), expected, rtol=1e-5)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    np.testing.assert_allclose(read_features(layout), expected, rtol=1e-5)
