import numpy as np
import pytest

from facejax.features.hog import cell_histograms, hog

# VLFeat 0.9.21's output for the pattern below, with cells of 4: one cell, and each cell's sum.
CORNER = """0.2114 0 0 0.3544 0 0.0073 0.0241 0.0287 0.0305 0.0909 0.3864 0.2928 0 0 0 0 0 0.2486
0.3022 0.3864 0.2928 0.3544 0 0.0073 0.0241 0.0287 0.2791 0.1545 0.2302 0.1748 0.2300"""
SUMS = "1.362 2.558 3.065 4.139 2.859 4.123 5.233 4.679 3.879 5.879 4.680 5.710 1.911 2.716 2.697 3.278"


def test_matches_vlfeat():
    y, x = np.mgrid[:14, :17]
    cells = hog(((3 * x * x + 5 * y * y + 7 * x * y) % 256).astype(np.uint8)[None], 4)[0]
    np.testing.assert_allclose(cells[0, 3], np.array(CORNER.split(), float), atol=1e-4)
    np.testing.assert_allclose(cells.sum(axis=-1).ravel(), np.array(SUMS.split(), float), atol=1e-3)


@pytest.mark.parametrize(
    ("size", "cell", "cells"),
    [((36, 36), 6, (6, 6)), ((37, 20), 3, (12, 7)), ((2, 9), 6, (0, 2)), ((1, 1), 1, (1, 1))],
)
def test_a_batch_of_any_size_is_its_images_one_by_one(size, cell, cells):
    images = np.random.default_rng(0).integers(0, 256, (3, *size), np.uint8)
    together = hog(images, cell)
    assert together.shape == (3, *cells, 31)
    np.testing.assert_array_equal(together, np.concatenate([hog(image[None], cell) for image in images]))


@pytest.mark.parametrize(("size", "cell"), [((13, 70), 4), ((20, 9), 3), ((5, 5), 6)])
def test_a_pixel_counts_for_a_cell_by_its_distance_from_the_centre(size, cell):
    generator = np.random.default_rng(0)
    bins, weights = generator.integers(0, 5, (2, *size)), generator.random((2, *size))
    histograms = cell_histograms(bins, weights, 5, cell)
    down, across = (
        (1 - abs((np.arange(side) + 0.5) / cell - 0.5 - np.arange(count)[:, None])).clip(0)
        for side, count in zip(size, histograms.shape[1:], strict=False)
    )
    expected = np.einsum("ry,cx,iyx,iyxb->ircb", down, across, weights, np.eye(5)[bins])
    np.testing.assert_allclose(histograms, expected, atol=1e-5)
