import dataclasses

import huggingface_hub
import jax
import numpy as np
import pytest

from facejax.errors import FacejaxError
from facejax.networks import on_cpu, on_devices
from facejax.networks.attributes import network, pool
from facejax.networks.backbones import BACKBONES
from facejax.networks.forms import in_floats, in_form
from facejax.networks.layout import Form, Layout, Tap, top_variables
from facejax.networks.pretrained import pretrained_variables
from facejax.networks.running import Frozen

ROWS, COLUMNS = np.mgrid[:64, :64]
PATTERN = np.stack([4 * COLUMNS, 4 * ROWS, ROWS * COLUMNS % 256], axis=-1).astype(np.uint8)[None]
# benchmarks/peers/timm_features.py on PATTERN: the mean of each half of the channels at each position.
TIMM = {
    "resnet50_imagenet": [1.24161, 1.34588, 1.22437, 1.35777, 1.32921, 1.40414, 1.31098, 1.40154],
    "resnet50_clip": [0.29125, 0.29558, 0.31059, 0.26178, 0.31129, 0.26236, 0.01952, 0.00091],
    "resnet18_imagenet": [0.23936, 0.28315, 0.16739, 0.3119, 0.36218, 0.45568, 0.45755, 0.50863],
}
# From the same script: the first four channels of the first patch, and of the class token.
TOKENS = {
    "vit_s14_dinov2": [-0.0715, -0.05259, 0.08897, 0.35207, -0.82398, 0.10253, 0.48435, 0.4107],
    "vit_b32_clip": [-0.09333, 0.13313, 0.31409, -0.62077, 0.08722, 0.00477, 0.10878, -0.11451],
}


def last_maps(backbone, variables, form, images):
    converted = in_form(backbone, variables, form, range(backbone.layer_count))
    outputs = jax.jit(network(backbone, form, 0, backbone.layer_count).apply)(converted, images)
    return np.asarray(outputs[backbone.layer_count - 1])


def weights(name):
    try:
        return pretrained_variables(BACKBONES[name])
    except FacejaxError:
        pytest.skip("needs the weights from the Hugging Face hub")


@pytest.mark.parametrize("name", TOKENS)
def test_a_transformer_gives_its_origins_tokens(name):
    variables, side = weights(name), 64 - 64 % BACKBONES[name].patch
    for precision in ("bfloat16", "float32"):
        tokens = last_maps(BACKBONES[name], variables, Form(precision), PATTERN[:, :side, :side])[
            0, [0, -1], 0, :4
        ]
        np.testing.assert_allclose(
            tokens.ravel(), TOKENS[name], atol=1e-4 if precision == "float32" else 0.05
        )


def cut_network(name, frozen, precision="float32"):
    backbone, variables = BACKBONES[name], weights(name)
    layout = Layout(name, frozen, (Tap(1, 3), Tap(3, 2), Tap(4, 1)), precision, "float32", 2)
    body = in_form(backbone, variables, Form(folded=False), range(frozen, backbone.layer_count))
    return layout, in_form(backbone, variables, Form(precision), range(frozen)), top_variables(body, {}, 0)


def test_a_cropped_tap_reads_the_square_root_of_the_central_crops_features():
    layout, variables, _ = cut_network("tiny_random", 5)
    images = np.random.default_rng(0).integers(0, 256, (2, 128, 128, 3), np.uint8)
    cropped = dataclasses.replace(layout, taps=(Tap(3, 2, 0.5, 0.5), Tap(4, 1, 0.5, 0.5)), square_root=True)
    expected = np.sqrt(np.float32(Frozen(layout, variables)(images[:, 32:96, 32:96])["stage3_grid2"]) + 1e-4)
    actual = Frozen(cropped, variables)(images)
    assert "maps" not in actual.dtype.names  # the whole input is not encoded
    np.testing.assert_allclose(actual["stage3_grid2_at50_crop50"], expected, rtol=2e-3)


@pytest.mark.parametrize(("frozen", "square_root"), [(1, False), (2, False), (5, False), (5, True)])
def test_the_kernels_compute_what_flax_does_whatever_the_batch(frozen, square_root):
    layout, variables, top = cut_network("tiny_random", frozen)
    layout = dataclasses.replace(layout, square_root=square_root)
    images = np.random.default_rng(0).integers(0, 256, (11, 75, 53, 3), np.uint8)
    own, flax = (engine.encoder(layout, variables)(layout, images) for engine in (on_cpu, on_devices))
    np.testing.assert_equal(
        on_cpu.encoder(layout, variables)(layout, images[9:10]), {key: own[key][9:10] for key in own}
    )
    pairs = [(own, flax)]
    for pooled in (True, False):
        pairs.append(
            [engine.reader(layout, top)(layout, flax["maps"], pooled) for engine in (on_cpu, on_devices)]
        )
    for found, expected in pairs:
        assert found.keys() == expected.keys()
        for key in found:
            np.testing.assert_allclose(found[key], expected[key], rtol=2e-3, atol=1e-4)


@pytest.mark.parametrize("name", TIMM)
def test_the_kernels_give_timms_output_in_float32_and_nearly_in_int8(name):
    last = BACKBONES[name].layer_count - 1
    for precision, tolerance in [("float32", 1e-3), ("int8", 0.1)]:
        layout, variables, top = cut_network(name, last, precision)
        maps = on_cpu.encoder(layout, variables)(layout, PATTERN)["maps"]
        found = on_cpu.reader(layout, top)(layout, maps, False)["stage4_grid1"]
        np.testing.assert_allclose(found.reshape(8, -1).mean(axis=1), TIMM[name], atol=tolerance)
    exact = np.float32(on_cpu.encoder(layout, in_floats(variables))(layout, PATTERN)["maps"])
    assert np.linalg.norm(maps - exact) < 0.1 * np.linalg.norm(exact)


@pytest.mark.parametrize("name", TIMM)
def test_every_form_gives_timms_output(name):
    variables = weights(name)
    for form, tolerance in [
        (Form(folded=False), 1e-4),
        (Form(), 1e-4),
        (Form("bfloat16"), 0.05),
    ]:
        maps = last_maps(BACKBONES[name], variables, form, PATTERN)
        np.testing.assert_allclose(maps.reshape(8, -1).mean(axis=1), TIMM[name], atol=tolerance)


def test_missing_weights_offline_say_how_to_get_them(monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(
        FacejaxError, match=r"hf download timm/resnet50\.tv_in1k model\.safetensors --revision 000"
    ):
        pretrained_variables(dataclasses.replace(BACKBONES["resnet50_imagenet"], revision="0" * 40))


def test_pooling_shares_a_position_between_the_cells_that_cover_it():
    maps = np.arange(9.0).reshape(1, 3, 3, 1)
    np.testing.assert_allclose(pool(maps, 2), [[4 / 3, 8 / 3, 16 / 3, 20 / 3]], rtol=1e-6)
    np.testing.assert_allclose(pool(maps, 1), [[4]])
