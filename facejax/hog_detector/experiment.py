"""A detector's config to its run folder, and a suite of them to one table."""

import dataclasses
import logging
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from facejax import runs
from facejax.config import settings_for
from facejax.errors import FacejaxError
from facejax.evaluation.detection import DetectionScore, score_detections
from facejax.exhibits import impersonal
from facejax.hog_detector import pictures, reporting
from facejax.hog_detector.detector import HogDetector
from facejax.hog_detector.material import Material, hold_out
from facejax.hog_detector.scanning import Pyramid
from facejax.hog_detector.training import Recipe, train
from facejax.media.files import map_in_threads
from facejax.report.tables import write_csv
from facejax.runtime.outputs import check_output_directory, guarded_folder
from facejax.runtime.storage import fingerprint, read_json, write_json
from tfds_builders.detection import load_material

logger = logging.getLogger(__name__)

_RESULTS = ("predictions.csv", "report.html", "metrics.json")
_COMPARISON_FILES = ("comparison.html", "comparison.csv")


def run(config: ConfigDict, workdir: Path | None, name: str) -> str:
    """Runs a detector's config or a suite of them, and gives the text for the terminal."""
    if "runs" in config:
        return _run_suite(config, workdir, name)
    folder = train_and_evaluate(config, workdir, name)
    answer = reporting.answer(read_json(folder / "metrics.json"))
    return f"\n{answer}\nRun: {folder}\nReport: {folder / 'report.html'}"


def train_and_evaluate(config: ConfigDict, workdir: Path | str | None = None, name: str = "run") -> Path:
    """The run's folder. A run that has finished before is not repeated."""
    started = time.perf_counter()
    recipe, pyramid = settings_for(Recipe, config.method), settings_for(Pyramid, config.pyramid)
    if config.seed < 0 or not 0 < config.protocol.validation_share <= 0.5:
        raise FacejaxError("Give a seed of 0 or more, and a protocol.validation_share above 0, up to 0.5.")
    material = load_material(config.data.path, config.data.extra_faces, config.data.rendered_people)
    identity = config.to_dict(), material.fingerprint
    folder = Path(workdir).expanduser() if workdir else runs.default_folder(name, *identity)
    with runs.claim(folder, *identity):
        if all((folder / result).exists() for result in _RESULTS):
            logger.info("This run has finished before.")
        else:
            _run(config, material, recipe, pyramid, folder, time.perf_counter() - started)
    return folder


def _run(
    config: ConfigDict, material: Material, recipe: Recipe, pyramid: Pyramid, folder: Path, waited: float
) -> None:
    started = time.perf_counter()
    generator = np.random.default_rng(config.seed)
    split = hold_out(material, config.protocol.validation_share, generator)
    logger.info("Training on %d crops and %d scenes.", len(split.crops), len(split.scenes))
    detector, windows = train(split.crops, split.scenes, recipe, pyramid, material.rendered, generator)
    validation = _score(detector, split.validation_photos, split.validation_boxes)
    trained = time.perf_counter()
    test = _score(detector, material.test_photos, material.test_boxes)
    seconds = {"data": waited, "training": trained - started, "prediction": time.perf_counter() - trained}

    detector = dataclasses.replace(detector, threshold=best_threshold(validation, recipe.threshold))
    detector.save(folder)
    rows = [
        [material.test_names[image], *(f"{edge:.1f}" for edge in box), f"{score:.4f}", int(right)]
        for image, box, score, right in zip(test.images, test.boxes, test.scores, test.right, strict=True)
    ]
    write_csv(folder / "predictions.csv", ("path", "x1", "y1", "x2", "y2", "score", "right"), rows)
    summary = {
        "title": config.title,
        "data": {"title": material.title, "rendered": material.rendered},
        "cautions": [],
        **_figures(test, len(material.test_photos), detector.threshold),
        "validation": _figures(validation, len(split.validation_photos), detector.threshold),
        "threshold": detector.threshold,
        "training": {"crops": len(split.crops), "scenes": len(split.scenes), **windows},
        "seconds": seconds,
    }
    exhibits = [
        *pictures.curves(test),
        pictures.template(detector, split.crops),
        pictures.samples(material, test, detector.threshold),
    ]
    shown = exhibits if config.evaluation.show_faces else impersonal(exhibits)
    reporting.write_report(folder / "report.html", summary, shown, config.to_dict())
    write_json(folder / "metrics.json", summary)  # last, as the mark of a finished run


def _score(
    detector: HogDetector, photos: Sequence[np.ndarray], boxes: Sequence[np.ndarray]
) -> DetectionScore:
    return score_detections(list(map_in_threads(detector.detect, photos)), boxes)


def best_threshold(score: DetectionScore, lowest: float) -> float:
    """The threshold with the highest F1: midway between the last detection kept and the next."""
    if not score.right.any():
        return lowest
    f1 = 2 * np.cumsum(score.right) / (np.arange(1, len(score.right) + 1) + score.faces)
    return float(np.append(score.scores, lowest)[f1.argmax() :][:2].mean())


def _figures(score: DetectionScore, photos: int, threshold: float) -> dict[str, Any]:
    kept = score.right[score.scores >= threshold]
    return {
        "average_precision": score.average_precision,
        "recall_at_10_false_positives": score.recall_at(10),
        "photos": photos,
        "faces": score.faces,
        "found": int(kept.sum()),
        "false_positives": int((~kept).sum()),
    }


def _run_suite(config: ConfigDict, workdir: Path | None, name: str) -> str:
    if workdir:
        check_output_directory(workdir, _COMPARISON_FILES)
    folders = {}
    for number, (key, member) in enumerate(config.runs.items(), start=1):
        logger.info("\nRun %d of %d: %s", number, len(config.runs), key)
        folders[key] = train_and_evaluate(member, workdir and workdir / key, key)
    summaries = {key: read_json(folder / "metrics.json") for key, folder in folders.items()}
    published: Mapping[str, Any] | None = config.get("published")
    first = next(iter(summaries.values()))
    if published and (first["photos"], first["faces"]) != (published["photos"], published["faces"]):
        published = None  # it is a figure for another test set
    output = workdir or Path("runs") / f"{name}-{fingerprint(list(map(str, folders.values())))[:8]}"
    with guarded_folder(output, _COMPARISON_FILES):
        table = reporting.write_comparison(output, summaries, published)
    return f"\n{table}\nComparison: {output / 'comparison.html'}"
