"""Process CPU time per image of CLIP's ResNet-50 on the Numba kernels, and optionally in timm.

python benchmarks/kernels.py [--sizes 96 128 160 224] [--peer-python PEER]
"""

import argparse
import subprocess
import time
from pathlib import Path

import numpy as np

from facejax.networks import on_cpu
from facejax.networks.backbones import BACKBONES
from facejax.networks.forms import in_form
from facejax.networks.layout import Form, Layout, Precision, Tap, top_variables
from facejax.networks.pretrained import pretrained_variables

_IMAGE_COUNT, _REPETITIONS = 32, 3


def print_timings(precision: Precision, sizes: list[int]) -> None:
    """The frozen layers run in `precision` and the last block in float32, as in the default recipe."""
    backbone = BACKBONES["resnet50_clip"]
    variables, frozen_count = pretrained_variables(backbone), backbone.layer_count - 1
    layout = Layout(backbone.name, frozen_count, (Tap(2, 5), Tap(3, 5), Tap(4, 1)), precision, "float32", 2)
    encode = on_cpu.encoder(layout, in_form(backbone, variables, Form(precision), range(frozen_count)))
    last_block = in_form(backbone, variables, Form(folded=False), range(frozen_count, backbone.layer_count))
    read = on_cpu.reader(layout, top_variables(last_block, {}, np.zeros(2)))
    for size in sizes:
        images = np.random.default_rng(0).integers(0, 256, (_IMAGE_COUNT, size, size, 3), np.uint8)
        durations = []
        for _ in range(_REPETITIONS):
            start = time.process_time()
            read(layout, encode(layout, images)["maps"], True)
            durations.append(time.process_time() - start)
        print(
            f"facejax {precision}, {size} pixels: {1000 * min(durations) / _IMAGE_COUNT:.1f} ms", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[96, 128, 160, 224])
    parser.add_argument("--peer-python", help="an interpreter that has torch and timm")
    arguments = parser.parse_args()
    print_timings("int8", arguments.sizes)
    print_timings("float32", arguments.sizes)
    if arguments.peer_python:
        script = Path(__file__).parent / "peers" / "timm_forward.py"
        subprocess.run([arguments.peer_python, script, *map(str, arguments.sizes)], check=True)


if __name__ == "__main__":
    main()
