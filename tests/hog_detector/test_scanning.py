import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from facejax.features.hog import hog
from facejax.hog_detector import HogDetector, scanning, windows
from facejax.hog_detector.scanning import Pyramid, padded, scan

GENERATOR = np.random.default_rng(0)
LEVEL = GENERATOR.integers(0, 256, (620, 61), np.uint8)
TEMPLATE = GENERATOR.normal(size=(10, 10, 31)).astype(np.float32)


@pytest.mark.parametrize(("width", "cells"), [(61, 10), (30, 10), (61, 7)])
def test_a_scan_in_bands_is_one_correlation(monkeypatch, width, cells):
    level, template = LEVEL[:, :width], TEMPLATE[:cells, :cells]
    monkeypatch.setattr(scanning, "_BAND_PIXELS", 1)
    views = sliding_window_view(hog(padded(level, 3)[None], 3)[0], template.shape)
    expected = np.einsum("yxzijk,ijk->yx", views, template)
    np.testing.assert_allclose(scan(level, template, 3, -np.inf)[1], expected.ravel(), atol=1e-3)


def test_peaks_are_the_windows_that_beat_all_around_them():
    corners, responses = scan(LEVEL, TEMPLATE, 3, 0)
    around = abs(corners[:, None] - corners).max(axis=2) <= 3
    expected = corners[responses >= (around * responses).max(axis=1)]
    assert 10 < len(expected) < len(corners)
    np.testing.assert_array_equal(scan(LEVEL, TEMPLATE, 3, 0, peaks=True)[0], expected)


def test_a_mined_patch_has_the_features_that_the_scan_saw():
    corners, responses = scan(LEVEL, TEMPLATE, 3, -np.inf)
    inside = np.flatnonzero(((corners >= 3) & (corners <= [61 - 39, 620 - 39])).all(axis=1))[::20]
    features = windows.describe(windows.cut(LEVEL, corners[inside], 3), 3, False, False)
    again = (features * windows.FEATURE_UNIT * TEMPLATE).sum(axis=(1, 2, 3))
    np.testing.assert_allclose(again, responses[inside], atol=0.12)
    assert responses[inside].std() > 2


def test_stretching_makes_a_faint_window_count_like_a_clear_one():
    faint = np.zeros((1, 48, 48), np.uint8)
    faint[:, 24, 24] = 1
    clear, stretched, plain = (
        windows.describe(patch, 3, True, stretch).astype(int)
        for patch, stretch in ((faint * 255, False), (faint, True), (faint, False))
    )
    assert abs(stretched - clear).max() <= 1 < abs(plain - clear).max()


def test_the_pyramid_runs_from_the_smallest_face_to_one_that_fills_the_photo():
    shapes = [level.shape for level in Pyramid(18, 1, ()).levels(np.zeros((144, 200), np.uint8))]
    assert shapes == [(288, 400), (144, 200), (72, 100), (36, 50)]


@pytest.mark.parametrize("shape", [(1, 1), (5, 900), (26, 26), (40, 30, 3), (30, 700, 4)])
def test_boxes_stay_within_a_photo_of_any_shape(shape):
    detector = HogDetector(TEMPLATE, 0, 3, Pyramid(28, 4, ()), -1e9, True)
    boxes, scores = detector.detect(GENERATOR.integers(0, 256, shape, np.uint8))
    assert boxes.shape == (len(scores), 4)
    assert bool(len(boxes)) == (min(shape[:2]) > 22)
    assert ((boxes >= 0) & (boxes <= shape[1::-1] * 2)).all()
