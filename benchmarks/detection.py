"""The shipped detector beside OpenCV's YuNet: accuracy, time, landmarks and memory. See docs/detection.md."""

import argparse
import collections
import csv
import json
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from timing import run_timed

import facejax
from facejax import detector
from facejax.detector.landmarks import PUPILS
from facejax.evaluation.detection import read_boxes, score_detections
from facejax.media.files import find_images
from facejax.media.images import read_image

_PASSES, _ROUNDS = 3, 5
_CURVE_THRESHOLD = 0.02  # low enough for a whole precision curve
_QUICK_THRESHOLD = 0.5  # the peer is timed at its quickest, and scored at its best
_PEER = Path(__file__).parent / "peers" / "opencv_yunet.py"


def _detect_command(*arguments: object) -> list[object]:
    return [sys.executable, "-c", "from facejax.main import command; command()", "detect", *arguments]


def _best_seconds(inputs: Sequence[Path], threshold: float) -> float:
    seconds = []
    for _ in range(_PASSES):
        started = time.perf_counter()
        facejax.detect(inputs, threshold=threshold)
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def _table(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def accuracy(flags: argparse.Namespace) -> None:
    truth = read_boxes(flags.data / "detection" / "test_scenes")
    peer = run_timed([flags.peer_python, _PEER, flags.yunet, *truth, "--threshold", _CURVE_THRESHOLD])
    theirs = [np.reshape(rows, (-1, 5)) for rows in json.loads(peer.output)["found"]]
    for name, found in {
        "facejax": [(each.boxes, each.scores) for each in facejax.detect(truth, threshold=_CURVE_THRESHOLD)],
        "YuNet": [(rows[:, :4], rows[:, 4]) for rows in theirs],
    }.items():
        score = score_detections(found, list(truth.values()))
        print(f"{name}: AP {score.average_precision:.4f}, recall at 10 false ones {score.recall_at(10):.4f}")


def speed(flags: argparse.Namespace) -> None:
    paths = find_images(flags.data / "detection" / "test_scenes")
    peer = [flags.peer_python, _PEER, flags.yunet, *paths, "--threshold", _QUICK_THRESHOLD]
    seconds = collections.defaultdict(list)
    for _ in range(_ROUNDS):  # in turn, since a machine's speed drifts
        seconds["facejax, once compiled"].append(_best_seconds(paths, detector.DEFAULT_THRESHOLD))
        for name, more in (("a photo on each core", []), ("one photo at a time", ["--one-at-a-time"])):
            output = run_timed([*peer, "--passes", _PASSES, *more]).output
            seconds[f"YuNet, {name}"].append(json.loads(output)["seconds"])
    for name, own in seconds.items():
        print(f"{name}: {np.median(own):.3f} s ({min(own):.3f} to {max(own):.3f})")
    print(f"YuNet, with start-up: {run_timed(peer).seconds:.2f} s")
    with tempfile.TemporaryDirectory() as cache:
        for name in ("with start-up and compiling", "with start-up"):
            print(f"facejax, {name}: {run_timed(_detect_command(*paths), Path(cache)).seconds:.2f} s")


def coverage(flags: argparse.Namespace) -> None:
    """A portrait counts if a face of at least a quarter of its side is found; a scene, if any is."""
    for name, side in (("london", 675), ("scenes", 0)):
        heights = [each.boxes[:, 3] - each.boxes[:, 1] for each in facejax.detect(flags.data / name)]
        count, several = (
            sum((each > side / 4).any() for each in heights),
            sum(len(each) > 1 for each in heights),
        )
        print(f"{name}: a face in {count} of {len(heights)}; more than one box in {several}")
    rows = _table(flags.data / "fairface" / "fairface_label_val.csv")
    groups = collections.defaultdict(list)
    for row, each in zip(
        rows, facejax.detect([flags.data / "fairface" / row["file"] for row in rows]), strict=True
    ):
        for group in ("all", row["race"], row["gender"]):
            groups[group].append((each.boxes[:, 3] - each.boxes[:, 1] > 224 / 4).any())
    for group, found in sorted(groups.items()):
        print(f"FairFace val, {group}: {np.mean(found):.2%} of {len(found)}")


def small(flags: argparse.Namespace) -> None:
    """London's front views, shrunk to a face of so many pixels from forehead to chin, in the scenes."""
    photos = map(read_image, find_images(flags.data / "london" / "neutral_front"))
    found = collections.defaultdict(list)
    for photo, scene in zip(photos, map(read_image, find_images(flags.data / "scenes")), strict=False):
        box = detector.main_faces(photo).boxes[0]
        for height in (10, 12, 14, 16, 20, 24):
            scale, picture = height / (box[3] - box[1]), scene.copy()
            shrunk = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            picture[: len(shrunk), : len(shrunk)] = shrunk
            found[height].append((detector.detect_faces(picture).centres < len(shrunk)).all(axis=1).any())
    print("Found, by height:", *(f"{height}: {np.mean(own):.0%}" for height, own in found.items()))


def pupils(flags: argparse.Namespace) -> None:
    errors = collections.defaultdict(list)
    for row in _table(flags.data / "london" / "landmarks.csv"):
        image = read_image(flags.data / "london" / row["path"])
        true = np.array([[row["x0"], row["y0"]], [row["x1"], row["y1"]]], float)
        face = detector.detect_faces(image)[:1]
        for name, found in {
            "dense_landmarks": detector.dense_landmarks(image, face)[0, PUPILS],
            "detect_faces": face.points[0, :2],
            "main_faces": detector.main_faces(image).points[0, :2],
        }.items():
            errors[name].append(
                np.linalg.norm(found - true, axis=1).mean() / np.linalg.norm(true[0] - true[1])
            )
    for name, shares in errors.items():
        print(f"{name}: pupils off by {np.mean(shares):.2%} of their distance; at worst {max(shares):.2%}")


def sizes(flags: argparse.Namespace) -> None:
    portrait = cv2.imread(str(find_images(flags.data / "london")[0]))
    assert portrait is not None
    mixed = [(400 + number, 400 + number * 137 % 500) for number in range(500)]
    even = round(float(np.mean(np.prod(mixed, axis=1))) ** 0.5)
    jobs = {"48 megapixels, JPEG": [(8000, 6000)], "48 megapixels, PNG": [(8000, 6000)]}
    for name, shapes in (jobs | {"500 sizes": mixed, "500 of one size": [(even, even)] * 500}).items():
        with tempfile.TemporaryDirectory() as folder:
            for number, shape in enumerate(shapes):
                cv2.imwrite(
                    f"{folder}/{number}.{'png' if 'PNG' in name else 'jpg'}", cv2.resize(portrait, shape)
                )
            timed = run_timed(_detect_command(folder))
        print(f"{name}: {timed.seconds:.2f} s, {timed.gigabytes:.2f} GB")


if __name__ == "__main__":
    # Memory comes first, as a child process inherits its parent's peak.
    parts = {part.__name__: part for part in (sizes, accuracy, speed, coverage, small, pupils)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="the folder that holds detection, london, fairface and scenes"
    )
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--peer-python", default=sys.executable, help="an interpreter with OpenCV 4")
    parser.add_argument("--yunet", type=Path, default=Path("yunet_n_640_640.onnx"))
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments)
