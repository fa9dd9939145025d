import numpy as np
import pytest

from facejax.networks.attributes import pool
from facejax.networks.evidence import evidence, linearize_maps
from facejax.networks.layout import Layout, Tap


def test_a_map_sums_to_the_winners_lead_beyond_a_mean_photo():
    generator = np.random.default_rng(0)
    taps = Tap(3, 4), Tap(4, 1)
    maps = {"stage3_grid4": generator.random((3, 6, 7, 5)), "stage4_grid1": generator.random((3, 3, 4, 8))}
    features = {tap.name: np.asarray(pool(maps[tap.name], tap.grid)) for tap in taps}
    kernels = {name: generator.normal(size=(values.shape[1], 5)) for name, values in features.items()}
    centres = {name: values.mean(axis=0) for name, values in features.items()}
    logits = sum((features[name] - centres[name]) @ kernels[name] for name in features)
    winners = np.array([[0, 2], [1, 0], [1, 1]])
    found = evidence(taps, maps, kernels, centres, [slice(0, 2), slice(2, 5)], winners)
    assert found.shape == (3, 2, 6, 7)
    leads = logits[np.arange(3), 2 + winners[:, 1]] - logits[:, 2:].mean(axis=1)
    np.testing.assert_allclose(found[:, 1].sum(axis=(1, 2)), leads, atol=1e-4)


@pytest.mark.parametrize("grid", [1, 2])
def test_a_cropped_taps_map_lies_in_its_crop_and_sums_to_the_lead_on_square_roots(grid):
    generator, tap = np.random.default_rng(0), Tap(4, grid, scale=0.5, crop=0.5)
    layout = Layout("tiny_random", 1, (tap,), "float32", "float32", 2, square_root=True)
    maps = generator.random((3, 4, 4, 8)) * (np.arange(8) > 0)  # one channel never fires
    kernel = generator.normal(size=(8 * grid**2, 2))
    logits = np.sqrt(np.asarray(pool(maps, grid)) + 1e-4) @ kernel
    linearized = {tap.name: linearize_maps(layout, tap, maps)}
    actual = evidence([tap], linearized, {tap.name: kernel}, {}, [slice(0, 2)], np.zeros((3, 1), int))[:, 0]
    expected = logits[:, 0] - logits.mean(axis=1)
    np.testing.assert_allclose(actual.sum(axis=(1, 2)), expected, atol=1e-4)
    np.testing.assert_allclose(actual[:, 4:12, 4:12].sum(axis=(1, 2)), expected, atol=1e-4)
