"""What the detector answers."""

import dataclasses

import numpy as np

# Left and right are the viewer's, here and for the dense landmarks.
LEFT_EYE, RIGHT_EYE, NOSE, LEFT_LIP_CORNER, RIGHT_LIP_CORNER = range(5)
MIRRORED_POINTS = [RIGHT_EYE, LEFT_EYE, NOSE, RIGHT_LIP_CORNER, LEFT_LIP_CORNER]


@dataclasses.dataclass(frozen=True)
class Faces:
    """In pixels, with (0, 0) at the outer corner of the first pixel, whose centre is (0.5, 0.5)."""

    boxes: np.ndarray  # [n, 4]: x1, y1, x2, y2, from the top of the forehead to the chin
    scores: np.ndarray  # [n], in 0..1
    points: np.ndarray  # [n, 5, 2]: x and y of the eyes, the tip of the nose and the lip corners

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: slice | np.ndarray | list[int]) -> Faces:
        return Faces(self.boxes[rows], self.scores[rows], self.points[rows])

    def __setitem__(self, indices: np.ndarray, faces: Faces) -> None:
        self.boxes[indices], self.scores[indices], self.points[indices] = vars(faces).values()

    @property
    def centres(self) -> np.ndarray:
        return (self.boxes[:, :2] + self.boxes[:, 2:]) / 2

    @property
    def sizes(self) -> np.ndarray:
        """The longer side of each box."""
        return (self.boxes[:, 2:] - self.boxes[:, :2]).max(axis=1)

    @property
    def tilts(self) -> np.ndarray:
        """Radians clockwise. From the line between eyes and mouth, which a profile still shows."""
        down = self.points[:, LEFT_LIP_CORNER:].sum(axis=1) - self.points[:, :NOSE].sum(axis=1)
        return np.arctan2(-down[:, 0], down[:, 1])


def rotate_faces(faces: Faces, image_shape: tuple[int, ...], quarter_turns: int) -> Faces:
    """Maps `faces` of an image of `image_shape` to their coordinates in `np.rot90(image, quarter_turns)`."""
    boxes, points, (height, width) = faces.boxes, faces.points, image_shape[:2]
    for _ in range(quarter_turns % 4):
        boxes = np.column_stack([boxes[:, 1], width - boxes[:, 2], boxes[:, 3], width - boxes[:, 0]])
        points = np.stack([points[..., 1], width - points[..., 0]], axis=-1)
        height, width = width, height
    return Faces(boxes, faces.scores, points)
