import numpy as np
import pytest
from skimage import data

from facejax.media.images import read_image
from tfds_builders.drawing.portraits import portraits


@pytest.fixture(scope="session")
def portrait():
    return data.astronaut()


@pytest.fixture(scope="session")
def pupils():
    """The portrait's, read from an enlargement."""
    return np.array([[203.5, 101], [246.7, 103.3]])


@pytest.fixture(scope="session")
def rendered_portraits():
    """Three people, each in a different pose."""
    return [read_image(portrait.render()) for portrait in portraits(3, seed=0)[::19]]
