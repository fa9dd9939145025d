"""SUE: another builder's people, taken off their plain backdrop and placed in cluttered scenes."""

import contextlib
import dataclasses
import functools
from pathlib import Path
from typing import Any, Literal

import numpy as np

from facejax.data.listing import Photo
from facejax.data.problems import Problems
from facejax.errors import FacejaxError
from facejax.faces.backdrop import WORKING_SIDE, cut_out
from facejax.faces.preparation import Prepared, prepare_faces
from facejax.faces.scenes import clutter, place_in_scene
from facejax.media.files import digest, find_images, map_in_threads
from facejax.media.images import UnreadableImage, read_image
from tfds_builders.base import FaceBuilder

_GENERATED_SCENES = 100
_SAMPLE = 100  # photos looked at to judge whether a dataset has plain backdrops


@dataclasses.dataclass(frozen=True)
class Scenes:
    """Asks for SUE: each photo in a scene of one side. With no folder, the scenes are generated clutter."""

    folder: str
    side: Literal["train", "test"]
    seed: int


class Sue(FaceBuilder):
    def __init__(self, plain: FaceBuilder, scenes: Scenes) -> None:
        self._plain, self._scenes = plain, scenes
        self._size = max(plain.preparation.height, plain.preparation.width, WORKING_SIDE)
        self._files = _scene_files(Path(scenes.folder).expanduser()) if scenes.folder else {}
        self.scene_names = one_side(sorted(self._files) or list(map(str, range(_GENERATED_SCENES))), scenes)
        self._scene = functools.lru_cache(maxsize=_GENERATED_SCENES)(self._read_scene)
        super().__init__(
            dataclasses.replace(plain.listing, title=f"{plain.listing.title} (SUE)"), plain.preparation
        )

    def recipe(self) -> list[Any]:
        return [*self._plain.recipe(), self.scene_names, self._scenes.seed]

    def source(self, photo: Photo) -> Path | bytes:
        return self._plain.source(photo)

    def image(self, row: int, source: Path | bytes) -> Prepared:
        generator = np.random.default_rng([self._scenes.seed, row])
        scene = self._scene(self.scene_names[generator.integers(len(self.scene_names))])
        photo = read_image(source, self._size)
        placed = place_in_scene(photo, scene, generator)
        if placed is None:
            return super().image(row, source)
        unwhitened = dataclasses.replace(self.preparation, whiten_backdrop=False)
        prepared = prepare_faces(placed, unwhitened, most=1, copy=self.copy_of(row, unwhitened))
        return dataclasses.replace(prepared, decoded=photo)

    def build(self) -> Path:
        if not self.folder.exists():
            self._check_backdrops()
        return super().build()

    def _check_backdrops(self) -> None:
        def is_plain(row: int) -> bool | None:
            with contextlib.suppress(UnreadableImage):  # which the build reports
                return cut_out(read_image(self.source(photos[row]), self._size)) is not None
            return None

        photos = [photo for photo in self.listing.photos if photo.source is not None]
        sample = np.random.default_rng(0).permutation(len(photos))[:_SAMPLE].tolist()
        verdicts = list(map_in_threads(is_plain, sample))
        if (without := verdicts.count(False)) > verdicts.count(True):
            self.listing.problems.add(
                f"SUE needs a plain backdrop, and {without} of {len(sample)} photos tried have none. "
                "Use a config without scenes, such as rn_mt."
            )

    def _read_scene(self, name: str) -> np.ndarray:
        if not self._files:
            return clutter(int(name), 2 * self._size)
        scene = read_image(self._files[name], 2 * self._size)
        step = max(1, min(scene.shape[:2]) // (4 * self._size))  # only JPEGs come back reduced
        return np.ascontiguousarray(scene[::step, ::step])


def one_side(names: list[str], scenes: Scenes) -> list[str]:
    """A fifth of the scenes are for test photos alone, and the rest for training photos alone."""
    shuffled = np.random.default_rng(scenes.seed).permutation(names).tolist()
    held_out = max(1, round(len(names) / 5))
    return shuffled[:held_out] if scenes.side == "test" else shuffled[held_out:]


def _scene_files(folder: Path) -> dict[str, Path]:
    """By digest, so that two copies of a scene cannot fall on opposite sides."""
    problems = Problems()

    def checked(file: Path) -> str:
        try:
            read_image(file, 1)
        except UnreadableImage as error:
            problems.add("Broken scenes. Replace or remove each:", f"{file.relative_to(folder)}: {error}")
            return ""
        return digest(file)

    files = find_images(folder)
    by_digest = dict(zip(map_in_threads(checked, files), files, strict=True))
    problems.raise_any(str(folder))
    if len(by_digest) < 2:
        raise FacejaxError(f"{folder} needs two or more different scenes, as some are kept for test photos.")
    return by_digest
