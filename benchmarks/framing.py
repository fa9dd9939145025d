"""The default's accuracy when the test photos are framed differently, beside the PyTorch peers'.

python benchmarks/framing.py london/labels.csv scenes [--protocol kfold]
python benchmarks/framing.py london/labels.csv scenes --peer-python PYTHON_WITH_TIMM

The peers are scored on the same files, and need the table's own split.
"""

import argparse
import functools
import io
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from timing import run_timed

from facejax.config import load_config, settings_for
from facejax.data.protocols import Protocol, make_plan
from facejax.data.schema import best_classes
from facejax.faces.backdrop import Cutout, cut_out
from facejax.faces.preparation import decode, prepare
from facejax.media.files import find_images, map_in_threads
from facejax.media.images import read_image
from facejax.stages.fitting import Fitter
from facejax.stages.sides import load_sides

Transform = Callable[[np.ndarray, np.random.Generator], np.ndarray]

_SCENE_SIZE, _PASTED_SIDES, _PASTED_TILT, _PASTED_QUALITY = (800, 600), (170, 300), 30, 75
_BATCH_SIZE = 64
_PEERS = {
    "last_stage": ("timm_expert.py", "last_stage"),
    "probe": ("timm_expert.py", "probe"),
    "recipe": ("timm_recipe.py",),
}


def warp_photo(
    photo: np.ndarray,
    shift: tuple[float, float] = (0, 0),
    zoom: float = 1,
    degrees: float = 0,
    border: int = cv2.BORDER_REPLICATE,
) -> np.ndarray:
    size = np.array(photo.shape[1::-1])
    matrix = cv2.getRotationMatrix2D((size / 2).tolist(), degrees, zoom)
    matrix[:, 2] += size * shift
    return cv2.warpAffine(photo, matrix, size.tolist(), borderMode=border)


def shift_photo(photo: np.ndarray, generator: np.random.Generator, border: int) -> np.ndarray:
    """By 10% of the side, in a random direction."""
    angle = generator.uniform(0, 2 * np.pi)
    return warp_photo(photo, (0.1 * np.cos(angle), 0.1 * np.sin(angle)), border=border)


def crop_photo(photo: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Cuts up to 15% from each edge."""
    height, width = photo.shape[:2]
    top, bottom, left, right = (generator.uniform(0, 0.15, 4) * (height, height, width, width)).astype(int)
    return photo[top : height - bottom, left : width - right]


def paste_person(photo: np.ndarray, generator: np.random.Generator, scenes: list[Path]) -> np.ndarray:
    """The person alone, small, tilted and off-centre in a scene, through JPEG."""
    cutout = cut_out(photo)
    if cutout is None:
        raise SystemExit("A photo has no plain backdrop to cut its person from.")
    side = generator.uniform(*_PASTED_SIDES)
    scale, layers = side / max(photo.shape[:2]), np.dstack([cutout.colour, 255 - cutout.clearness[..., 0]])
    small = cv2.resize(layers, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    middle = np.array(small.shape[1::-1]) / 2
    matrix = cv2.getRotationMatrix2D(middle.tolist(), generator.uniform(-_PASTED_TILT, _PASTED_TILT), 1)
    matrix[:, 2] += generator.uniform(0.7 * side, np.subtract(_SCENE_SIZE, 0.7 * side)) - middle
    layer = cv2.warpAffine(small, matrix, _SCENE_SIZE)
    scene = cv2.resize(read_image(scenes[generator.integers(len(scenes))]), _SCENE_SIZE)
    picture = Cutout(layer[..., :3].copy(), 255 - layer[..., [3, 3, 3]]).over(scene)
    Image.fromarray(picture).save(encoded := io.BytesIO(), "JPEG", quality=_PASTED_QUALITY)
    return read_image(encoded.getvalue())


def get_transforms(scenes: list[Path]) -> dict[str, Transform]:
    return {
        "down 4%": lambda photo, _: warp_photo(photo, (0, 0.04)),
        "shift 10%": functools.partial(shift_photo, border=cv2.BORDER_REPLICATE),
        "shift 10%, black fill": functools.partial(shift_photo, border=cv2.BORDER_CONSTANT),
        "zoom 0.8 or 1.25": lambda photo, generator: warp_photo(photo, zoom=generator.choice([0.8, 1.25])),
        "crop": crop_photo,
        "tilt 15": lambda photo, generator: warp_photo(photo, degrees=generator.choice([-15.0, 15.0])),
        "pasted": functools.partial(paste_person, scenes=scenes),
    }


def write_photos(paths: dict[int, Path], transform: Transform, output_directory: Path) -> None:
    """Writes `ROW.jpg` for each row of the table in `paths`."""

    def write_photo(row: int) -> None:
        photo = transform(read_image(paths[row]), np.random.default_rng(row))
        Image.fromarray(photo).save(output_directory / f"{row}.jpg", quality=95, subsampling="4:4:4")

    output_directory.mkdir(parents=True)
    list(map_in_threads(write_photo, paths))


def format_figures(names: list[str], values: np.ndarray) -> str:
    return ", ".join(f"{name} {value:.3f}" for name, value in zip(names, values, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--protocol", default="auto")
    parser.add_argument("--peer-python")
    parser.add_argument("--peers", nargs="+", choices=list(_PEERS), default=list(_PEERS))
    arguments = parser.parse_args()
    config = load_config("rn_mt", {"data.path": arguments.table, "protocol.name": arguments.protocol})
    sides = load_sides(config)
    examples, plan = sides.train, make_plan(sides.train, settings_for(Protocol, config.protocol), config.seed)
    rows, names = np.concatenate([fold.test for fold in plan.folds]), [each.name for each in examples.schema]
    paths = {row: arguments.table.parent / examples.paths[row] for row in rows.tolist()}

    with tempfile.TemporaryDirectory() as scratch:
        fitter = Fitter(config, sides, [plan], Path(scratch))
        models = [
            fitter.fit(fitter.learner, fold, Path(scratch, "folds", str(index)))
            for index, fold in enumerate(plan.folds)
        ]

        def predict_classes(get_path: Callable[[int], Path]) -> np.ndarray:
            def read_input(row: int) -> np.ndarray:
                return decode(prepare(get_path(row), examples.preparation))

            scores = [
                model.scores(np.stack(list(map_in_threads(read_input, batch.tolist()))))
                for model, fold in zip(models, plan.folds, strict=True)
                for batch in np.array_split(fold.test, -(-len(fold.test) // _BATCH_SIZE))
            ]
            return best_classes(examples.schema, np.concatenate(scores))[0]

        original = predict_classes(paths.__getitem__)
        print(
            f"original: {format_figures(names, (original == examples.labels[rows]).mean(axis=0))}", flush=True
        )
        variant_directory = Path(scratch, "variants")
        for title, transform in get_transforms(find_images(arguments.scenes)).items():
            write_photos(paths, transform, variant_directory / title)
            classes = predict_classes(lambda row, title=title: variant_directory / title / f"{row}.jpg")
            accuracy = format_figures(names, (classes == examples.labels[rows]).mean(axis=0))
            agreement = format_figures(names, (classes == original).mean(axis=0))
            print(f"{title}: {accuracy}; the original's label: {agreement}", flush=True)

        for peer in arguments.peers if arguments.peer_python else []:
            script, *options = _PEERS[peer]
            command = [arguments.peer_python, Path(__file__).parent / "peers" / script, *options]
            output = run_timed([*command, arguments.table, "--variants", variant_directory]).output
            for title, accuracies in json.loads(output).items():
                print(f"{peer}, {title}: {accuracies}", flush=True)


if __name__ == "__main__":
    main()
