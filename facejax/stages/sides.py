"""The photos as training sees them and as the test does, which differ in SUE and in resolution studies."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from ml_collections import ConfigDict

from facejax.config import settings_for
from facejax.data.binning import binned_on, relabelled
from facejax.data.examples import Examples, Listed, Rows
from facejax.data.protocols import Protocol, make_plan
from facejax.datasets import Scenes, load_examples
from facejax.errors import FacejaxError, suggestion
from facejax.faces.preparation import ALIGNMENTS, BORDERS, SIDES, Preparation
from facejax.runtime.storage import fingerprint
from facejax.stages.framing import PORTRAIT_MARGIN, resolve_input_settings, revise_alignment, settle_framing

_CLIP_MARGIN = 0.2
_HIGHEST_RATE = 240


@dataclasses.dataclass(frozen=True, eq=False)
class Sides:
    """Two renditions with the same rows; one and the same object unless the config makes them differ."""

    train: Examples
    test: Examples  # `predict` prepares photos as these were
    variant: str  # how the test photos differ from the user's files, or ""

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.train.fingerprint, self.test.fingerprint)

    def binned_on(self, rows: Rows) -> Sides:
        train = binned_on(self.train, rows)
        return Sides(
            train, train if self.test is self.train else relabelled(self.test, train.schema), self.variant
        )


def load_sides(config: ConfigDict) -> Sides:
    data, wanted = config.data, _preparation(config.input)
    in_scenes = bool(data.in_scenes or data.scenes)
    if in_scenes and wanted.rate:
        raise FacejaxError("Only photos can be put in scenes. Leave out data.in_scenes and data.scenes.")

    is_prepared = False

    def get_training_rows(listed: Listed) -> list[Rows]:
        plan = make_plan(listed, settings_for(Protocol, config.protocol), config.seed)
        return [fold.fitted for fold in plan.folds]

    def framing(
        listed: Listed, source: Callable[[int], Path | bytes], made: dict[str, Any] | None
    ) -> Preparation:
        nonlocal is_prepared
        is_prepared, training_rows = bool(made), get_training_rows(listed)
        if wanted.rate:
            return wanted
        if made:
            return _adopt_stored_settings(wanted, config.input, Preparation(**made))
        if wanted.align == "never":
            return wanted
        align, margin = settle_framing(wanted, config.input.margin is None, source, training_rows)
        return resolve_input_settings(config.input, align, margin)

    def load(preparation: Preparation, side: Literal["train", "test"], is_settled: bool = False) -> Examples:
        return load_examples(
            data.path,
            preparation,
            attributes=[name.strip() for name in data.attributes.split(",") if name.strip()],
            only=data.only,
            rendered_people=data.rendered_people,
            scenes=Scenes(data.scenes, side, config.seed) if in_scenes else None,
            framing=None if is_settled else framing,
        )

    train = load(wanted, "train")
    if train.preparation.is_aligned and not (is_prepared or wanted.rate):
        revised = revise_alignment(train, config.input, get_training_rows(train), config.seed)
        if revised != train.preparation:
            train = load(revised, "train", is_settled=True)
    test = train
    resolution = config.input.test_resolution or wanted.resolution
    recoloured = config.input.test_recoloured
    if in_scenes or recoloured or resolution != wanted.resolution:
        changed = dataclasses.replace(train.preparation, resolution=resolution, recoloured=recoloured)
        test = load(changed, "test", is_settled=True)
    variant = ["in scenes"] * in_scenes + [f"tested at {resolution} pixels"] * (resolution > 0)
    return Sides(train, test, ", ".join(variant + ["tested recoloured"] * recoloured))


def _adopt_stored_settings(requested: Preparation, settings: ConfigDict, stored: Preparation) -> Preparation:
    """Takes what `settings` leave open from a prepared dataset. Its builder refuses any other difference."""
    names = ["scene_copies", *(name for name, value in settings.items() if value is None)]
    if stored.border == "white":  # as in every dataset of facejax 0.1
        names.append("border")
    if settings.align == "auto" or stored.align == "never":
        names.append("align")
    return dataclasses.replace(requested, **{name: getattr(stored, name) for name in names})


def _preparation(settings: ConfigDict) -> Preparation:
    margin = settings.margin
    if margin is None:
        margin = _CLIP_MARGIN if settings.rate else PORTRAIT_MARGIN
    if not -0.5 < margin <= 5:
        raise FacejaxError(f"input.margin is {margin:g}. It must be above -0.5, and at most 5.")
    preparation = resolve_input_settings(
        settings, "always" if settings.align == "auto" else settings.align, margin
    )
    if not 0 <= preparation.rate <= _HIGHEST_RATE:
        raise FacejaxError(
            f"input.rate must be 0 for photos, or up to {_HIGHEST_RATE} frames a second for clips."
        )
    if preparation.height not in SIDES or preparation.width not in SIDES:
        raise FacejaxError(f"input.height and input.width must be from {SIDES[0]} to {SIDES[-1]}.")
    if min(settings.resolution, settings.test_resolution) < 0:
        raise FacejaxError("A resolution cannot be negative. Give a number of pixels, or 0 for full detail.")
    if preparation.align not in ALIGNMENTS:
        raise FacejaxError(
            f"input.align cannot be {preparation.align!r}. "
            + suggestion(preparation.align, ("auto", *ALIGNMENTS))
        )
    if preparation.border not in BORDERS:
        raise FacejaxError(
            f"input.border cannot be {preparation.border!r}. {suggestion(preparation.border, BORDERS)}"
        )
    if not 0 < preparation.eye_height < 1:
        raise FacejaxError(f"input.eye_height is {preparation.eye_height:g}. It must be between 0 and 1.")
    return preparation
