"""The stored format: what a record holds, and how records are written."""

import hashlib
import urllib.parse
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
import tensorflow_datasets as tfds
from array_record.python.array_record_module import ArrayRecordWriter
from tensorflow_datasets.proto import tf_example_pb2

from facejax.data.listing import Photo
from facejax.faces.preparation import Preparation, Prepared
from facejax.runtime.storage import fingerprint


class Entry(NamedTuple):
    """What the metadata keeps of a record, so that opening a dataset reads none."""

    row: int
    digest: str
    image_digest: str
    faces: int
    as_framed: bool
    geometry: tuple[float, ...]


def features_of(preparation: Preparation, columns: Sequence[str]) -> tfds.features.FeaturesDict:
    shape = (preparation.height, preparation.width, 3)
    features = {
        "image": tfds.features.Image(shape=shape, encoding_format="jpeg"),
        "row": np.int64,
        "faces": np.int64,
        "aligned": tfds.features.Text(),  # a JPEG, or empty
        **{name: tfds.features.Text() for name in ("path", "subject", "split", "digest")},
        "labels": {label_key(name): tfds.features.Text() for name in columns},
    }
    if preparation.rate:  # "image" is then one of the frames
        features |= {
            "frames": tfds.features.Sequence(tfds.features.Image(shape=shape, encoding_format="jpeg")),
            # x and y of each frame's points, end to end
            "landmarks": tfds.features.Tensor(shape=(None,), dtype=np.float32, encoding="bytes"),
            "found": tfds.features.Tensor(shape=(None,), dtype=np.bool_),
        }
    return tfds.features.FeaturesDict(features)


def as_example(
    row: int, photo: Photo, digest: str, prepared: Prepared, keys: Sequence[str]
) -> dict[str, Any]:
    return {
        "image": prepared.inputs[0],
        "aligned": prepared.aligned,
        "row": row,
        "faces": -1 if prepared.boxes is None else len(prepared.boxes),
        "labels": dict(zip(keys, photo.cells, strict=True)),
        "path": portable(photo),
        "subject": photo.subject,
        "split": photo.split,
        "digest": digest,
        "geometry": prepared.geometry,  # for the metadata alone
        **prepared.clip,
    }


def write_shard(
    shard: Path, features: tfds.features.FeaturesDict, examples: Iterable[tuple[int, dict[str, Any]]]
) -> list[Entry]:
    """Streams them to the file. TFDS's writer would hold all of them in memory, and compress JPEGs."""
    entries = []
    try:
        writer = ArrayRecordWriter(str(shard), "group_size:1,uncompressed")
        for row, example in examples:
            geometry = example.pop("geometry")
            writer.write(features.serialize_example(example) if "frames" in example else _serialised(example))
            pictures = [example["image"], example["aligned"], *example.get("frames", ())]
            image_digest = hashlib.sha256(b"".join([*pictures, example.get("landmarks", b"")])).hexdigest()
            entries.append(
                Entry(
                    row, example["digest"], image_digest, example["faces"], bool(example["aligned"]), geometry
                )
            )
        writer.close()
    except RuntimeError as error:  # how array_record reports a full disk
        raise OSError(str(error)) from error
    return entries


def _serialised(example: dict[str, Any]) -> bytes:
    """A photo's record as TFDS would make it, which would take a tenth of the time of preparing the photo."""
    record = tf_example_pb2.Example()
    fields = record.features.feature
    labels = {f"labels/{key}": cell for key, cell in example["labels"].items()}
    for key, value in (example | labels).items():
        if isinstance(value, int):
            fields[key].int64_list.value.append(value)
        elif key != "labels":
            fields[key].bytes_list.value.append(value.encode() if isinstance(value, str) else value)
    return record.SerializeToString(deterministic=True)


def index_of(entries: Sequence[Entry]) -> dict[str, Any]:
    """From the entries of all splits, end to end, to lists in the order of the rows."""
    by_row = sorted(entries)
    return {
        "positions": sorted(range(len(entries)), key=entries.__getitem__),
        "digests": [entry.digest for entry in by_row],
        "faces": [entry.faces for entry in by_row],
        "as_framed": [entry.as_framed for entry in by_row],
        "geometry": [[round(value, 4) for value in entry.geometry] for entry in by_row],
        "images": fingerprint([entry.image_digest for entry in by_row]),
    }


def label_key(column: str) -> str:
    """A column's name as a feature's, in which a slash would mean nesting."""
    return urllib.parse.quote(column, safe=" ")


def portable(photo: Photo) -> str:
    """The path to store: a dataset may be passed on, so it keeps no folder of this machine."""
    written = PureWindowsPath(photo.path)
    is_outside = written.anchor or photo.path.startswith("~") or ".." in written.parts
    path = written.name if is_outside else photo.path
    return path.encode(errors="replace").decode()
