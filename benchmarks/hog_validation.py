"""A harder validation for HOG runs, to choose settings by without the test photos. See docs/hog-detector.md.

Frontal faces of FairFace's training photos, boxed by the shipped detector, go into the run's held-out scenes.
"""

import argparse
import functools
import itertools
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from facejax import hog_detector
from facejax.detector import detect_faces
from facejax.evaluation.detection import score_detections
from facejax.faces.boxes import overlaps
from facejax.hog_detector.material import hold_out
from facejax.hog_detector.scanning import WINDOW, as_grey
from facejax.media.files import map_in_threads
from facejax.media.images import read_image
from facejax.runtime.storage import read_json
from tfds_builders.detection import load_material

Head = tuple[np.ndarray, np.ndarray, float]  # a grey photo, and the centre and side of the head's box

_POINTS = np.array([[12.7, 13], [23.3, 13], [13.2, 23.7], [22.8, 23.7]])  # eyes and lips in a Caltech crop
_PHOTOS, _CLOSE_UPS = 2000, 100
_SIZES, _PIXELS_PER_FACE = (21, 120), 28_000


def _heads(fairface: Path) -> Iterator[Head]:
    for number in range(1, _PHOTOS + 1):
        image = read_image(fairface / "train" / f"{number}.jpg")
        faces = detect_faces(image, 0.3)
        if len(faces) != 1 or faces.scores[0] < 0.6:
            continue
        eyes, nose, lips = np.split(faces.points[0], [2, 3])
        across = eyes[1] - eyes[0]
        turn = (nose[0] - eyes.mean(axis=0)) @ across / (across @ across)
        if abs(turn) < 0.25 and np.linalg.norm(across) > 0.78 * np.linalg.norm((lips - eyes).mean(axis=0)):
            points = np.vstack([eyes, lips])
            scale = np.sqrt(points.var(axis=0).sum() / _POINTS.var(axis=0).sum())
            centre = points.mean(axis=0) + scale * (WINDOW / 2 - _POINTS.mean(axis=0))
            yield as_grey(image), centre, WINDOW * scale


def _pasted(
    scene: np.ndarray, heads: Iterator[Head], generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    photo, taken, boxes = np.ascontiguousarray(scene, np.float32), np.zeros((0, 4)), []
    for size in np.exp(generator.uniform(*np.log(_SIZES), size=round(scene.size / _PIXELS_PER_FACE))):
        room = int(1.3 * size)
        if room >= min(scene.shape):
            continue
        corners = generator.integers(np.array(scene.shape[::-1]) - room, size=(30, 2))
        places = np.hstack([corners, corners + room])
        if not len(free := places[~overlaps(places, taken).any(axis=1)]):
            continue
        (grey, centre, side), (x1, y1, x2, y2) = next(heads), free[0]
        width = round(len(grey) * size / side)
        small, middle = cv2.resize(grey, (width, width), interpolation=cv2.INTER_AREA), centre * size / side
        matrix = cv2.getRotationMatrix2D((middle - 0.5).tolist(), generator.normal(0, 8), 1)
        matrix[:, 2] += room / 2 - middle
        face = cv2.warpAffine(small, matrix, (room, room), None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
        ramp = np.minimum(np.minimum(np.arange(width), np.arange(width)[::-1]) / (0.05 * width), 1)
        share = cv2.warpAffine(np.outer(ramp, ramp), matrix, (room, room))
        photo[y1:y2, x1:x2] += share * (face - photo[y1:y2, x1:x2])
        taken = np.vstack([taken, free[0]])
        boxes.append(free[0] + (room - size) / 2 * np.array([1, 1, -1, -1]))
    return photo, np.reshape(boxes, (-1, 4))


def _degraded(photo: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    photo = 255 * (photo / 255) ** np.exp(generator.uniform(-0.5, 0.5))
    photo = (photo - 128) * generator.uniform(0.6, 1.4) + 128
    photo = cv2.GaussianBlur(photo, (0, 0), generator.uniform(0.1, 0.9))
    if generator.random() < 0.3:
        photo = 2 * photo - cv2.GaussianBlur(photo, (0, 0), 1.5)
    photo = photo + generator.normal(0, generator.uniform(0, 8), photo.shape)
    if generator.random() < 0.2:
        step = generator.uniform(10, 28)
        photo = np.round(photo / step) * step
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(generator.integers(40, 95))]
    encoded = cv2.imencode(".jpg", photo.clip(0, 255).astype(np.uint8), quality)[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that the runs were trained on")
    parser.add_argument("fairface", type=Path)
    parser.add_argument("runs", type=Path, nargs="+")
    flags = parser.parse_args()

    material, heads = load_material(str(flags.data), "", 1), list(_heads(flags.fairface))
    for run in flags.runs:
        config, generator, unused = (
            read_json(run / "config.json"),
            np.random.default_rng(1),
            itertools.cycle(heads),
        )
        split = hold_out(
            material, config["protocol"]["validation_share"], np.random.default_rng(config["seed"])
        )
        scenes = split.validation_photos[len(split.validation_photos) // 2 :]  # the bare ones
        views = [view for scene in scenes for view in (scene, scene[:, ::-1], scene[::-1], scene.T)]
        pairs = [_pasted(view, unused, generator) for view in views]
        # Large faces, whose parts may be taken for small ones.
        for grey, centre, side in heads[-_CLOSE_UPS:]:
            pairs.append((np.pad(grey, 16, "edge"), 16 + np.r_[centre - side / 2, centre + side / 2][None]))
        photos = [_degraded(photo, generator) for photo, _ in pairs]
        detect = functools.partial(hog_detector.load(run).detect, threshold=config["method"]["threshold"])
        found = list(map_in_threads(detect, photos))
        score = score_detections(found, [boxes for _, boxes in pairs])
        print(f"{run}: AP {score.average_precision:.3f} on {score.faces:,} faces")


if __name__ == "__main__":
    main()
