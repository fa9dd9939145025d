import cv2
import numpy as np
import pytest

from facejax.detector import detect_faces
from facejax.faces.alignment import frame
from facejax.faces.finding import find_faces, rank_faces
from facejax.faces.scenes import clutter


def resize_square(image, side):
    return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)


def crop_primary_face(found):
    return frame(found.points[0], 64, eye_height=0.45, margin=0.2).cut(found.image).astype(float)


@pytest.mark.parametrize("quarter_turns", range(4))
def test_rotated_photo_gives_the_upright_crop(rendered_portraits, quarter_turns):
    for image in rendered_portraits:
        found = find_faces(np.rot90(image[:, 20:], -quarter_turns))
        assert found.quarter_turns == quarter_turns
        assert np.abs(crop_primary_face(found) - crop_primary_face(find_faces(image[:, 20:]))).mean() < 5


@pytest.mark.parametrize("degrees", [-20, 20])
def test_tilted_head_does_not_rotate_the_photo(rendered_portraits, degrees):
    for image in rendered_portraits:
        matrix = cv2.getRotationMatrix2D((128, 128), degrees, 1)
        found = find_faces(cv2.warpAffine(image, matrix, (256, 256), borderMode=cv2.BORDER_REPLICATE))
        assert (len(found.boxes), found.quarter_turns) == (1, 0)


def test_larger_false_positive_is_not_the_primary_face(rendered_portraits):
    scene = cv2.resize(clutter(95, 320), (960, 960))
    scene[600:700, 100:200] = resize_square(rendered_portraits[0], 100)
    faces = detect_faces(scene)
    assert faces.centres[faces.sizes.argmax(), 0] > 500  # the clutter is the largest detection
    found = find_faces(scene)
    assert len(found.boxes) == len(faces)
    np.testing.assert_allclose(found.boxes[0].reshape(2, 2).mean(axis=0), [150, 645], atol=15)


def test_largest_real_face_is_primary_despite_a_lower_score(portrait, rendered_portraits):
    image = np.hstack([portrait[:256, 100:356], rendered_portraits[0]])
    assert (detect_faces(image).centres[:, 0] > 256).tolist() == [False, True]  # by descending score
    assert (find_faces(image).boxes[:, 0] > 256).tolist() == [True, False]


@pytest.mark.parametrize(
    ("sizes", "weights", "expected"),
    [
        ([], [], []),
        ([50, 90, 70], [1, 1, 1], [1, 2, 0]),
        ([50, 90, 70], [1, 0.25, 0.25], [0, 1, 2]),
        ([20, 200], [1, 0.25], [1, 0]),
    ],
)
def test_primary_face_precedes_the_rest_by_size(sizes, weights, expected):
    assert rank_faces(np.array(sizes), np.array(weights)).tolist() == expected
