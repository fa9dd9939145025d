import os
import platform
import subprocess
import sys

import jax
import numpy as np
import pytest

from facejax.kernels import layers
from facejax.kernels.loops import LEVELS
from facejax.kernels.program import Program
from facejax.runtime.hardware import cpu_features, has_integer_kernels

GENERATOR = np.random.default_rng(0)


def normal(*shape):
    return GENERATOR.normal(size=shape).astype(np.float32)


def run(layer, maps):
    return Program(lambda maps: {"maps": layer(maps)}, maps.shape)(maps)["maps"]


def by_xla(maps, kernel, stride, groups=1):
    padding = [(len(kernel) // 2,) * 2] * 2
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(maps, kernel, (stride,) * 2, padding, None, None, layout, groups)


@pytest.mark.parametrize(
    ("size", "stride", "channels", "features"),
    [(7, 2, 3, 10), (3, 1, 32, 32), (3, 2, 16, 64), (1, 2, 48, 128)],
)
def test_a_convolution_is_xlas(size, stride, channels, features):
    maps, kernel, bias = normal(3, 13, 9, channels), normal(size, size, channels, features), normal(features)
    found = run(lambda maps: layers.Convolution(kernel, bias)(maps, stride), maps)
    np.testing.assert_allclose(found[..., :features], by_xla(maps, kernel, stride) + bias, atol=2e-4)
    assert not found[..., features:].any()


@pytest.mark.skipif(not has_integer_kernels(), reason="int8 needs VNNI or AVX2")
@pytest.mark.parametrize(("size", "features"), [(1, 64), (3, 64), (3, 16)])
def test_int8_is_exact_where_inputs_are_whole_steps(size, features):
    levels = GENERATOR.integers(0, LEVELS + 1, (2, 6, 7, features)).astype(np.float32)
    levels[..., 3] = LEVELS
    kernel = GENERATOR.integers(-127, 128, (size, size, features, features), np.int8)
    steps, scales, bias = 1 + abs(normal(features)), abs(normal(features)) / 1e4, normal(features)
    gains = np.float32([0.1, 30])[:, None, None, None]
    maps, layer = levels * steps * gains, layers.Convolution(kernel, bias, steps, scales)
    expected = by_xla(levels, np.float32(kernel), 1) * gains * scales + bias + maps
    found = run(lambda maps: layer(maps, relu=True, shortcut=maps), maps)
    np.testing.assert_allclose(found, np.maximum(expected, 0), rtol=1e-4, atol=1e-3)
    np.testing.assert_array_equal(run(layer, 0 * maps)[0, 0, 0], bias)


@pytest.mark.parametrize("shape", [(2, 5, 4, 32), (1, 1, 1, 16)])
def test_a_depthwise_convolution_is_xlas(shape):
    maps, kernel, bias = normal(*shape), normal(3, 3, shape[3]), normal(shape[3])
    found = run(lambda maps: layers.depthwise(maps, kernel, bias, relu=False), maps)
    np.testing.assert_allclose(found, by_xla(maps, kernel[:, :, None], 1, shape[3]) + bias, atol=1e-5)


def test_pools_by_hand():
    maps = np.arange(9, dtype=np.float32).reshape(1, 3, 3, 1).repeat(16, axis=3)
    for layer, expected in [
        (layers.average_pool, [[2]]),
        (lambda maps: layers.max_pool(maps, 3), [[4, 5], [7, 8]]),
        (lambda maps: layers.cell_means(maps, 2), [[4 / 3, 8 / 3], [16 / 3, 20 / 3]]),
    ]:
        np.testing.assert_allclose(run(layer, maps)[0, :, :, 5], expected, rtol=1e-6)


def test_weights_that_do_not_fit_are_refused_before_memory_is_touched():
    with pytest.raises(ValueError, match="do not fit"):
        run(layers.Convolution(normal(3, 3, 32, 16), normal(16)), normal(1, 4, 4, 16))
    with pytest.raises(ValueError, match="do not fit"):
        layers.Convolution(normal(3, 3, 16, 32), normal(16))
    with pytest.raises(ValueError, match="do not fit"):
        layers.Convolution(normal(3, 3, 16, 16), normal(16, 0))


def test_maps_that_shrink_to_nothing_are_refused():
    with pytest.raises(ValueError, match="too small"):
        run(lambda maps: layers.cell_means(layers.average_pool(maps), 1), normal(1, 1, 4, 16))


def test_a_generic_processor_has_no_special_instructions(monkeypatch):
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    monkeypatch.delenv("NUMBA_CPU_FEATURES", raising=False)
    assert not cpu_features.__wrapped__()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86 processors")
@pytest.mark.skipif("NUMBA_CPU_FEATURES" in os.environ, reason="it runs the others itself")
@pytest.mark.parametrize("features", [{"avx", "avx2", "fma", "avxvnni"}, {"sse2"}])
def test_processors_with_narrower_vectors_agree(features):
    listed = ",".join(f"+{name}" for name in sorted(features & cpu_features()))
    other = os.environ | {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": listed}
    done = subprocess.run([sys.executable, "-m", "pytest", "-q", __file__], env=other, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()
