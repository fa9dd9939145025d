import cv2
import numpy as np

from facejax.detector.landmarks import POINTS, PUPILS
from facejax.faces.steadying import steadied

GENERATOR = np.random.default_rng(0)
PLACES = GENERATOR.uniform(40, 80, (POINTS, 2))
PLACES[PUPILS] = (35, 50), (85, 50)


def test_jitter_goes_and_movement_stays_even_where_the_face_is_lost():
    texture = cv2.GaussianBlur(GENERATOR.integers(0, 256, (128, 128, 3), np.uint8), (0, 0), 1.2)
    shifts = np.array([0, 0, 1, 2, 3, 4, 4, 4, 3, 2, 1, 0] * 2)
    truth = PLACES + shifts[:, None, None] * (1, 0)
    marks, found = truth + GENERATOR.normal(0, 1, truth.shape), ~np.isin(np.arange(24), range(2, 11))
    marks[~found] = PLACES
    frames = [np.roll(texture, shift, axis=1) for shift in shifts]
    assert (
        np.abs(steadied(marks.astype(np.float32), frames, found, 25, marks.astype(np.float32)) - truth).mean()
        < 0.3
    )


def test_landmarks_stay_as_they_are_with_no_picture_to_follow():
    for count in (1, 5):
        marks = (PLACES + GENERATOR.normal(0, 1, (count, POINTS, 2))).astype(np.float32)
        frames = np.zeros((count, 128, 128, 3), np.uint8)
        np.testing.assert_allclose(steadied(marks, frames, np.ones(count, bool), 25, marks), marks)
