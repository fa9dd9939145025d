"""Checks the ResNet's settings, and fills in those that a config leaves to the hardware."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from ml_collections import ConfigDict

from facejax.config import settings_for
from facejax.data.examples import Examples
from facejax.data.protocols import Fold
from facejax.data.schema import label_count
from facejax.errors import FacejaxError, suggestion
from facejax.faces.preparation import FACE_SIDE, WIDE_MARGIN, Preparation
from facejax.networks.backbones import Backbone, find_backbone
from facejax.networks.layout import Layout, Tap, frozen_precision
from facejax.training import schedules
from facejax.training.loop import Recipe
from facejax.training.losses import LOSSES

_CPU_PHOTOS = 1500  # how many a CPU fine-tunes on by default, counting repeats
_FEWEST_FOR_ALL_LAYERS = 500  # photos
_SMALLER_VIEW = 0.75  # the size of the inner and context views, as a fraction of the face view's


def _require(holds: bool, setting: str, rule: str) -> None:
    if not holds:
        raise FacejaxError(f"The setting {setting} must be {rule}.")


def _choose(setting: str, value: str, known: Iterable[str]) -> None:
    if value not in known:
        raise FacejaxError(f"{setting} cannot be {value!r}. {suggestion(value, known)}")


def _tap(given: Any) -> Tap | None:
    match given:
        case [int(stage), int(grid), *fractions] if stage in range(1, 5) and grid in range(1, 9):
            if len(fractions) <= 2 and all(
                isinstance(value, int | float) and 0.1 <= value <= 1 for value in fractions
            ):
                return Tap(stage, grid, *fractions)
    return None


def _get_default_taps(backbone: Backbone, preparation: Preparation) -> tuple[tuple[float, ...], ...]:
    """Returns taps on the face, its inner part and its context, among which inner folds then choose."""
    if backbone.transformer or not preparation.is_aligned or preparation.margin < WIDE_MARGIN:
        return backbone.taps
    face_crop = 1 / (1 + 2 * preparation.margin)
    scale = min(1, max(face_crop, FACE_SIDE / max(preparation.height, preparation.width)))
    face = [(stage, grid, scale, max(0.1, face_crop)) for stage, grid in ((2, 5), (3, 5), (4, 1))]
    smaller = [
        (stage, grid, _SMALLER_VIEW * scale, crop)
        for crop in (max(0.1, _SMALLER_VIEW * face_crop), 1)
        for stage, grid in ((3, 3), (4, 1))
    ]
    return tuple(dict.fromkeys([*face, *smaller]))


def choose_layout(network: ConfigDict, hardware: Mapping[str, Any], examples: Examples, fold: Fold) -> Layout:
    backbone, photos = find_backbone(network.backbone), len(fold.train)
    _choose("network.precision", network.precision, ("auto", "int8", "bfloat16", "float32"))
    trained = network.trained_layers
    if trained is None:
        on_accelerator = backbone.layer_count if photos >= _FEWEST_FOR_ALL_LAYERS else backbone.depths[-1]
        trained = 1 if hardware["platform"] == "cpu" else on_accelerator
    _require(trained >= 1, "network.trained_layers", "at least 1; training.epochs=0 turns fine-tuning off")
    wanted = network.taps or (
        _get_default_taps(backbone, examples.preparation) if network.get("face_crops") else backbone.taps
    )
    taps = tuple({tap.name: tap for tap in map(_tap, wanted) if tap}.values())
    _require(
        len(taps) == len(wanted) and any(tap.stage == 4 for tap in taps),
        "network.taps",
        "distinct (stage 1 to 4, grid 1 to 8), each with an optional scale and crop from 0.1 to 1, "
        "and one on stage 4",
    )
    _require(
        network.precision != "int8" or not backbone.transformer,
        "network.precision",
        "floating for a transformer",
    )
    precisions: Any = (
        hardware["precisions"] if network.precision == "auto" else [network.precision, "float32"]
    )
    floating = next(precision for precision in precisions if precision != "int8")
    frozen = frozen_precision(backbone, precisions, hardware["platform"])
    return Layout(
        backbone.name,
        max(0, backbone.layer_count - trained),
        taps,
        frozen,
        floating,
        label_count(examples.schema),
        square_root=(examples.count_labelled(fold.fitted) < network.get("square_root_below", 0))
        and not backbone.transformer,
    )


def choose_recipe(
    training: ConfigDict, hardware: Mapping[str, Any], photos: int, validation_count: int = 0
) -> Recipe:
    recipe = settings_for(Recipe, training)
    if recipe.epochs is None:
        share = min(1, _CPU_PHOTOS / photos)
        on_cpu = 0 if share < 0.5 and training.solve_heads else share  # too little to beat heads that saw all
        epochs = on_cpu if hardware["platform"] == "cpu" else 8
        # A few validation photos would keep or drop the fine-tuned layers by chance.
        is_undecidable = training.solve_heads and validation_count < training.get("min_validation_count", 0)
        recipe = dataclasses.replace(recipe, epochs=0 if is_undecidable else epochs)
    _choose("training.loss", training.loss, LOSSES)
    _choose("training.schedule", recipe.schedule, schedules.NAMES)
    _require(recipe.epochs > 0 or (recipe.epochs == 0 and training.solve_heads), "training.epochs", "above 0")
    _require(recipe.batch_size >= 1, "training.batch_size", "at least 1")
    _require(0 <= training.get("jitter", 0) <= 1, "training.jitter", "from 0 to 1")
    _require(recipe.cycles >= 1, "training.cycles", "at least 1")
    _require(recipe.peak_rate >= 0, "training.peak_rate", "above 0, or 0 for the range test")
    _require(recipe.range_test_steps >= 4, "training.range_test_steps", "at least 4")
    return recipe
