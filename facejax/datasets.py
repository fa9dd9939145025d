"""From the path that a user gives to examples: recognise the layout, check it, build it once, open it."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from facejax.data.examples import Examples, Listed, Rows
from facejax.data.grouping import find_alike, people_of
from facejax.data.labels import choose_attributes, class_indices, match_schema, number_values
from facejax.data.listing import Listing, settle
from facejax.data.records import Records
from facejax.data.schema import Schema, schema_to_json
from facejax.data.screening import keep_only, refuse_other_kind, set_aside_unreadable_clips
from facejax.errors import FacejaxError
from facejax.faces.alignment import GEOMETRY_SIZE
from facejax.faces.preparation import Preparation
from facejax.media.files import find_clips, find_images
from facejax.media.originals import traits
from facejax.runtime.storage import fingerprint, read_json
from tfds_builders.base import FaceBuilder
from tfds_builders.celeba import Celeba
from tfds_builders.class_tree import ClassTree, ClipTree
from tfds_builders.colour_feret import ColourFeret
from tfds_builders.crema_d import CremaD
from tfds_builders.fairface import Fairface
from tfds_builders.iiitm_face import IiitmFace
from tfds_builders.label_table import LabelTable
from tfds_builders.london_set import LondonSet
from tfds_builders.prepared import Prepared
from tfds_builders.ravdess import Ravdess
from tfds_builders.rendered import Rendered
from tfds_builders.sue import Scenes, Sue
from tfds_builders.uva_nemo import UvaNemo

__all__ = ["Scenes", "load_examples"]

# The most particular layout comes first.
LAYOUTS: tuple[type[FaceBuilder], ...] = (
    LondonSet,
    Fairface,
    Celeba,
    ColourFeret,
    LabelTable,
    Prepared,
    IiitmFace,
    ClassTree,
)
CLIP_LAYOUTS: tuple[type[FaceBuilder], ...] = (UvaNemo, CremaD, LabelTable, Prepared, Ravdess, ClipTree)
# Settles the preparation from the labels, a reader of rows' photos, and any settings that made the data.
Framing = Callable[[Listed, Callable[[int], Path | bytes], dict[str, Any] | None], Preparation]

_SLICE_LENGTH = 200  # every cell of an array of text is as wide as its longest


def load_examples(
    path: str,
    preparation: Preparation,
    *,
    attributes: Sequence[str] = (),
    only: str = "",
    schema: Schema | None = None,
    rendered_people: int = 30,
    scenes: Scenes | None = None,
    framing: Framing | None = None,
) -> Examples:
    """The data at `path`, or the rendered set if it is empty. With a `schema`, labels are matched to it."""
    layout, listing = _listing(path, bool(preparation.rate), rendered_people)
    keep_only(listing, only)
    left_out = set_aside_unreadable_clips(listing, preparation.rate) if preparation.rate else []
    builder = layout(listing, preparation)
    chosen, skipped = match_schema(listing, schema) if schema else choose_attributes(listing, attributes)
    schema = tuple(attribute for attribute, _ in chosen)
    listed = Listed(
        title=f"{listing.title} (SUE)" if scenes else listing.title,
        schema=schema,
        subjects=np.array([photo.subject for photo in listing.photos]),
        splits=np.array([photo.split for photo in listing.photos]),
        digests=np.array([photo.digest or photo.path for photo in listing.photos]),
        labels=class_indices(listing, chosen),
        values=number_values(listing, chosen),
    )
    made = (
        read_json(listing.stored_in / "metadata.json")["facejax"]["preparation"]
        if listing.stored_in
        else None
    )

    def framed(listed: Listed) -> Preparation:
        if not framing or listing.problems:
            return builder.preparation
        return framing(listed, lambda row: builder.source(listing.photos[row]), made)

    def build(preparation: Preparation) -> tuple[Records, dict[str, Any], list[str]]:
        plain = builder if preparation == builder.preparation else layout(listing, preparation)
        sue = Sue(plain, scenes) if scenes else None
        folder = (sue or plain).build()
        return Records(folder), read_json(folder / "metadata.json"), sue.scene_names if sue else []

    preparation = framed(listed)
    records, stored, scene_names = build(preparation)
    originals, digests = records.originals(), np.array(stored["digests"])
    alike, too_alike = find_alike(listed.subjects, digests, originals["thumbnail"])
    foreseen = people_of(listed)
    listed = dataclasses.replace(listed, digests=digests, alike=alike, too_alike=too_alike)
    # Copies change the split, and the framing must come from its training photos.
    if (people_of(listed) != foreseen).any() and (settled := framed(listed)) != preparation:
        preparation, (records, stored, scene_names) = settled, build(settled)
    positions = np.array(stored["positions"])

    def images(rows: Rows) -> np.ndarray:
        aligned, rows = np.divmod(np.asarray(rows, int), len(positions))
        names = np.where(aligned, "aligned", "image").tolist()
        return records.images(positions[rows].tolist(), names, preparation.height, preparation.width)

    cells = [(photo.path, photo.subject, photo.split, photo.cells) for photo in listing.photos]
    input_settings = {
        name: value
        for name, value in dataclasses.asdict(preparation).items()
        # Runs of format 1 have fingerprints without these two settings.
        if name not in ("border", "scene_copies") or value != getattr(Preparation, name)
    }
    geometry = stored.get("geometry", [()] * len(positions))
    return Examples(
        **vars(listed),
        layout=listing.layout,
        rendered=listing.rendered,
        credit=listing.credit,
        preparation=preparation,
        folder=records.folder,
        paths=np.array([photo.path for photo in listing.photos]),
        faces=np.array(stored["faces"]),
        as_framed=np.array(stored["as_framed"]),
        slices={name: np.array([cell[:_SLICE_LENGTH] for cell in listing.column(name)]) for name in skipped},
        skipped=skipped,
        fingerprint=fingerprint(
            [stored["digests"], input_settings, scene_names],
            [listing.columns, cells, schema_to_json(schema)],
        ),
        image_fingerprint=stored["images"],
        images=images,
        clips=lambda rows: [records.clip(at, preparation.rate) for at in positions[rows].tolist()],
        left_out=left_out,
        thumbnails=originals["thumbnail"],
        traits=traits(originals),
        geometry=np.array([values or [np.nan] * GEOMETRY_SIZE for values in geometry]),
    )


def _listing(path: str, of_clips: bool, rendered_people: int) -> tuple[type[FaceBuilder], Listing]:
    if not path and of_clips:
        from tfds_builders.rendered_smiles import RenderedSmiles  # here, as it brings in the video encoder

        return RenderedSmiles, RenderedSmiles.list_people(rendered_people)
    if not path:
        return Rendered, Rendered.list_people(rendered_people)
    place = Path(path).expanduser()
    try:
        if not place.exists():
            raise FacejaxError(
                f"There is no file or folder {path}. Give the path of a label table or of photos."
            )
        layout = next(
            (each for each in (CLIP_LAYOUTS if of_clips else LAYOUTS) if each.recognises(place)), None
        )
        listing = layout.list_photos(place) if layout else None
        names = [photo.path for photo in listing.photos] if listing else []
        if not names and place.is_dir():
            names = [file.name for file in (*find_images(place), *find_clips(place))]
        refuse_other_kind(path, names, of_clips)
        if layout is None or listing is None:
            raise FacejaxError(
                f"{path} is in no layout that facejax knows. Give a label table (.csv, .tsv or .xlsx), "
                "a folder of <class>/<subject>/<photo>, a prepared dataset, or a known dataset, unzipped."
            )
    except OSError as error:
        raise FacejaxError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    settle(listing)
    return layout, listing
