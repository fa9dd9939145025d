"""From crops and scenes to a template: an SVM on random background, and again with its own mistakes."""

import dataclasses
import logging
import math
from collections.abc import Sequence

import numpy as np

from facejax.errors import FacejaxError
from facejax.hog_detector import windows
from facejax.hog_detector.detector import HogDetector
from facejax.hog_detector.scanning import WINDOW, Pyramid
from facejax.hog_detector.second_look_training import fit_second_look
from facejax.hog_detector.svm import fit_svm
from facejax.media.files import map_in_threads

logger = logging.getLogger(__name__)

_CELL_SIZES = (3, 4, 6)
_SCENE_SCALES = Pyramid(smallest_face=30, scales_per_octave=3, scales=())
_MOST_BYTES = 8e9


@dataclasses.dataclass(frozen=True)
class Recipe:
    """docs/hog-detector.md says what each setting does."""

    cell_size: int
    whole_window: bool
    stretch_contrast: bool
    flip: bool
    jittered_copies: int
    negatives: int
    negatives_at_all_scales: bool
    mining_rounds: int
    hard_negatives: int
    closer_templates: int
    regularisation: float
    threshold: float

    def __post_init__(self) -> None:
        for name, (right, wanted) in {
            "cell_size": (self.cell_size in _CELL_SIZES, "3, 4 or 6"),
            "jittered_copies": (self.jittered_copies >= 0, "0 or more"),
            "negatives": (self.negatives >= 1, "1 or more"),
            "mining_rounds": (self.mining_rounds >= 0, "0 or more"),
            "hard_negatives": (self.hard_negatives >= 1, "1 or more"),
            "closer_templates": (self.closer_templates >= 0, "0 or more"),
            "regularisation": (0 < self.regularisation < math.inf, "a number above 0"),
            "threshold": (math.isfinite(self.threshold), "a number"),
        }.items():
            if not right:
                raise FacejaxError(f"method.{name} is {getattr(self, name)}. It must be {wanted}.")


def train(
    crops: np.ndarray,
    scenes: Sequence[np.ndarray],
    recipe: Recipe,
    pyramid: Pyramid,
    rendered: bool,
    generator: np.random.Generator,
) -> tuple[HogDetector, dict[str, int]]:
    """The detector, and how many windows of each kind its scan learnt from."""
    if recipe.flip:
        crops = np.concatenate([crops, crops[:, :, ::-1]])
    template, bias, counts = _fit_template(crops, scenes, recipe, generator)
    detector = HogDetector(template, bias, recipe.cell_size, pyramid, recipe.threshold, rendered)
    if recipe.closer_templates:
        closer = fit_second_look(crops, scenes, detector, recipe.closer_templates, generator)
        detector = dataclasses.replace(detector, second_look=closer)
    return detector, counts


def _fit_template(
    crops: np.ndarray, scenes: Sequence[np.ndarray], recipe: Recipe, generator: np.random.Generator
) -> tuple[np.ndarray, float, dict[str, int]]:
    cell_size = recipe.cell_size
    faces = len(crops) * (1 + recipe.jittered_copies)
    most = faces + recipe.negatives + recipe.mining_rounds * recipe.hard_negatives
    if 2 * most * 31 * (WINDOW // cell_size) ** 2 > _MOST_BYTES:
        raise FacejaxError(
            f"{most:,} training windows would take over {_MOST_BYTES / 1e9:.0f} GB. "
            "Lower method.jittered_copies or method.negatives, or raise method.cell_size."
        )

    def describe(patches: np.ndarray) -> np.ndarray:
        return windows.describe(patches, cell_size, recipe.whole_window, recipe.stretch_contrast)

    def fit(features: np.ndarray) -> tuple[np.ndarray, float]:
        signs = np.where(np.arange(len(features)) < faces, 1.0, -1.0)
        rows = features.reshape(len(features), -1)
        weights, bias = fit_svm(rows, windows.FEATURE_UNIT, signs, recipe.regularisation, generator)
        return weights.reshape(features.shape[1:]), bias

    patches = [windows.face_patches(crops, cell_size, recipe.jittered_copies, generator)]
    counts = generator.multinomial(recipe.negatives, [1 / len(scenes)] * len(scenes))
    for scene, count in zip(scenes, counts, strict=True):
        levels = list(_SCENE_SCALES.levels(scene)) if recipe.negatives_at_all_scales else [scene]
        patches.append(windows.random_patches(levels, count, cell_size, generator))
    features = describe(np.concatenate(patches))
    del patches
    template, bias = fit(features)
    for _ in range(recipe.mining_rounds):
        hard = _mine(scenes, template, bias, recipe)
        logger.info("Mined %d hard negatives.", len(hard))
        if not len(hard):
            break
        features = np.concatenate([features, describe(hard)])
        template, bias = fit(features)
    mined = len(features) - faces - recipe.negatives
    return (
        template,
        bias,
        {"face_windows": faces, "random_negatives": recipe.negatives, "hard_negatives": mined},
    )


def _mine(scenes: Sequence[np.ndarray], template: np.ndarray, bias: float, recipe: Recipe) -> np.ndarray:
    """The patches of background that lie furthest on the wrong side of the margin."""

    def search(scene: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return windows.hardest_patches(_SCENE_SCALES.levels(scene), template, recipe.cell_size, -1 - bias)

    found = []
    for result in map_in_threads(search, scenes):
        found.append(result)
        if len(found) > 256:  # so that memory does not grow with the number of scenes
            found = [windows.strongest(found, recipe.hard_negatives)]
    return windows.strongest(found, recipe.hard_negatives)[0]
