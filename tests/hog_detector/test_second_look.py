import numpy as np
import pytest

from facejax.faces.boxes import suppress
from facejax.hog_detector import second_look, windows
from facejax.hog_detector.second_look import SecondLook, kernel_shapes, pooled
from facejax.hog_detector.second_look_training import fit_network, log_odds


@pytest.mark.parametrize("templates", [1, 64])
def test_the_compiled_network_is_the_one_that_is_trained(templates):
    generator = np.random.default_rng(1)
    kernels = [generator.normal(0.002, 0.1, shape).astype("f") for shape in kernel_shapes(templates)]
    biases = [generator.normal(0, 0.1, kernel.shape[3]).astype("f") for kernel in kernels]
    patches = generator.integers(0, 256, (40, 48, 48), np.uint8)
    expected = log_odds(list(zip(kernels, biases, strict=True)), windows.features(patches, 3))
    assert expected.std() > 0.005
    np.testing.assert_allclose(SecondLook(kernels, biases).log_odds(patches), expected, atol=1e-4)


def test_it_learns_what_no_linear_template_can():
    """Whether the stripes of the upper half run the same way as those of the lower."""
    generator = np.random.default_rng(0)
    ways, stripes = generator.integers(2, size=(2, 2200)), np.tile(np.arange(48) // 3 % 2 * 100, (48, 1))
    upper, lower = np.array([stripes, stripes.T])[ways]
    patches = np.hstack([upper[:, :24], lower[:, 24:]]) + generator.integers(60, size=upper.shape)
    patches, alike = patches.astype(np.uint8), ways[0] == ways[1]
    fitted = fit_network(windows.describe(patches[200:], 3), alike[200:], 16, generator)
    np.testing.assert_array_equal(fitted.log_odds(patches[:200]) > 0, alike[:200])


def test_windows_on_one_face_vote_on_its_box_and_add_up():
    boxes = np.array([[100.0, 0, 140, 40], [0, 0, 40, 40], [4, 0, 44, 40], [200, 0, 240, 40]])
    found, scores = pooled(boxes, np.array([2 * np.log(3.5), 2 * np.log(3), 0, -20]))
    np.testing.assert_allclose(found, [[1, 0, 41, 40], boxes[0]])
    np.testing.assert_allclose(scores, np.log([4, 3.5]) / 4)


def test_without_votes_pooling_is_suppression(monkeypatch):
    monkeypatch.setattr(second_look, "_SAME_FACE", 0.999)
    generator = np.random.default_rng(0)
    corners, evidence = generator.uniform(0, 300, (300, 2)), generator.normal(size=300)
    boxes = np.hstack([corners, corners + generator.uniform(20, 80, (300, 1))])
    np.testing.assert_allclose(pooled(boxes, evidence)[0], boxes[suppress(boxes, evidence)])
