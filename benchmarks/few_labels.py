"""The default's accuracy on FairFace's validation photos, from a few random training labels.

python benchmarks/few_labels.py fairface [--label-count 60] [--draw-count 5]
"""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np

import facejax
from facejax.config import load_config
from facejax.experiment import train_and_evaluate


def read_table(directory: Path, split: str) -> list[dict[str, str]]:
    return list(csv.DictReader((directory / f"fairface_label_{split}.csv").read_text().splitlines()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="FairFace's directory")
    parser.add_argument("--label-count", type=int, default=60)
    parser.add_argument("--draw-count", type=int, default=5)
    arguments = parser.parse_args()
    directory = arguments.data.resolve()
    training_rows, test_rows = read_table(directory, "train"), read_table(directory, "val")
    accuracies = []
    for draw in range(arguments.draw_count):
        indices = np.random.default_rng(draw).permutation(len(training_rows))[: arguments.label_count]
        with tempfile.TemporaryDirectory() as scratch:
            table = Path(scratch, "labels.csv")
            with table.open("w", newline="") as file:
                rows = [(directory / training_rows[i]["file"], training_rows[i]["gender"]) for i in indices]
                csv.writer(file).writerows([("path", "gender"), *rows])
            outcome = train_and_evaluate(load_config("rn_mt", {"data.path": table}), Path(scratch, "run"))
            predictions = facejax.load(outcome.folder).predict([directory / row["file"] for row in test_rows])
        primary = {row["path"]: row["gender"] for row in reversed(predictions)}  # the first row of each photo
        accuracies.append(
            np.mean([primary[str(directory / row["file"])] == row["gender"] for row in test_rows])
        )
        print(
            f"draw {draw}: {accuracies[-1]:.3f}; its own estimate {outcome.summary['mean_accuracy']:.3f}",
            flush=True,
        )
    print(f"mean: {np.mean(accuracies):.4f}")


if __name__ == "__main__":
    main()
