from concurrent.futures import ThreadPoolExecutor

import cv2
import numba
import numpy as np
import pytest
from skimage import data

from facejax.detector import detect_faces, main_faces, yunet
from facejax.detector.backend import run_yunet
from facejax.faces.scenes import clutter
from facejax.media.images import as_rgb, read_image

# What cv2.FaceDetectorYN gives with the original ONNX file: x, y, width, height, five points, score.
OPENCV = [79.887, 64.377, 90.431, 112.287, 103.111, 103.646, 147.031, 104.607, 124.026, 127.302]
OPENCV += [103.205, 143.212, 141.78, 143.975, 0.938]


def test_the_converted_network_answers_as_opencv_does(portrait):
    [outputs] = run_yunet(portrait[None, :256, 100:356])
    best = yunet.scores(outputs).argmax(keepdims=True)
    sides, places = yunet.places(outputs[best], best, (256, 256))
    found = [*(places[0, 0] - sides[0] / 2), *sides[0], *places[0, 1:].ravel(), *yunet.scores(outputs[best])]
    np.testing.assert_allclose(found, OPENCV, atol=0.01)


@pytest.mark.parametrize("find", [detect_faces, main_faces])
@pytest.mark.parametrize(("degrees", "scale"), [(0, 1), (30, 1), (-30, 0.5), (15, 0.35), (0, 4.5)])
def test_eyes_are_found_at_any_tilt_and_size(portrait, pupils, find, degrees, scale):
    matrix = cv2.getRotationMatrix2D((225, 120), degrees, scale)
    matrix[:, 2] += (30, 130)
    faces = find(cv2.warpAffine(portrait, matrix, (512, 512)))
    expected = (pupils - 0.5) @ matrix[:, :2].T + matrix[:, 2] + 0.5
    assert len(faces) == 1
    assert np.linalg.norm(faces.points[0, :2] - expected, axis=1).max() < 0.1 * 43 * scale
    assert ((faces.boxes >= 0) & (faces.boxes <= 512)).all()


@pytest.mark.parametrize("side", [45, 70, 110, 190, 260, 330])
def test_each_face_of_a_crowd_is_found_once_wherever_the_tiles_meet(portrait, side):
    head = cv2.resize(portrait[10:230, 115:335], (side, side), interpolation=cv2.INTER_AREA)
    rows, columns = 700 // side, 1500 // side
    faces = detect_faces(np.tile(head, (rows, columns, 1)))
    assert len({tuple(cell) for cell in faces.centres // side}) == len(faces) == rows * columns
    assert (np.diff(faces.scores) <= 0).all()


def test_a_large_face_across_tiles_gets_its_whole_box(portrait):
    for shift in range(0, 400, 20):  # 1,000 pixels take two tiles each way, which meet in the middle
        matrix = np.array([[2, 0, -140.0 + shift], [0, 2, 80 + shift]])
        faces = detect_faces(cv2.warpAffine(portrait, matrix, (1000, 1000)))
        np.testing.assert_allclose(faces.boxes - 80 - shift, [[140, 128, 321, 353]], atol=30)


def test_a_photo_of_a_new_size_compiles_nothing(portrait):
    detect_faces(portrait)
    with numba.core.event.install_recorder("numba:compiler_lock") as recorder:
        assert all(len(detect_faces(cv2.resize(portrait, size))) for size in [(333, 301), (905, 777)])
        assert not recorder.buffer
        numba.njit(lambda: 0)()
        assert recorder.buffer


def test_the_glance_reports_a_second_large_face(portrait):
    assert len(main_faces(np.hstack([portrait[:300, 100:350], portrait[:300, 350:100:-1]]))) == 2


def test_the_glance_falls_back_on_the_search_for_a_small_face(portrait):
    scene = clutter(0, 900)
    scene[600:728, 100:228] = portrait[::4, ::4]
    np.testing.assert_allclose(main_faces(scene).centres, [[156, 630]], atol=4)


@pytest.mark.parametrize("find", [detect_faces, main_faces])
def test_photos_without_faces_give_empty_arrays(find):
    blanks = [np.zeros((*shape, 3), np.uint8) for shape in [(1, 1), (2, 3000), (3000, 1)]]
    for image in [*blanks, data.coffee(), data.rocket(), as_rgb(data.text())]:
        faces = find(image)
        assert (faces.boxes.shape, faces.scores.shape, faces.points.shape) == ((0, 4), (0,), (0, 5, 2))


def test_threads_and_other_photos_change_nothing(portrait):
    photos = [portrait[: 300 + 30 * step, : 500 - 20 * step] for step in range(7)]
    alone = [detect_faces(photo, 0.2) for photo in photos]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda photo: detect_faces(photo, 0.2), photos[::-1]))[::-1]
    np.testing.assert_equal(list(map(vars, together)), list(map(vars, alone)))


def test_profiles_are_found(shared_data):
    for path in sorted((shared_data / "london").glob("*profile/*.jpg"))[::20]:
        assert len(main_faces(read_image(path))) == 1
