"""`facejax detect` and `facejax.detect`: photos to a table of faces, and to pictures of them."""

import collections
import dataclasses
import logging
import math
import os
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from facejax.commands.streaming import compute_model_key, stream_table
from facejax.errors import FacejaxError
from facejax.media.files import map_in_threads
from facejax.media.images import UnreadableImage, a_photo_to_a_core, read_scaled
from facejax.predictor import Input, expand
from facejax.runtime.journal import Journal, RowBatch, compute_job_key
from facejax.runtime.outputs import ImageWriter, guarded
from facejax.runtime.progress import progress_bar

logger = logging.getLogger(__name__)

COLUMNS = ("path", "x1", "y1", "x2", "y2", "score")
_DECODED_SIDE = 4000  # a JPEG twice as large is decoded at half its size, in a quarter of the memory
_ANNOTATED_SIDE = 2000
_CROP_SIDE, _EYE_HEIGHT, _MARGIN = 224, 0.42, 0.2
_AHEAD = 256  # photos; their results are small, and one large photo must not hold the other cores up
_GREEN = (0, 255, 80)

Finder = Callable[[np.ndarray], tuple[Any, Any, Any]]
Place = str | os.PathLike[str] | None


@dataclasses.dataclass(frozen=True, eq=False)
class Detected:
    """The faces of one photo, best first, in pixels of the upright photo."""

    path: str | None  # None for an array
    boxes: np.ndarray  # [faces, 4]
    scores: np.ndarray
    points: np.ndarray | None  # [faces, 5, 2]; a HOG run gives none
    problem: str | None = None  # why the photo could not be read


def detect(
    inputs: Input | Iterable[Input],
    *,
    threshold: float | None = None,
    model: Place = None,
    annotated: Place = None,
    crops: Place = None,
    overwrite: bool = False,
) -> list[Detected]:
    """One result for each photo, in order. `annotated` and `crops` are folders to write pictures to."""
    results = _detect_each(expand(inputs), _finder(model, threshold), annotated, crops, overwrite)
    return [result for result, _ in results]


def _detect_each(
    sources: Sequence[Any], find: Finder, annotated: Place, crops: Place, overwrite: bool, start: int = 0
) -> Iterator[tuple[Detected, list[str]]]:
    """For each of `sources[start:]`, its faces and the paths of the images that were written for it."""
    image_writer = ImageWriter([Path(directory) for directory in (annotated, crops) if directory], overwrite)
    names = _names(sources) if annotated or crops else []

    def work(position: int) -> tuple[Detected, dict[Path, bytes]]:
        source = sources[position]
        path = str(source) if isinstance(source, Path) else None
        try:
            image, scale = read_scaled(source, _DECODED_SIDE)
        except UnreadableImage as error:
            logger.warning("Cannot read %s: %s.", path or f"array {position + 1}", error)
            return Detected(path, np.zeros((0, 4)), np.zeros(0), np.zeros((0, 5, 2)), str(error)), {}
        found, pictures = Detected(path, *find(image)), {}
        if annotated:
            pictures[Path(annotated, f"{names[position]}_faces.jpg")] = _jpeg(_annotated(image, found))
        if crops:
            for row in range(len(found.boxes)):
                pictures[Path(crops, f"{names[position]}_face{row + 1}.jpg")] = _jpeg(
                    _crop(image, found, row)
                )
        points = None if found.points is None else found.points / scale
        return Detected(path, found.boxes / scale, found.scores, points), pictures

    with progress_bar("Detecting", len(sources), "photo", start) as bar, a_photo_to_a_core():
        for result, pictures in map_in_threads(work, range(start, len(sources)), ahead=_AHEAD):
            yield result, [str(image_writer.write_image(*picture)) for picture in pictures.items()]
            bar.update()


def write_faces(
    inputs: Sequence[Path],
    output: Path | None,
    overwrite: bool,
    threshold: float | None = None,
    model: Path | None = None,
    annotated: Path | None = None,
    crops: Path | None = None,
) -> None:
    paths = expand(inputs)

    def generate_batches(journal: Journal) -> Generator[RowBatch]:
        start = journal.next_input_index
        results = _detect_each(paths, find, annotated, crops, overwrite, start)
        for index, (result, image_paths) in enumerate(results, start):
            rows = [
                [result.path, *(f"{edge:.1f}" for edge in box), f"{score:.4f}"]
                for box, score in zip(result.boxes, result.scores, strict=True)
            ]
            status = "unreadable" if result.problem is not None else "ok" if rows else "no_face"
            yield RowBatch(rows, index + 1, {status: 1, "faces": len(rows)}, image_paths)
        if journal.status_counts["unreadable"] == len(paths):
            raise FacejaxError("No photo could be read. Check the paths above.")

    with guarded([output] if output else [], paths, overwrite):
        options = ["detect", threshold, model and compute_model_key(model), str(annotated), str(crops)]
        job_key, find = compute_job_key(options, paths), _finder(model, threshold)
        counts = stream_table(output, COLUMNS, job_key, generate_batches)
    summary = (
        f"Faces: {counts['faces']:,}. Photos: {len(paths):,} "
        f"({counts['no_face']:,} with no face, {counts['unreadable']:,} unreadable)."
    )
    print(f"{summary} Wrote {output}." if output else summary, file=sys.stdout if output else sys.stderr)


def _finder(model: Place, threshold: float | None) -> Finder:
    """A function from a photo to its boxes, scores and points."""
    if threshold is not None and not (math.isfinite(threshold) if model else 0 <= threshold <= 1):
        raise FacejaxError(
            f"Give a threshold that is a number{'' if model else ' from 0 to 1'}, not {threshold:g}."
        )
    if not model:
        from facejax import detector  # here, so that a HOG run does without it

        least = detector.DEFAULT_THRESHOLD if threshold is None else threshold
        return lambda image: tuple(vars(detector.detect_faces(image, least)).values())
    from facejax import hog_detector

    trained = hog_detector.load(Path(model).expanduser())
    if trained.rendered:
        logger.warning("Caution: this detector was trained on rendered data, not on real photos.")
    return lambda image: (*trained.detect(image, threshold), None)


def _names(sources: Sequence[Path | np.ndarray]) -> list[str]:
    """Each photo's path from the folder that holds them all, less its suffix; numbered if two are alike."""
    paths = {
        row: Path(os.path.normpath(path.absolute()))
        for row, path in enumerate(sources)
        if isinstance(path, Path)
    }
    root = os.path.commonpath([path.parent for path in paths.values()] or [Path()])
    names = [
        str(paths[row].parent.relative_to(root) / paths[row].stem) if row in paths else f"array{row + 1}"
        for row in range(len(sources))
    ]
    while max((counts := collections.Counter(map(str.casefold, names))).values(), default=0) > 1:
        names = [
            f"{name}_{row}" if counts[name.casefold()] > 1 else name for row, name in enumerate(names, 1)
        ]
    return names


def _annotated(image: np.ndarray, found: Detected) -> np.ndarray:
    scale = min(1, _ANNOTATED_SIDE / max(image.shape[:2]))
    picture = cv2.resize(
        image, [math.ceil(scale * side) for side in image.shape[1::-1]], interpolation=cv2.INTER_AREA
    )
    pen = 1 + max(picture.shape) // 900
    for (x1, y1, x2, y2), score in zip((found.boxes * scale).astype(int).tolist(), found.scores, strict=True):
        cv2.rectangle(picture, (x1, y1), (x2, y2), _GREEN, pen)
        place = (x1, max(y1 - 3 * pen, 12 * pen))
        cv2.putText(
            picture, f"{score:.2f}", place, cv2.FONT_HERSHEY_SIMPLEX, 0.4 * pen, _GREEN, pen, cv2.LINE_AA
        )
    for point in [] if found.points is None else (found.points * scale).reshape(-1, 2).astype(int).tolist():
        cv2.circle(picture, point, pen, _GREEN, cv2.FILLED)
    return picture


def _crop(image: np.ndarray, found: Detected, row: int) -> np.ndarray:
    from facejax.detector.views import View
    from facejax.faces.alignment import frame

    if found.points is not None:
        return frame(found.points[row], _CROP_SIDE, _EYE_HEIGHT, _MARGIN).cut(image)
    x1, y1, x2, y2 = found.boxes[row].tolist()
    return View((x1 + x2) / 2, (y1 + y2) / 2, (1 + 2 * _MARGIN) * (y2 - y1), _CROP_SIDE).cut(image)


def _jpeg(picture: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()
