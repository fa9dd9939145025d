"""A TFDS dataset that is already on disk, whether facejax or another builder made it."""

import contextlib
import dataclasses
import functools
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from facejax.data.listing import SPLITS, Listing, Photo
from facejax.data.records import Records
from facejax.data.roles import subject_column
from facejax.errors import FacejaxError
from facejax.faces.preparation import Preparation
from facejax.runtime.storage import read_json
from tfds_builders.base import FaceBuilder
from tfds_builders.stored import label_key


class Prepared(FaceBuilder):
    @classmethod
    def recognises(cls, path: Path) -> bool:
        return bool(_datasets(path))

    @classmethod
    def list_photos(cls, path: Path) -> Listing:
        folder, *others = _datasets(path)
        if others:
            raise FacejaxError(
                f"{path} holds {len(others) + 1} datasets. Give one's folder, such as {folder}."
            )
        _check_version(folder)
        if not any(folder.glob("*.array_record-*")):
            raise FacejaxError(
                f"{folder} has no array_record files. Prepare the dataset with file_format='array_record'."
            )
        records, metadata = Records(folder), folder / "metadata.json"
        try:
            stored = read_json(metadata) if metadata.exists() else {}
            return _own(folder, records, stored) if "facejax" in stored else _foreign(folder, records)
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise FacejaxError(
                f"The records in {folder} do not match its JSON files. Prepare it again."
            ) from error

    def build(self) -> Path:
        if self.listing.stored_in is None:
            return super().build()
        # Preparing its photos a second time would not give what `predict` makes of the originals.
        stored = read_json(self.listing.stored_in / "metadata.json")["facejax"]["preparation"]
        stored, wanted = dataclasses.asdict(Preparation()) | stored, dataclasses.asdict(self.preparation)
        unused = ("margin", "eye_height", "border", "scene_copies") if stored["align"] == "never" else ()
        if differences := [
            f"{key} is {stored[key]}, not {wanted[key]}"
            for key in wanted
            if stored[key] != wanted[key] and key not in unused
        ]:
            self.listing.problems.add(
                "It was prepared with other settings. Give the original photos, "
                "or prepare them again with `facejax prepare --config` and this config.",
                *differences,
            )
        self.listing.problems.raise_any(str(self.listing.stored_in))
        return self.listing.stored_in


def _check_version(folder: Path) -> None:
    """First of all, since a newer format may differ in any other way."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):  # another's dataset, or a damaged one
        version = read_json(folder / "dataset_info.json")["version"]
        if "facejax" in read_json(folder / "metadata.json") and version > FaceBuilder.VERSION:
            raise FacejaxError(
                f"{folder} has dataset format {version}, and this facejax reads up to {FaceBuilder.VERSION}. "
                "Upgrade facejax."
            )


def _datasets(path: Path) -> list[Path]:
    """TFDS keeps a dataset in `<name>/[<config>/]<version>`; the user may point at any level."""
    if (path / "dataset_info.json").is_file():
        return [path]
    found = (info for depth in range(3) for info in path.glob("*/" * depth + "*.*.*/dataset_info.json"))
    return sorted(info.parent for info in found if not info.parent.name.startswith("incomplete"))


def _own(folder: Path, records: Records, stored: dict[str, Any]) -> Listing:
    summary = stored["facejax"]
    keys = [
        "path",
        "subject",
        "split",
        "digest",
        *(f"labels/{label_key(name)}" for name in summary["columns"]),
    ]
    photos = []
    for position in stored["positions"]:
        features = records.features(position)
        path, subject, split, digest, *cells = (features[key].bytes_list.value[0].decode() for key in keys)
        image = functools.partial(records.encoded, position)
        photos.append(Photo(path, image, tuple(cells), subject, split, digest=digest))
    facts = {name: summary[name] for name in ("title", "layout", "credit", "rendered", "unlearnt")}
    return Listing(columns=tuple(summary["columns"]), photos=photos, stored_in=folder, **facts)


def _foreign(folder: Path, records: Records) -> Listing:
    # TFDS's own reader of this file imports whichever modules it names.
    features = dict(_leaves(read_json(folder / "features.json"), ""))
    images = [key for key in features if "image" in features[key]]
    if not images:
        raise FacejaxError(
            f"The dataset in {folder} has no Image feature, so there are no photos to learn from."
        )
    image = "image" if "image" in images else images[0]
    classes = {key: _classes(folder, key, feature) for key, feature in features.items() if _is_label(feature)}
    columns: dict[str, list[str]] = {key: [] for key in classes}
    digests = []
    for position in range(len(records.splits)):
        record = records.features(position)
        digests.append(hashlib.sha256(record[image].bytes_list.value[0]).hexdigest())
        for key, cells in columns.items():
            value = getattr(record[key], record[key].WhichOneof("kind")).value[0]
            cells.append(
                value.decode(errors="replace")
                if isinstance(value, bytes)
                else classes[key].get(value, str(value))
            )
    subject = subject_column(columns)
    subjects = columns.pop(subject) if subject else [""] * len(digests)
    has_splits = len(set(records.splits)) > 1  # TFDS calls a lone split "train"
    photos = [
        Photo(
            f"{split}/{position}",
            functools.partial(records.encoded, position, image),
            tuple(cells[position] for cells in columns.values()),
            subjects[position],
            SPLITS.get(split, split) if has_splits else "",
            digest=digests[position],
        )
        for position, split in enumerate(records.splits)
    ]
    return Listing(records.info["name"], Prepared.name, tuple(columns), photos)


def _leaves(feature: dict[str, Any], key: str) -> Iterator[tuple[str, dict[str, Any]]]:
    if "featuresDict" not in feature:
        yield key, feature
    for name, child in sorted(feature.get("featuresDict", {}).get("features", {}).items()):
        yield from _leaves(child, f"{key}/{name}" if key else name)


def _is_label(feature: dict[str, Any]) -> bool:
    is_scalar = "tensor" in feature and not feature["tensor"].get("shape")
    return is_scalar or "classLabel" in feature or "text" in feature


def _classes(folder: Path, key: str, feature: dict[str, Any]) -> dict[int, str]:
    """The text of each stored number; TFDS marks an unlabelled example with -1."""
    if "classLabel" not in feature:
        return {0: "no", 1: "yes"} if feature.get("tensor", {}).get("dtype") == "bool" else {}
    names = folder / f"{key.replace('/', '-')}.labels.txt"
    return {-1: "", **dict(enumerate(names.read_text("utf-8").splitlines() if names.exists() else ()))}
