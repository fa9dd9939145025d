"""A trained HOG detector: finding faces with it, saving it and loading it."""

import dataclasses
import json
import operator
import os
from pathlib import Path
from typing import Any

import numpy as np

from facejax import runs
from facejax.errors import FacejaxError
from facejax.faces.boxes import suppress
from facejax.hog_detector import windows
from facejax.hog_detector.scanning import WINDOW, Pyramid, as_grey, scan
from facejax.hog_detector.second_look import CELL_SIZE, PROPOSAL_SCORE, SecondLook, pooled
from facejax.media.images import as_rgb
from facejax.runtime.storage import read_json, write_json

_MOST_WINDOWS = 20_000  # of one scale, and of all: a threshold that lets everything by must not stall


@dataclasses.dataclass(frozen=True, eq=False)
class HogDetector:
    template: np.ndarray  # [cells, cells, 31]
    bias: float
    cell_size: int
    pyramid: Pyramid
    threshold: float
    rendered: bool  # whether it was trained on rendered data
    second_look: SecondLook | None = None

    def detect(self, image: np.ndarray, threshold: float | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Boxes [n, 4] within a grey or RGB image, and their scores, best first. Threads may share it."""
        grey = as_grey(as_rgb(image))
        threshold = self.threshold if threshold is None else threshold
        if self.second_look:
            boxes, scores, patches = self._windows(grey, PROPOSAL_SCORE)
            boxes, scores = pooled(boxes, self.second_look.evidence(patches, scores))
            kept = np.flatnonzero(scores >= threshold)
        else:
            boxes, scores, _ = self._windows(grey, threshold)
            kept = suppress(boxes, scores)
        return boxes[kept].clip(0, grey.shape[::-1] * 2), scores[kept]

    def _windows(self, grey: np.ndarray, threshold: float) -> list[np.ndarray]:
        """The scan's boxes, which may reach past the edges, its scores, and patches for a second look."""
        closer = self.second_look is not None
        side = windows.patch_side(CELL_SIZE) if closer else 0
        found = [(np.zeros((0, 4)), np.zeros(0), np.zeros((0, side, side), np.uint8))]
        for level in self.pyramid.levels(grey):
            corners, responses = scan(level, self.template, self.cell_size, threshold - self.bias, closer)
            if len(best := _best(responses)):
                corners, stretch = corners[best], np.divide(grey.shape, level.shape)[::-1]
                patches = (
                    windows.cut(level, corners, CELL_SIZE) if closer else np.zeros((len(best), 0, 0), "B")
                )
                boxes = np.hstack([corners * stretch, (corners + WINDOW) * stretch])
                found.append((boxes, responses[best] + self.bias, patches))
        columns = [np.concatenate(parts) for parts in zip(*found, strict=True)]
        best = _best(columns[1])
        return [column[best] for column in columns]

    def save(self, run: Path) -> None:
        fields = json.loads(json.dumps(dataclasses.asdict(self), default=np.ndarray.tolist))
        write_json(run / runs.DETECTOR, fields)


def _best(scores: np.ndarray) -> np.ndarray:
    return np.argsort(-scores, kind="stable")[:_MOST_WINDOWS]


def _finite(values: Any) -> np.ndarray:
    if not np.isfinite(array := np.array(values, np.float32)).all():
        raise ValueError("weights that are not numbers")
    return array


def load(run: str | os.PathLike[str]) -> HogDetector:
    """The detector of a finished `hog_detector` run."""
    folder = Path(run)
    runs.check_finished(folder)
    if (folder / "model.json").is_file():
        raise FacejaxError(f"{folder} labels faces, and is no detector. Use it with `facejax predict`.")
    with runs.reading(folder):
        stored = read_json(folder / runs.DETECTOR)
        if stored.pop("closer_templates", None):
            raise FacejaxError(
                f"The detector in {folder} is from an earlier facejax, whose second look this one "
                "cannot run. Train it again, into a new folder."
            )
        template = _finite(stored["template"])
        cells = len(template)
        # The compiled scan checks no bounds.
        if (
            template.shape != (cells, cells, 31)
            or not 0 < cells * operator.index(stored["cell_size"]) <= WINDOW
        ):
            raise ValueError(f"a template of shape {template.shape}")
        if closer := stored.get("second_look"):
            arrays = {name: list(map(_finite, closer[name])) for name in closer}
            stored["second_look"] = SecondLook(**arrays)
        return HogDetector(**{**stored, "template": template, "pyramid": Pyramid(**stored["pyramid"])})
