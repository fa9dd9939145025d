"""The HOG detector beside dlib's on CMU+MIT, from files to boxes. See docs/hog-detector.md."""

import argparse
import csv
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from timing import FACEJAX, run_timed, train_command

from facejax.evaluation.detection import DetectionScore, read_boxes, score_detections

_PEER = Path(__file__).parent / "peers" / "dlib_hog.py"
_DETECT = [*FACEJAX, "detect"]


def _score(table: Path, truth: Mapping[Path, np.ndarray]) -> DetectionScore:
    found: dict[Path, list[list[str]]] = {path: [] for path in truth}
    for path, *numbers in list(csv.reader(table.read_text().splitlines()))[1:]:
        found[Path(path)].append(numbers)
    arrays = [np.array(rows, float).reshape(-1, 5) for rows in found.values()]
    return score_detections([(rows[:, :4], rows[:, 4]) for rows in arrays], list(truth.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the crops, the scenes and test_scenes")
    parser.add_argument("--peer-python", required=True, help="an interpreter with dlib, NumPy and Pillow")
    parser.add_argument("--run", type=Path, help="a finished run; by default, one is trained and timed")
    parser.add_argument("--passes", type=int, default=3, help="each time is the best of so many")
    flags = parser.parse_args()

    truth = read_boxes(flags.data / "test_scenes")
    with tempfile.TemporaryDirectory() as scratch:
        run, table = flags.run or Path(scratch, "run"), Path(scratch, "faces.csv")
        if not flags.run:
            timed = run_timed(train_command("hog_detector", run, data__path=flags.data), Path(scratch))
            print(f"Training, with an empty dataset cache: {timed.seconds:.1f} s, {timed.gigabytes:.2f} GB")
            print(f"Its processor time: {timed.processor_seconds:.0f} s")
        smallest, seconds = min(truth, key=lambda path: path.stat().st_size), {}
        for name, command in {
            "facejax": [*_DETECT, "--model", run, "--threshold=-1.1", "--overwrite", "--output", table],
            "dlib": [flags.peer_python, _PEER, table],
        }.items():
            start_up, whole = (
                min(run_timed([*command, *photos]).seconds for _ in range(flags.passes))
                for photos in ([smallest], truth)
            )
            seconds[name] = np.array([whole, whole - start_up])
            score = _score(table, truth)
            print(
                f"{name}: AP {score.average_precision:.4f}, recall at 10 false positives "
                f"{score.recall_at(10):.4f}, {whole:.2f} s, of which {start_up:.2f} s is start-up"
            )
    whole, without = seconds["facejax"] / seconds["dlib"]
    print(f"facejax takes {whole:.2f} of dlib's time, or {without:.2f} without either's start-up.")


if __name__ == "__main__":
    main()
