import cv2
import numpy as np
import pytest

from facejax.data.schema import Attribute
from facejax.evaluation.shift import shift_images, summarize_shift


@pytest.mark.parametrize("direction", [1, -1])
def test_shift_matches_opencv(direction):
    images = np.random.default_rng(0).integers(0, 256, (2, 100, 50, 3), np.uint8)
    matrix = np.array([[1, 0, 2 * direction], [0, 1, 4 * direction]], float)
    expected = [cv2.warpAffine(image, matrix, (50, 100), borderMode=cv2.BORDER_REPLICATE) for image in images]
    np.testing.assert_array_equal(shift_images(images, direction), expected)


def test_summary_takes_the_worse_direction_over_labelled_examples():
    scores = np.eye(2)[[[0, 1, 1, 0, 0], [0, 0, 0, 0, 0]]]
    summary = summarize_shift((Attribute("kind", ("a", "b")),), scores, np.array([[0], [1], [1], [1], [-1]]))
    assert summary == {"shift": 0.04, "accuracy": 0.25, "attributes": {"kind": 0.25}}
