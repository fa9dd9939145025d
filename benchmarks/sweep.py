"""Times every method, command and Python call on small and large inputs, to find slow spots.

python benchmarks/sweep.py FAIRFACE CLIP [--only REGEX] [--peer-python PEER]

The inputs are varied copies of FairFace's training photos, and a clip of a face played over and over.
Datasets and activations are never cached from one case to the next. Compiled code is.
"""

import argparse
import itertools
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from sweep_inputs import write_loop, write_photos
from timing import FACEJAX, run_timed, train_command

PEERS = Path(__file__).parent / "peers"
PHOTO_METHODS = (
    *("rn_mt", "rn_ens", "auto", "lr_mt", "svm_mt", "pose_svm", "fisherfaces", "eigenfaces"),
    *("rbf_mixture", "features_classifier", "openbr"),
)
CLIP_METHODS = ("smile_trajectories", "smile_dynamics", "smile_temporal", "smile_appearance", "smile_fusion")
SHAPES = {"20 thumbnails": (20, 48), "20 of 12 megapixels": (20, 3464), "2000 photos": (2000,)}

Case = tuple[str, Callable[[], list[object]]]  # a title, and what makes the inputs and gives the command


class Sweep:
    def __init__(self, flags: argparse.Namespace, scratch: Path) -> None:
        self.flags, self.scratch, self.output = flags, scratch, scratch / "output"

    def made(self, name: str, write: Callable[..., None], *arguments: object) -> Path:
        if not (self.scratch / name).exists():
            with ProcessPoolExecutor(1) as pool:  # a case's peak memory starts from this process's
                pool.submit(write, self.scratch / name, *arguments).result()
        return self.scratch / name

    def table(self, *shape: int) -> Path:
        return self.made(f"{'-'.join(map(str, shape))}/labels.csv", write_photos, self.flags.fairface, *shape)

    def photos(self, *shape: int) -> Path:
        return self.table(*shape).parent

    def clip(self, seconds: int) -> Path:
        return self.made(f"{seconds}.mp4", write_loop, self.flags.clip, seconds)

    def run(self) -> Path:
        if not (self.scratch / "run/metrics.json").exists():
            command = train_command("rn_mt", self.scratch / "run", data__path=self.table(20))
            run_timed(command, self.scratch / "cache")
        return self.scratch / "run"

    def train(self, config: str, *shape: int) -> list[object]:
        """On the table's split: every photo is of another person, too many to leave out in turn."""
        budget = {"minutes": 1} if config == "auto" else {}
        return train_command(
            config, self.output, data__path=self.table(*shape), protocol__name="table", **budget
        )

    def peer(self, config: str, count: int) -> list[object]:
        if config == "rn_mt":
            return [self.flags.peer_python, PEERS / "timm_expert.py", "probe", self.table(count)]
        script = [self.flags.peer_python, PEERS / "sklearn_pixels.py", config, self.table(count)]
        return [*script, self.scratch / "peer.npz", "--attributes", "gender", "--tuned"]

    def use(self, what: str, in_python: bool, inputs: Callable[[], Path]) -> list[object]:
        run = [self.run()] if what == "predict" else []
        if not in_python:
            return [*FACEJAX, what, *run, inputs(), "--output", self.output / "table"]
        code = f"import facejax, sys; facejax{'.load(sys.argv[2])' * len(run)}.{what}(sys.argv[1])"
        return [sys.executable, "-c", code, inputs(), *run]

    def training(self) -> Iterator[Case]:
        for config in PHOTO_METHODS:
            for count in (20, 2000, 20_000) if config == "rn_mt" else (20, 2000):
                yield f"{config}, {count} photos", partial(self.train, config, count)
                if self.flags.peer_python and config in ("rn_mt", "lr_mt", "svm_mt"):
                    yield f"peer of {config}, {count} photos", partial(self.peer, config, count)
        for config in ("rn_mt", "lr_mt", "features_classifier"):
            yield f"{config}, 2000 photos, 40 attributes", partial(self.train, config, 2000, 224, 40)
        for name in ("20 thumbnails", "20 of 12 megapixels"):
            yield f"rn_mt, {name}", partial(self.train, "rn_mt", *SHAPES[name])
        for config, people in itertools.product(("rn_mt_sue", "hog_detector", *CLIP_METHODS), (5, 30)):
            command = partial(train_command, config, self.output, data__rendered_people=people)
            yield f"{config}, {people} rendered people", command

    def commands(self) -> Iterator[Case]:
        output = ["--output", self.output]
        yield "--help", lambda: [*FACEJAX, "--help"]
        photos = {name: partial(self.photos, *shape) for name, shape in SHAPES.items()}
        clips = {f"a clip of {each} s": partial(self.clip, each) for each in (1, self.flags.longest_clip)}
        for what, inputs in {"predict": photos | clips, "detect": photos, "trajectories": clips}.items():
            for name, in_python in itertools.product(inputs, (False, True)):
                yield (
                    f"{'Python ' * in_python}{what}, {name}",
                    partial(self.use, what, in_python, inputs[name]),
                )
        yield (
            "evaluate, 2000 photos",
            lambda: [*FACEJAX, "evaluate", self.run(), "--data", self.table(2000), *output],
        )
        for count in (2000, 20_000):
            yield f"prepare, {count} photos", lambda n=count: [*FACEJAX, "prepare", self.table(n), *output]
        yield "compare", lambda: [*FACEJAX, "compare", self.run(), *output]
        yield "export", lambda: [*FACEJAX, "export", self.run(), *output]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("fairface", type=Path)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--only", default="", help="the cases whose titles match")
    parser.add_argument("--peer-python", help="an interpreter with timm and scikit-learn")
    parser.add_argument("--longest-clip", type=int, default=600, metavar="SECONDS")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keeps the inputs and compiled code")
    flags, failed = parser.parse_args(), 0
    with tempfile.TemporaryDirectory() as temporary:
        sweep = Sweep(flags, (flags.keep or Path(temporary)).absolute())
        sweep.scratch.mkdir(parents=True, exist_ok=True)
        print(f"{'':48}{'time':>10}{'processor':>10}{'memory':>9}")
        for title, prepare in itertools.chain(sweep.training(), sweep.commands()):
            if not re.search(flags.only, title):
                continue
            try:
                command = prepare()
                for stale in ("output", "cache/facejax/datasets", "cache/facejax/features"):
                    shutil.rmtree(sweep.scratch / stale, ignore_errors=True)
                timed = run_timed(command, sweep.scratch / "cache")
                said = f"{timed.seconds:8.1f} s{timed.processor_seconds:8.1f} s{timed.gigabytes:6.2f} GB"
            except SystemExit as failure:
                said, failed = f"failed: {str(failure).strip().splitlines()[-1]}", failed + 1
            print(f"{title:48}{said}", flush=True)
    sys.exit(f"{failed} cases failed." if failed else 0)


if __name__ == "__main__":
    main()
