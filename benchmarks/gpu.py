"""Full fine-tuning of ResNet-50, and then `predict`, beside PyTorch, from files to results.

python benchmarks/gpu.py LABELS.csv --peer-python PYTHON_WITH_TIMM

The table needs a split column and no empty label. Each side runs twice: with a cold compilation cache, and
then with a warm one. Photos are decoded both times. Ratios are against the faster way to run PyTorch.
Last, the run predicts the test photos on the CPU, and those labels are compared with the GPU's.
"""

import argparse
import csv
import json
import os
import shutil
import struct
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tensorboardX.proto.event_pb2 import Event
from timing import run_timed, train_command


class Result(NamedTuple):
    train_seconds: float
    predict_seconds: float
    step_seconds: float  # the mean over the last epoch
    accuracy: float


def read_rows(table: Path) -> list[dict[str, str]]:
    with table.open(newline="") as file:
        return list(csv.DictReader(file))


def read_events(run_directory: Path) -> Iterator[Event]:
    """Each TFRecord is a length, its checksum, the message and its checksum."""
    [path] = (run_directory / "events").iterdir()
    with path.open("rb") as file:
        while header := file.read(12):
            yield Event.FromString(file.read(struct.unpack("<QI", header)[0] + 4)[:-4])


def measure_step_seconds(run_directory: Path, epochs: int) -> float:
    times = [
        event.wall_time
        for event in read_events(run_directory)
        if any(value.tag == "learning_rate" for value in event.summary.value)
    ]
    step_count = max(1, len(times) // epochs - 1)
    return (times[-1] - times[-1 - step_count]) / step_count


def run_predict(run_directory: Path, paths: Sequence[Path], output: Path, cache: Path) -> float:
    """Returns the seconds. The arguments go through a file, since a command line's length is limited."""
    argument_file = output.with_suffix(".json")
    argument_file.write_text(json.dumps(["predict", run_directory, *paths, "--output", output], default=str))
    code = "import json, sys; from facejax.main import command; command(json.load(open(sys.argv[1])))"
    return run_timed([sys.executable, "-c", code, argument_file], cache).seconds


def run_facejax(arguments: argparse.Namespace, run_directory: Path, cache: Path) -> Result:
    for name in ("datasets", "features"):
        shutil.rmtree(cache / "facejax" / name, ignore_errors=True)
    settings = {"input__height": arguments.size, "input__width": arguments.size}
    settings |= {"network__backbone": arguments.backbone, "training__epochs": arguments.epochs}
    command = train_command("rn_mt:paper", run_directory, data__path=arguments.table, **settings)
    paths = [arguments.table.parent / row["path"] for row in read_rows(arguments.table)]
    return Result(
        run_timed(command, cache).seconds,
        run_predict(run_directory, paths, run_directory / "gpu.csv", cache),
        measure_step_seconds(run_directory, arguments.epochs),
        json.loads((run_directory / "metrics.json").read_text())["mean_accuracy"],
    )


def run_pytorch(arguments: argparse.Namespace, output_directory: Path, *flags: str) -> Result:
    output_directory.mkdir()
    command = [arguments.peer_python, Path(__file__).parent / "peers/timm_gpu.py"]
    options = ["--network", arguments.network, "--size", arguments.size, "--epochs", arguments.epochs, *flags]
    trained, predicted = (
        run_timed([*command, job, arguments.table, output_directory, *options])
        for job in ("train", "predict")
    )
    figures = json.loads(trained.output)
    return Result(trained.seconds, predicted.seconds, figures["step_seconds"], figures["mean_accuracy"])


def compare_with_cpu(table: Path, run_directory: Path, cache: Path) -> None:
    rows = [row for row in read_rows(table) if row["split"] == "test"]
    attributes = rows[0].keys() - {"path", "subject", "split"}
    os.environ["JAX_PLATFORMS"] = "cpu"
    run_predict(run_directory, [table.parent / row["path"] for row in rows], run_directory / "cpu.csv", cache)
    gpu_rows = {row["path"]: row for row in read_rows(run_directory / "gpu.csv")}
    matches = [
        row[name] == gpu_rows[row["path"]][name]
        for row in read_rows(run_directory / "cpu.csv")
        for name in attributes
    ]
    print(f"The CPU gives {sum(matches)} of the GPU's {len(matches)} test labels.")


def print_results(cache_state: str, results: dict[str, Result]) -> None:
    for title, (train, predict, step, accuracy) in results.items():
        print(f"{f'{title}, {cache_state}':30}{train:9.1f}{predict:11.1f}{1000 * step:9.1f}{accuracy:10.4f}")
    facejax, *peers = results.values()
    train, predict, step = (facejax[index] / min(peer[index] for peer in peers) for index in range(3))
    print(f"{f'ratio, {cache_state}':30}{train:9.2f}{predict:11.2f}{step:9.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("--peer-python", required=True)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--smoke", action="store_true", help="tiny networks and photos, to try the script")
    parser.set_defaults(size=224, backbone="resnet50_imagenet", network="resnet50.tv_in1k")
    arguments = parser.parse_args()
    if arguments.smoke:
        vars(arguments).update(size=32, backbone="tiny_random", network="test_resnet")
    devices = [
        run_timed([sys.executable, "-c", "import jax; print(jax.default_backend())"]).output.strip(),
        run_timed(
            [arguments.peer_python, "-c", "import torch; print(torch.cuda.device_count())"]
        ).output.strip(),
    ]
    print(f"JAX runs on the {devices[0]}, and PyTorch sees {devices[1]} GPUs.")
    if devices != ["gpu", "1"] and not arguments.smoke:
        sys.exit("Both need the same one GPU: see CUDA_VISIBLE_DEVICES. Without one, pass --smoke.")
    print(f"{'':30}{'train s':>9}{'predict s':>11}{'step ms':>9}{'accuracy':>10}")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ.update(TORCHINDUCTOR_CACHE_DIR=f"{name}/inductor", TRITON_CACHE_DIR=f"{name}/triton")
        for state in ("cold", "warm"):
            results = {
                "facejax": run_facejax(arguments, scratch / f"facejax-{state}", scratch / "cache"),
                "PyTorch": run_pytorch(arguments, scratch / f"eager-{state}"),
                "PyTorch, compiled": run_pytorch(arguments, scratch / f"compiled-{state}", "--compile"),
            }
            print_results(state, results)
        compare_with_cpu(arguments.table, scratch / "facejax-warm", scratch / "cache")


if __name__ == "__main__":
    main()
