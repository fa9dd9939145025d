"""Random changes that make many patches of one crop, and many scenes of one."""

import cv2
import numpy as np

from facejax.hog_detector.windows import placed

_ZOOM, _TILT, _SHIFT = 1.13, 9, 2.5  # the largest factor, the deviation in degrees, and the most in pixels
_GAMMA, _GAINS, _BLURS, _NOISE = 1.8, (0.5, 1.35), (0.1, 0.9), 9
_GREYS = np.linspace(0, 1, 256, dtype=np.float32)


def face(crop: np.ndarray, side: int, generator: np.random.Generator) -> np.ndarray:
    return _altered(crop, side, generator)


def mistake(crop: np.ndarray, side: int, generator: np.random.Generator) -> np.ndarray:
    """Moved less than a face, or it would lose its likeness to one."""
    return _altered(crop, side, generator, motion=0.4)


def part_of_face(crop: np.ndarray, side: int, generator: np.random.Generator) -> np.ndarray:
    return _altered(crop, side, generator, zoom=generator.uniform(1.7, 3), shift=16)


def upturned_face(crop: np.ndarray, side: int, generator: np.random.Generator) -> np.ndarray:
    return _altered(crop, side, generator, degrees=generator.uniform(70, 290))


def _altered(
    crop: np.ndarray,
    side: int,
    generator: np.random.Generator,
    motion: float = 1,
    zoom: float = 1,
    degrees: float = 0,
    shift: float = _SHIFT,
) -> np.ndarray:
    """Moved and perhaps mirrored; then in other light, blurred and noisy, at down to half the resolution."""
    scale, x, y, mirror, coarse, gamma, noise = generator.uniform(-1, 1, 7).tolist()
    zoom, degrees = zoom * _ZOOM ** (scale * motion), degrees + generator.normal(0, _TILT * motion)
    crop = crop[:, ::-1] if mirror > 0 else crop
    patch = placed(crop, side, zoom, degrees, (x * shift * motion, y * shift * motion))
    small = round(side * (1 - max(coarse, 0) / 2))
    patch = cv2.resize(patch, (small, small), interpolation=cv2.INTER_AREA)
    patch = cv2.LUT(patch, 255 * generator.uniform(*_GAINS) * _GREYS ** (_GAMMA**gamma))
    patch = cv2.GaussianBlur(patch, (5, 5), generator.uniform(*_BLURS))
    patch += _NOISE * noise**2 * generator.standard_normal(patch.shape, np.float32)
    return cv2.resize(patch, (side, side)).clip(0, 255).astype(np.uint8)


def scene(grey: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Turned, stretched, and perhaps mirrored or in negative: to a template, a scene that it has not seen."""
    middle = np.array(grey.shape[::-1]) / 2
    # Half the time by about a right angle, since things made by people stand upright.
    degrees = 90 * generator.integers(4) + generator.choice([3, 45]) * generator.uniform(-1, 1)
    turn = cv2.getRotationMatrix2D((0, 0), degrees, generator.uniform(0.85, 1.3))[:, :2]
    turn[0] *= generator.uniform(0.8, 1.25) * generator.choice([1, -1])
    matrix = np.c_[turn, middle - turn @ middle]
    turned = cv2.warpAffine(grey, matrix, grey.shape[::-1], borderMode=cv2.BORDER_REFLECT_101)
    return 255 - turned if generator.random() < 0.3 else turned
