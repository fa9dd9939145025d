"""Moving a person from a plain backdrop into a cluttered scene."""

import functools

import cv2
import numpy as np

from facejax.faces.backdrop import Cutout, cut_out

_SHIFTS = (0.05, 0.2)  # as shares of the width
_SHOULDER_SLOPE = 0.5  # pixels down for each pixel outwards, at the frame's edge
_SHOULDER_REACH = 0.1  # how far a shoulder goes on past the frame before it drops, as a share of the width
_CLUTTER_COUNT, _CLUTTER_SIDE = 32, 256
_JPEG_QUALITIES = (50, 90)


def augment_portrait(image: np.ndarray, scale: float, generator: np.random.Generator) -> np.ndarray | None:
    """Returns the person before generated clutter, resized by `scale` and compressed as a snapshot is.

    Returns None if `image` has no plain backdrop.
    """
    cutout = cut_out(image)
    if cutout is None:
        return None
    scene = _get_cached_clutter(int(generator.integers(_CLUTTER_COUNT)))
    height, width = image.shape[:2]
    composite = cutout.over(_random_crop(scene, height, width, generator))
    small = cv2.resize(composite, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    quality = cv2.IMWRITE_JPEG_QUALITY, int(generator.integers(*_JPEG_QUALITIES))
    return cv2.imdecode(cv2.imencode(".jpg", small[..., ::-1], quality)[1], cv2.IMREAD_COLOR_RGB)


@functools.cache
def _get_cached_clutter(seed: int) -> np.ndarray:
    return clutter(seed, _CLUTTER_SIDE)


def place_in_scene(image: np.ndarray, scene: np.ndarray, generator: np.random.Generator) -> np.ndarray | None:
    """The person, shifted sideways, before a random crop of the scene; None without a plain backdrop."""
    cutout = cut_out(image)
    if cutout is None:
        return None
    height, width = image.shape[:2]
    distance = max(1, round(generator.uniform(*_SHIFTS) * width))
    if generator.random() < 0.5:
        shifted = _shifted_right(cutout, distance)
    else:
        shifted = _flipped(_shifted_right(_flipped(cutout), distance))
    return shifted.over(_random_crop(scene, height, width, generator))


def clutter(seed: int, size: int) -> np.ndarray:
    """A generated [size, size, 3] scene of overlapping shapes, many small and few large, as in real ones."""
    generator = np.random.default_rng(seed)
    palette = generator.uniform(20, 235, (6, 1)) + generator.normal(0, 40, (6, 3))
    scene = cv2.resize(palette.reshape(3, 2, 3).clip(0, 255).astype(np.uint8), (size, size))
    for rank in range(1, 250):
        reach = 0.7 * size / rank**0.55
        centre, turn = generator.uniform(0, size, 2), generator.uniform(0, 180)
        box = (centre.tolist(), (reach, reach * generator.uniform(0.08, 1)), turn)
        colour = (generator.choice(palette) + generator.normal(0, 18, 3)).tolist()
        if generator.random() < 0.5:
            cv2.ellipse(scene, box, colour, cv2.FILLED, cv2.LINE_AA)
        else:
            cv2.fillConvexPoly(scene, cv2.boxPoints(box).astype(np.int32), colour, cv2.LINE_AA)
    shade = sum(cv2.resize(generator.normal(0, 0.08, (cells, cells)), (size, size)) for cells in (4, 16, 96))
    return (scene * np.atleast_3d(1 + shade)).clip(0, 255).astype(np.uint8)


def _random_crop(scene: np.ndarray, height: int, width: int, generator: np.random.Generator) -> np.ndarray:
    scale = generator.uniform(0.6, 1) * min(scene.shape[0] / height, scene.shape[1] / width)
    rows, columns = max(1, int(height * scale)), max(1, int(width * scale))
    top, left = generator.integers([scene.shape[0] - rows + 1, scene.shape[1] - columns + 1])
    method = cv2.INTER_AREA if scale > 1 else cv2.INTER_CUBIC
    return cv2.resize(scene[top : top + rows, left : left + columns], (width, height), interpolation=method)


def _flipped(cutout: Cutout) -> Cutout:
    return Cutout(cv2.flip(cutout.colour, 1), cv2.flip(cutout.clearness, 1))


def _shifted_right(cutout: Cutout, distance: int) -> Cutout:
    """Whatever the left edge had cut off is carried on along a falling curve, as a shoulder would go."""
    height, width = cutout.colour.shape[:2]
    x, y = np.meshgrid(np.arange(width) - distance, np.arange(height))
    beyond = np.maximum(-x, 0)
    fall = _SHOULDER_SLOPE * beyond * (1 + (beyond / (_SHOULDER_REACH * width)) ** 2)
    columns, rows = np.maximum(x, 0).astype(np.float32), (y - fall).astype(np.float32)
    return Cutout(
        cv2.remap(cutout.colour, columns, rows, cv2.INTER_LINEAR, borderValue=(0, 0, 0)),
        cv2.remap(cutout.clearness, columns, rows, cv2.INTER_LINEAR, borderValue=(255, 255, 255)),
    )
