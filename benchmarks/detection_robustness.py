"""The detector on rotated, degraded and cluttered photos, and its CPU time. See docs/detection.md."""

import argparse
import collections
import csv
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import facejax
from facejax import detector
from facejax.evaluation.detection import read_boxes, score_detections
from facejax.faces.boxes import overlaps
from facejax.faces.finding import find_faces
from facejax.faces.scenes import clutter
from facejax.media.files import find_images
from facejax.media.images import read_image

_DEVELOPMENT_NUMBERS = range(5001, 6001)  # FairFace training photos that the orientation classifier never saw
_MAX_POINT_ERROR = 0.1  # mean keypoint distance, as a fraction of the face's size
_DEGRADED_WIDTH, _DEGRADED_GAIN = 120, 1 / 3
# Each bar's extent beyond the eyes, horizontally and vertically, as fractions of the face's size.
_BAR_MARGINS = {"narrow bar": (0.18, 0.09), "wide bar": (0.38, 0.11)}


def list_portraits(flags: argparse.Namespace) -> dict[str, list[Path]]:
    return {
        "FairFace": [flags.data / f"fairface/train/{n}.jpg" for n in _DEVELOPMENT_NUMBERS[:: flags.stride]],
        "London": find_images(flags.data / "london")[:: flags.stride],
    }


def measure_orientation(flags: argparse.Namespace) -> None:
    """A rotated photo is correct if its primary face has the upright photo's keypoints."""
    for name, paths in list_portraits(flags).items():
        turned_count, is_correct = 0, collections.defaultdict(list)
        for path in paths:
            image = read_image(path, 320)
            upright = find_faces(image)
            turned_count += upright.quarter_turns != 0
            if not len(upright.boxes):
                continue
            expected, size = upright.points[0], np.ptp(upright.boxes[0].reshape(2, 2), axis=0).max()
            for degrees in (90, 180, 270):
                expected = np.column_stack([expected[:, 1], image.shape[1] - expected[:, 0]])
                image = np.rot90(image)
                errors = np.linalg.norm(find_faces(image).points[:1] - expected, axis=-1).mean(axis=-1)
                is_correct[degrees].append((errors < _MAX_POINT_ERROR * size).any())
        rates = ", ".join(f"{degrees}: {np.mean(values):.1%}" for degrees, values in is_correct.items())
        print(f"{name}: {turned_count} of {len(paths)} upright photos turned; correct at {rates}")


def measure_gender(flags: argparse.Namespace) -> None:
    """The accuracy of `--run` on rotated FairFace validation photos."""
    if not flags.run:
        print("Gender: skipped, as --run is not given")
        return
    table = (flags.data / "fairface" / "fairface_label_val.csv").read_text().splitlines()
    rows, model = list(csv.DictReader(table))[:: flags.stride], facejax.load(flags.run)
    images = [read_image(flags.data / "fairface" / row["file"]) for row in rows]
    for quarter_turns in range(4):
        is_correct = [
            model.predict([np.rot90(image, quarter_turns)])[0]["gender"] == row["gender"]
            for image, row in zip(images, rows, strict=True)
        ]
        print(f"Gender at {90 * quarter_turns} degrees: {np.mean(is_correct):.3f} of {len(rows)}")


def degrade_portrait(image: np.ndarray, face: detector.Faces, bar_margins: Sequence[float]) -> np.ndarray:
    """A small, dim, grayscale copy with a dark bar over the eyes of `face`."""
    gray, eyes = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), face.points[0, :2]
    (margin_x, margin_y), y = face.sizes[0] * np.array(bar_margins), eyes[:, 1].mean()
    corners = np.array(
        [[eyes[:, 0].min() - margin_x, y - margin_y], [eyes[:, 0].max() + margin_x, y + margin_y]]
    )
    top_left, bottom_right = corners.astype(int).tolist()
    cv2.rectangle(gray, top_left, bottom_right, (20,), cv2.FILLED)
    scale = _DEGRADED_WIDTH / image.shape[1]
    gray = cv2.resize(gray, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(cv2.convertScaleAbs(gray, alpha=_DEGRADED_GAIN), cv2.COLOR_GRAY2RGB)


def measure_degraded(flags: argparse.Namespace) -> None:
    """A face is found if a box overlaps the original photo's, and its keypoints are within 45 degrees."""
    is_found = collections.defaultdict(list)
    for image in map(read_image, list_portraits(flags)["London"]):
        face = detector.main_faces(image)[:1]
        for name, bar_margins in _BAR_MARGINS.items():
            faces = detector.detect_faces(degrade_portrait(image, face, bar_margins))
            is_match = overlaps(faces.boxes, face.boxes * _DEGRADED_WIDTH / image.shape[1])[:, 0] > 0.3
            is_found[name].append(is_match.any())
            is_found[f"{name}, and upright"].append((is_match & (np.abs(faces.tilts) < np.pi / 4)).any())
    for name, values in is_found.items():
        print(f"Degraded London, {name}: {np.mean(values):.1%} of {len(values)}")


def paste_portrait(scene: np.ndarray, path: Path, left: int, side: int) -> None:
    """Overwrites a square at the top edge of `scene`."""
    portrait = read_image(path, side)
    scene[:side, left : left + side] = cv2.resize(portrait, (side, side), interpolation=cv2.INTER_AREA)


def measure_primary(flags: argparse.Namespace) -> None:
    """How often a London face outranks a larger false positive in generated clutter, or a smaller face."""
    paths, is_primary = np.array(find_images(flags.data / "london")), collections.defaultdict(list)
    generator = np.random.default_rng(0)
    for seed in range(0, 600, flags.stride):
        scene = cv2.resize(clutter(seed, 320), (640, 640))
        false_positives = detector.detect_faces(scene)
        # A London face is about 0.43 of its photo, so the false positive is about 1.5 times as large.
        side = round(1.5 * false_positives.sizes.max(initial=0))
        if 60 <= side <= 240 and (false_positives.boxes[:, :2].max(axis=1) > side).all():
            paste_portrait(scene, generator.choice(paths), 0, side)
            is_primary["a larger false positive"].append((find_faces(scene).points[0] < side).all())
    for _ in range(0, 200, flags.stride):
        scene = np.full((240, 400, 3), 128, np.uint8)
        paste_portrait(scene, generator.choice(paths), 0, 240)
        paste_portrait(scene, generator.choice(paths), 240, 160)
        is_primary["a smaller face"].append((find_faces(scene).points[0] < 240).all())
    for name, values in is_primary.items():
        print(f"A face outranks {name}: {sum(values)} of {len(values)}")


def measure_false_positives(flags: argparse.Namespace) -> None:
    """What the recall on rotated and degraded photos costs on ordinary ones."""
    truth = read_boxes(flags.data / "detection" / "test_scenes")
    detections = [(photo.boxes, photo.scores) for photo in facejax.detect(truth, threshold=0.02)]
    score = score_detections(detections, list(truth.values()))
    print(
        f"CMU+MIT: AP {score.average_precision:.4f}, recall at 10 false positives {score.recall_at(10):.4f}"
    )
    for name in ("scenes", "detection/train_non_face_scenes"):
        box_counts = [len(photo.boxes) for photo in facejax.detect(flags.data / name)]
        print(f"{name}: {sum(box_counts)} boxes in {len(box_counts)} photos")


def time_per_input(function: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    """The mean over `inputs` of the lowest CPU time of three calls, in milliseconds."""
    seconds = np.zeros((3, len(inputs)))
    for repeat, index in np.ndindex(seconds.shape):
        start = time.process_time()
        function(inputs[index])
        seconds[repeat, index] = time.process_time() - start
    return 1000 * float(seconds.min(axis=0).mean())


def measure_speed(flags: argparse.Namespace) -> None:
    for name, paths in list_portraits(flags).items():
        print(f"find_faces on {name} files: {time_per_input(find_faces, paths):.2f} ms")
    for name in ("detection/test_scenes", "scenes"):
        images = [read_image(path) for path in find_images(flags.data / name)[:: flags.stride]]
        print(f"detect_faces on {name} arrays: {time_per_input(detector.detect_faces, images):.2f} ms")


if __name__ == "__main__":
    functions = (
        measure_orientation,
        measure_gender,
        measure_primary,
        measure_degraded,
        measure_false_positives,
        measure_speed,
    )
    parts = {function.__name__.removeprefix("measure_"): function for function in functions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory with detection, london, fairface and scenes")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--run", type=Path, help="a run trained on FairFace, for the gender part")
    parser.add_argument("--stride", type=int, default=1, help="use every n-th photo")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    for part in arguments.parts:
        parts[part](arguments)
