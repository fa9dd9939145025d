"""`facejax predict` beside ONNX Runtime on a folder of photos, and beside a PyTorch script on one.

python benchmarks/predict.py RN_MT_RUN TRAINING_PHOTOS PHOTOS --peer-python PYTHON_WITH_TIMM
"""

import argparse
import contextlib
import csv
import dataclasses
import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import FACEJAX, run_timed

import facejax
from facejax import runs
from facejax.faces.preparation import decode, prepare
from facejax.media.files import find_images
from facejax.networks.forms import in_form
from facejax.networks.layout import Form
from facejax.networks.model import Body
from facejax.networks.pretrained import pretrained_variables

PEERS = Path(__file__).absolute().parent / "peers"


def with_unrounded_weights(run: Path, folder: Path) -> Path:
    """The run's heads and top, on the pretrained frozen layers in float32."""
    model, twin = facejax.load(run).model, shutil.copytree(run, folder)
    layout = dataclasses.replace(model.layout, frozen_precision="float32")
    frozen = in_form(
        layout.backbone, pretrained_variables(layout.backbone), Form(), range(layout.frozen_layers)
    )
    dataclasses.replace(model, body=Body(layout, frozen), margins=()).save(twin / runs.MODEL)
    return twin


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("run", "training_photos", "photos"):
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    parser.add_argument("--peer-python", required=True)
    arguments = parser.parse_args()
    run, card, one = arguments.run, runs.read_card(arguments.run), find_images(arguments.photos)[0]
    names = [attribute.name for attribute in card.schema]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "export"
        run_timed([*FACEJAX, "export", run, "--output", folder])
        known = find_images(arguments.training_photos)[:64]
        np.save(folder / "images.npy", [decode(prepare(path, card.preparation)) for path in known])
        run_timed([arguments.peer_python, PEERS / "timm_to_onnx.py", folder])

        with contextlib.chdir(folder):
            commands = [*FACEJAX, "predict", run, one], [arguments.peer_python, "label_timm.py", one]
            own, theirs = (sorted(run_timed(command).seconds for _ in range(3))[1] for command in commands)
        print(f"One photo: facejax {own:.2f} s; PyTorch {theirs:.2f} s.", flush=True)

        timed, labels = {}, {}
        twin = with_unrounded_weights(run, folder.with_name("twin"))
        for key, own in (("Unrounded weights", twin), ("facejax", run)):
            timed[key] = run_timed([*FACEJAX, "predict", own, arguments.photos])
            labels[key] = [
                [row[name] for name in names] for row in csv.DictReader(timed[key].output.splitlines())
            ]
        for precision in ("float32", "int8"):
            script, key = PEERS / "onnx_predict.py", f"ONNX Runtime, {precision}"
            timed[key] = run_timed(
                [sys.executable, script, run, folder / f"{precision}.onnx", arguments.photos]
            )
            labels[key] = json.loads(timed[key].output)
    for key, each in timed.items():
        same = np.array(labels[key]) == labels["ONNX Runtime, float32"]
        shares = ", ".join(
            f"{name} {share:.1%}" for name, share in zip(names, same.mean(axis=0), strict=True)
        )
        print(f"{key:24}{each.seconds:6.1f} s{each.gigabytes:5.1f} GB", end="  ")
        print(f"float32's labels: {shares}; all at once {same.all(axis=1).mean():.2%}")


if __name__ == "__main__":
    main()
