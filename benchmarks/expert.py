"""The default rn_mt beside an expert's PyTorch, from files to scores, with no dataset or activations cached.

python benchmarks/expert.py london/labels.csv --peer-python PYTHON_WITH_TIMM [--folds]
python benchmarks/expert.py fairface --peer-python PYTHON_WITH_TIMM [--auto-minutes 30]
"""

import argparse
import json
import shutil
import statistics
import tempfile
from pathlib import Path

from timing import Timed, run_timed, train_command


def show(title: str, timed: Timed, accuracies: dict[str, float]) -> float:
    figures = ", ".join(f"{name} {value:.4f}" for name, value in accuracies.items())
    mean = statistics.mean(accuracies.values())
    print(
        f"{title:28}{timed.seconds:7.1f} s{timed.gigabytes:5.1f} GB  mean {mean:.4f}: {figures}", flush=True
    )
    return timed.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a label table with a split, or FairFace's folder")
    parser.add_argument("--peer-python", required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--folds", action="store_true", help="also five folds by subject, the same for both")
    parser.add_argument("--smaller-probe", action="store_true", help="also the probe at 160 pixels")
    parser.add_argument("--auto-minutes", type=float, help="also auto, with this budget")
    arguments = parser.parse_args()
    script, seeds = Path(__file__).parent / "peers/timm_expert.py", range(arguments.seeds)
    recipe = "probe" if arguments.data.is_dir() else "last_stage"

    def peer(title: str, *options: object) -> float:
        timed = run_timed([arguments.peer_python, script, recipe, arguments.data, *options])
        return show(f"PyTorch, {title}", timed, json.loads(timed.output))

    with tempfile.TemporaryDirectory() as scratch:
        cache = Path(scratch) / "cache"

        def ours(title: str, config: str = "rn_mt", **settings: object) -> float:
            for name in ("datasets", "features"):
                shutil.rmtree(cache / "facejax" / name, ignore_errors=True)
            workdir = Path(scratch) / title
            timed = run_timed(train_command(config, workdir, data__path=arguments.data, **settings), cache)
            attributes = json.loads((workdir / "metrics.json").read_text())["attributes"]
            return show(
                f"{config}, {title}", timed, {name: each["accuracy"] for name, each in attributes.items()}
            )

        own = statistics.median([ours(f"seed {seed}", seed=seed) for seed in seeds])  # the first compiles
        if recipe == "probe":  # it has no seed
            theirs = peer("224 pixels")
            if arguments.smaller_probe:
                peer("160 pixels", "--size", 160)
        else:
            theirs = statistics.median([peer(f"seed {seed}", "--seed", seed) for seed in seeds])
        print(f"Ratio of the median times: {theirs / own:.2f}")
        if arguments.folds:
            ours("folds", protocol__name="kfold")
            peer("folds", "--folds", Path(scratch) / "folds/predictions.csv")
        if arguments.auto_minutes:
            ours(f"{arguments.auto_minutes:g} minutes", "auto", minutes=arguments.auto_minutes)


if __name__ == "__main__":
    main()
