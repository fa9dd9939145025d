"""Measures the input ranges that int8 needs, once for each backbone, so that no run fits them to its photos.

python -m facejax.networks.calibration resnet50_clip FOLDER_OF_FACE_PHOTOS
"""

import argparse
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util

from facejax.faces.preparation import Preparation, decode, prepare
from facejax.media.files import find_images
from facejax.networks.backbones import Backbone, find_backbone
from facejax.networks.forms import in_form, ranges_file
from facejax.networks.layout import Form
from facejax.networks.pretrained import pretrained_variables
from facejax.networks.resnet import ResNet


def measure_ranges(backbone: Backbone, images: np.ndarray) -> dict[str, np.ndarray]:
    """For each "layer/unit", a [2, channels] array: its largest input and its mean input."""
    variables = in_form(backbone, pretrained_variables(backbone), Form(), range(backbone.layer_count))
    network = ResNet(backbone, Form(), 0, backbone.layer_count)

    @jax.jit
    def measure(variables: dict, image: jax.Array) -> dict[str, jax.Array]:
        seen = traverse_util.flatten_dict(
            network.apply(variables, image[None], mutable="inputs")[1]["inputs"]
        )
        return {
            f"{layer}/{unit}": jnp.stack([maps.max(axis=(0, 1, 2)), maps.mean(axis=(0, 1, 2))])
            for (layer, unit, _), (maps,) in seen.items()
        }

    variables = jax.device_put(variables)
    each = jax.tree.map(lambda *parts: np.stack(parts), *(measure(variables, image) for image in images))
    return {name: np.stack([part[:, 0].max(axis=0), part[:, 1].mean(axis=0)]) for name, part in each.items()}


def _on_white(image: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """A smaller copy on white, since whitened backdrops and padding make edges that photos lack."""
    size = int(len(image) * generator.uniform(0.5, 0.9))
    left = generator.integers(len(image) - size)
    canvas = np.full_like(image, 255)
    canvas[-size:, left : left + size] = decode(prepare(image, Preparation(size, size)))
    return canvas


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backbone")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=int, default=256)
    arguments = parser.parse_args()
    generator = np.random.default_rng(0)
    paths = find_images(arguments.folder)[: arguments.photos]
    images = [decode(prepare(path, Preparation(192, 192))) for path in paths]
    images[::2] = [_on_white(image, generator) for image in images[::2]]
    backbone = find_backbone(arguments.backbone)
    ranges_file(backbone).parent.mkdir(exist_ok=True)
    np.savez_compressed(
        ranges_file(backbone), allow_pickle=False, **measure_ranges(backbone, np.stack(images))
    )


if __name__ == "__main__":
    main()
