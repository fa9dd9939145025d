"""A view cut from a photo at any place, scale and tilt, and the way back to the photo's pixels."""

import dataclasses
import math

import cv2
import numpy as np


@dataclasses.dataclass(frozen=True)
class View:
    x: float  # of the centre, in the photo
    y: float
    side: float  # in pixels of the photo
    size: int  # in pixels of the view
    tilt: float = 0.0  # radians clockwise; what is tilted by this much comes out upright
    mirrored: bool = False
    rows: int = 0  # of a view that is not square; `side` and `size` are then its width

    @property
    def step(self) -> float:
        return self.side / self.size

    @property
    def shape(self) -> tuple[int, int]:
        """Its width and height."""
        return self.size, self.rows or self.size

    def scaled(self, scale: float) -> View:
        """The same view, of a copy of the photo that is `scale` times as large."""
        return dataclasses.replace(self, x=self.x * scale, y=self.y * scale, side=self.side * scale)

    def _axes(self) -> tuple[tuple[float, float], ...]:
        """Where one pixel to the right, and one pixel down, lead in the photo; and where the corner is."""
        cosine, sine = self.step * math.cos(self.tilt), self.step * math.sin(self.tilt)
        right, (width, height) = (-cosine, -sine) if self.mirrored else (cosine, sine), self.shape
        corner = (
            self.x - (right[0] * width - sine * height) / 2,
            self.y - (right[1] * width + cosine * height) / 2,
        )
        return right, (-sine, cosine), corner

    def to_photo(self, points: np.ndarray) -> np.ndarray:
        axes = np.array(self._axes())
        return points @ axes[:2] + axes[2]

    def from_photo(self, points: np.ndarray) -> np.ndarray:
        axes = np.array(self._axes())
        return (points - axes[2]) @ axes[:2].T / self.step**2

    def cut(self, image: np.ndarray, fill: int = 0, reflect: bool = False) -> np.ndarray:
        """[height, width, 3]; beyond the photo, the grey `fill` or, with `reflect`, its mirror image."""
        (right, down, corner), (width, height), step = self._axes(), self.shape, self.step
        across, along = (
            (abs(right[axis]) * width + abs(down[axis]) * height) / 2 + 2 * step + 1 for axis in (0, 1)
        )
        origin = left, top = max(0, int(self.x - across)), max(0, int(self.y - along))
        part = image[top : max(0, int(self.y + along)), left : max(0, int(self.x + across))]
        shrunk = 1
        # Interpolation alone would skip pixels. Exact halving is many times quicker than other averages.
        while step >= 1.9 * shrunk and min(part.shape[:2]) >= 2:
            rows, columns = part.shape[0] // 2, part.shape[1] // 2
            part = cv2.resize(part[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
            shrunk *= 2
        if not part.size:
            return np.full((height, width, 3), fill, np.uint8)
        matrix = [
            (one / shrunk, other / shrunk, (start + (one + other) / 2 - edge) / shrunk - 0.5)
            for one, other, start, edge in zip(right, down, corner, origin, strict=True)
        ]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        border = cv2.BORDER_REFLECT_101 if reflect else cv2.BORDER_CONSTANT
        return cv2.warpAffine(
            part, np.array(matrix), self.shape, flags=flags, borderMode=border, borderValue=(fill,) * 3
        )
