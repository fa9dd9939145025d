"""How far each backbone's last maps are from its origin's, in each form, on a folder of photos.

python benchmarks/timm_agreement.py FOLDER --peer-python PYTHON_WITH_TIMM
"""

import argparse
import tempfile
from pathlib import Path

import jax
import numpy as np
from timing import run_timed

from facejax.faces.preparation import Preparation, decode, prepare
from facejax.media.files import find_images
from facejax.networks.attributes import network
from facejax.networks.backbones import BACKBONES
from facejax.networks.forms import in_form
from facejax.networks.layout import Form
from facejax.networks.pretrained import pretrained_variables


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer-python", required=True)
    arguments = parser.parse_args()
    paths = find_images(arguments.folder)
    images = np.stack([decode(prepare(path, Preparation())) for path in paths[:: max(1, len(paths) // 8)]])
    for backbone in (backbone for backbone in BACKBONES.values() if backbone.repository):
        with tempfile.TemporaryDirectory() as scratch:
            given, answered = Path(scratch) / "images.npy", Path(scratch) / "maps.npy"
            np.save(given, images)
            peer = Path(__file__).parent / "peers/timm_features.py"
            run_timed([arguments.peer_python, peer, backbone.repository, given, answered])
            expected = np.load(answered)
        for form in (Form("float32"), Form("bfloat16")):
            variables = in_form(backbone, pretrained_variables(backbone), form, range(backbone.layer_count))
            outputs = jax.jit(network(backbone, form, 0, backbone.layer_count).apply)(variables, images)
            last = np.asarray(outputs[backbone.layer_count - 1]).reshape(len(images), -1, expected.shape[-1])
            error = last[:, : expected[0, ..., 0].size] - expected.reshape(len(images), -1, last.shape[-1])
            print(
                f"{backbone.name}, {form.precision}: off by {abs(error.mean(axis=1)).max():.1e} pooled, "
                f"and {abs(error).max():.1e} in maps that reach {expected.max():.0f}"
            )


if __name__ == "__main__":
    main()
