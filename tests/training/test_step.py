import jax
import numpy as np
import pytest
from jax.sharding import AbstractMesh, NamedSharding, PartitionSpec

from facejax.networks.attributes import Top, estimate_activation_bytes
from facejax.networks.layout import Layout, Tap
from facejax.networks.temporal import KINDS, Temporal
from facejax.runtime import devices
from facejax.training.step import Objective, initial_state, train_step


@pytest.mark.parametrize("platform", ["tpu", "cuda"])
def test_the_step_lowers_for_eight_accelerators(platform):
    top = Top(Layout("tiny_random", 0, (Tap(4, 1),), "bfloat16", "bfloat16", 3))
    inputs = {"maps": np.zeros((16, 64, 64, 3), np.uint8)}, np.zeros((16, 3), np.float32)
    state = initial_state(jax.eval_shape(lambda: top.init(jax.random.key(0), *inputs, train=False)))

    def spread(tree, *axes):
        sharding = NamedSharding(AbstractMesh((8,), ("batch",)), PartitionSpec(*axes))
        return jax.tree.map(
            lambda each: jax.ShapeDtypeStruct(each.shape, each.dtype, sharding=sharding), tree
        )

    objective = Objective(top, (3,), "cross_entropy", 1.0, update_batch_norm=True)
    batch = spread((inputs, np.zeros((16, 1), np.int32)), "batch")
    exported = jax.export.export(train_step, platforms=[platform])(
        objective, spread(state), batch, 1e-3, jax.random.key(0)
    )
    assert (exported.platforms, exported.nr_devices) == ((platform,), 8)
    assert any(
        "stablehlo.convolution" in line and "bf16" in line for line in exported.mlir_module().splitlines()
    )


def create_top(backbone_name, frozen_layers, input_shape):
    top = Top(Layout(backbone_name, frozen_layers, (Tap(4, 3),), "float32", "float32", 3), jitter=0.1)
    return top, ({"maps": np.ones(input_shape, np.float32)}, np.zeros((input_shape[0], 3), np.float32))


def lower_train_step(module, inputs, update_batch_norm=False):
    """The StableHLO for a GPU. It is traced anew, whatever JAX has cached."""
    state = initial_state(jax.eval_shape(module.init, jax.random.key(0), *inputs))
    objective = Objective(module, (3,), "cross_entropy", 1.0, update_batch_norm)
    batch = inputs, np.zeros((len(inputs[1]), 1), np.int32)
    step = jax.jit(lambda *arguments: train_step.__wrapped__(objective, *arguments))
    return step.trace(state, batch, 1e-3, jax.random.key(0)).lower(lowering_platforms=("cuda",)).as_text()


RESNET = create_top("tiny_random", 0, (2, 64, 64, 3))
TRANSFORMER = create_top("vit_s14_dinov2", 12, (2, 5, 4, 384))
SEQUENCES = np.ones((2, 6, 5), np.float32), np.ones((2, 6), bool)


@pytest.mark.parametrize(
    ("module", "inputs"), [RESNET, TRANSFORMER, *((Temporal(kind, 8, 3), SEQUENCES) for kind in KINDS)]
)
def test_every_float32_product_has_the_highest_precision(module, inputs):
    lines = lower_train_step(module, inputs).splitlines()
    products = [line for line in lines if "stablehlo.convolution" in line or "stablehlo.dot_general" in line]
    assert products and not [line for line in products if line.count("HIGHEST") != 2]


@pytest.mark.parametrize(("module", "inputs"), [RESNET, TRANSFORMER])
@pytest.mark.parametrize(
    ("memory", "update_batch_norm", "expected"), [(10**5, False, True), (10**9, True, False)]
)
def test_rematerialization_depends_on_memory(
    module, inputs, memory, update_batch_norm, expected, monkeypatch
):
    monkeypatch.setattr(devices, "get_accelerator_memory", lambda: memory)
    assert ("optimization_barrier" in lower_train_step(module, inputs, update_batch_norm)) == expected


def test_the_activation_estimate_counts_each_trained_layers_output():
    def estimate_bytes(*arguments):
        return estimate_activation_bytes(create_top(*arguments)[0].layout, arguments[-1])

    # ResNet-50's stem and its 3, 4, 6 and 3 blocks at 224 pixels; a ViT-B/32 block has 49 patches.
    sizes = [112**2 * 64, 3 * 56**2 * 256, 4 * 28**2 * 512, 6 * 14**2 * 1024, 3 * 7**2 * 2048]
    assert estimate_bytes("resnet50_imagenet", 0, (1, 224, 224, 3)) == 4 * 7 * sum(sizes)
    assert estimate_bytes("resnet50_imagenet", 14, (2, 14, 14, 1024)) == 4 * 7 * 2 * sizes[-1]
    assert estimate_bytes("vit_b32_clip", 0, (1, 224, 224, 3)) == 4 * 24 * 13 * 49 * 768
