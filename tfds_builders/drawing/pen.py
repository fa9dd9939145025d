"""Smooth shapes on a canvas."""

import dataclasses
import functools
from collections.abc import Sequence

import cv2
import numpy as np

Colour = tuple[int, ...]
Points = Sequence[tuple[float, float]]


def mix(first: Colour, second: Colour, share: float) -> Colour:
    """`first`, moved `share` of the way to `second`."""
    return tuple(round(start + share * (end - start)) for start, end in zip(first, second, strict=True))


def darker(colour: Colour, share: float) -> Colour:
    return mix(colour, (30, 10, 15), share)


def mirrored(right_half: Points) -> Points:
    """A whole outline, from the half that starts on the centre line or to its right."""
    return [*right_half, *((-x, y) for x, y in reversed(right_half) if x)]


@dataclasses.dataclass(frozen=True, eq=False)
class Pen:
    """Draws in its own coordinates, with y downwards."""

    canvas: np.ndarray
    axes: np.ndarray  # [2, 2]: a step in x and a step in y, in pixels
    origin: np.ndarray

    def moved(self, x: float, y: float, flip: int = 1) -> Pen:
        return Pen(self.canvas, self.axes * [[flip], [1]], self.origin + np.array([x, y]) @ self.axes)

    def narrowed(self, share: float) -> Pen:
        """Draws everything at `share` of its height."""
        return Pen(self.canvas, self.axes * [[1], [share]], self.origin)

    def polygon(self, corners: Points | np.ndarray, colour: Colour) -> None:
        cv2.fillPoly(self.canvas, [self._pixels(corners)], colour)

    def blob(self, corners: Points, colour: Colour) -> None:
        """A polygon with rounded corners; a corner given twice stays sharper."""
        self.polygon(_rounding(len(corners), closed=True) @ corners, colour)

    def oval(self, x: float, y: float, half_width: float, half_height: float, colour: Colour) -> None:
        self.polygon(_CIRCLE * (half_width, half_height) + (x, y), colour)

    def stroke(self, corners: Points, colour: Colour, width: float, closed: bool = False) -> None:
        path = self._pixels(_rounding(len(corners), closed) @ corners)
        cv2.polylines(self.canvas, [path], closed, colour, max(1, round(width * np.hypot(*self.axes[0]))))

    def _pixels(self, points: Points | np.ndarray) -> np.ndarray:
        return np.rint(points @ self.axes + self.origin).astype(np.int32)


_CIRCLE = np.exp(2j * np.pi * np.arange(28) / 28).view(float).reshape(-1, 2)


@functools.cache
def _rounding(corners: int, closed: bool) -> np.ndarray:
    """Three rounds of Chaikin's corner cutting, as a matrix."""
    points = np.eye(corners)
    for _ in range(3):
        following = np.roll(points, -1, axis=0)
        cut = np.stack([3 * points + following, points + 3 * following], axis=1).reshape(-1, corners) / 4
        points = cut if closed else np.vstack([points[:1], cut[:-2], points[-1:]])
    return points
