import cv2
import numpy as np
import pytest

from facejax.detector import Faces, detect_faces, main_faces
from facejax.detector.faces import rotate_faces
from facejax.detector.orientation import classify_orientations
from facejax.faces.boxes import overlaps
from facejax.faces.scenes import clutter


def rotate_image(image, quarter_turns):
    return np.ascontiguousarray(np.rot90(image, quarter_turns))


@pytest.mark.parametrize("quarter_turns", range(-1, 5))
def test_rotated_coordinates_follow_numpy_rot90(quarter_turns):
    image = np.zeros((20, 30))
    image[2:7, 11:19], image[4, 12] = 1, 2
    faces = Faces(np.array([[11.0, 2, 19, 7]]), np.ones(1), np.tile([12.5, 4.5], (1, 5, 1)))
    rotated, rotated_image = rotate_faces(faces, image.shape, quarter_turns), np.rot90(image, quarter_turns)
    pixels = np.argwhere(rotated_image)[:, ::-1]
    np.testing.assert_array_equal(rotated.boxes[0], [*pixels.min(axis=0), *(pixels.max(axis=0) + 1)])
    np.testing.assert_array_equal(rotated.points[0, :1], np.argwhere(rotated_image == 2)[:, ::-1] + 0.5)


@pytest.mark.parametrize("quarter_turns", range(4))
def test_classes_count_clockwise_quarter_turns(portrait, quarter_turns):
    face = rotate_faces(detect_faces(portrait), portrait.shape, -quarter_turns)
    probabilities = classify_orientations(rotate_image(portrait, -quarter_turns), face)
    assert probabilities[0, quarter_turns] > 0.9


@pytest.mark.parametrize("detect", [detect_faces, main_faces])
@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_rotated_photo_gives_the_upright_faces(portrait, rendered_portraits, detect, quarter_turns):
    for image in [portrait[:400], *rendered_portraits]:
        expected = rotate_faces(detect(image), image.shape, quarter_turns)
        faces = detect(rotate_image(image, quarter_turns))
        assert len(faces) == 1
        np.testing.assert_allclose(faces.points, expected.points, atol=0.01)
        np.testing.assert_allclose(faces.boxes, expected.boxes, atol=0.01)


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_small_faces_of_a_rotated_group_are_found(portrait, quarter_turns):
    scene = clutter(0, 900)[:600]
    scene[300:428, 100:484] = np.tile(
        cv2.resize(portrait, (128, 128), interpolation=cv2.INTER_AREA), (1, 3, 1)
    )
    rotated = rotate_image(scene, quarter_turns)
    faces = rotate_faces(detect_faces(rotated), rotated.shape, -quarter_turns)
    np.testing.assert_allclose(np.sort(faces.centres, axis=0), [[156, 330], [284, 330], [412, 330]], atol=4)
    assert np.abs(faces.tilts).max() < 0.3


def test_one_inverted_face_does_not_rotate_a_group(portrait):
    head = portrait[:250, 100:350]
    faces = detect_faces(np.hstack([head, head, rotate_image(head, 2)]))
    np.testing.assert_allclose(faces.tilts[faces.centres[:, 0] < 500], [0, 0], atol=0.3)


@pytest.mark.parametrize("threshold", [0.1, 0.9])
def test_orientation_does_not_depend_on_threshold(portrait, pupils, threshold):
    faces = detect_faces(rotate_image(portrait, 2), threshold)
    np.testing.assert_allclose(faces.points[0, :2], 512 - pupils, atol=4)
    assert (faces.scores >= threshold).all()


def test_underexposed_faces_are_found(rendered_portraits):
    for image in rendered_portraits:
        assert overlaps(detect_faces(image // 40).boxes, detect_faces(image).boxes).max(initial=0) > 0.7


def test_small_dim_profiles_with_occluded_eyes_are_found(shared_data):
    paths = sorted((shared_data / "london").glob("*profile/*.jpg"))[::20]
    found_count = 0
    for path in paths:
        image = cv2.resize(cv2.imread(str(path)), (120, 120), interpolation=cv2.INTER_AREA)
        gray = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2RGB)
        face = detect_faces(gray)[:1]
        x, y = face.points[0, :2].mean(axis=0).astype(int)
        gray[y - 5 : y + 5, x - 18 : x + 18] = 20
        found_count += overlaps(detect_faces(gray // 3).boxes, face.boxes).max(initial=0) > 0.3
    assert found_count >= 0.8 * len(paths)
