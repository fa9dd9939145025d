"""What every builder shares: a layout lists its photos, and this prepares and stores them."""

import contextlib
import dataclasses
import functools
import hashlib
import shutil
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import tensorflow_datasets as tfds
import tqdm
from absl import logging

from facejax.data.examples import rows_to_copy
from facejax.data.listing import Listing, Photo
from facejax.data.noting import prepare_and_note
from facejax.data.records import ORIGINALS, is_whole
from facejax.errors import FacejaxError, UnreadableClip
from facejax.faces.preparation import Preparation, Prepared, prepare_faces
from facejax.media import images, originals
from facejax.media.files import digest, map_in_threads
from facejax.runtime import caches
from facejax.runtime.storage import PACKAGE_DIRECTORY, digest_sources, fingerprint
from facejax.runtime.workers import workers
from tfds_builders.stored import as_example, features_of, index_of, label_key, portable, write_shard

_BROKEN = "Broken files. Replace or remove each:"


class FaceBuilder(tfds.core.GeneratorBasedBuilder):
    """A dataset is stored under a key made of all that goes into it, so a stale one is never found."""

    VERSION = tfds.core.Version("1.0.0")  # of the stored format

    @classmethod
    def recognises(cls, path: Path) -> bool:
        raise NotImplementedError

    @classmethod
    def list_photos(cls, path: Path) -> Listing:
        raise NotImplementedError

    def __init__(self, listing: Listing, preparation: Preparation) -> None:
        self.listing, self.preparation = listing, preparation
        self.copied = set(rows_to_copy(np.array([photo.split for photo in listing.photos])).tolist())
        files = [photo for photo in listing.photos if isinstance(photo.source, Path) and not photo.digest]
        list(map_in_threads(_digest_files, (files[at : at + 64] for at in range(0, len(files), 64))))
        rows = hashlib.sha256()
        for photo in listing.photos:
            rows.update(
                repr(
                    (portable(photo), photo.digest, photo.subject, photo.split, photo.cells, photo.eyes)
                ).encode()
            )
        key = fingerprint(rows.hexdigest(), self._summary(), self.recipe())
        root = caches.get_dataset_root()
        self.folder = root / self.name / key / str(self.VERSION)
        if listing.stored_in and (source_entry := caches.find_containing_entry(listing.stored_in)):
            caches.set_retained(source_entry, True)  # it is the user's input, perhaps its only copy
        if self.folder.exists():  # TFDS reads it at once
            caches.lease_entry(self.folder.parent)
        if self.folder.exists() and not is_whole(self.folder):  # TFDS would trust it, or fail on it
            with self._lock():
                if not is_whole(self.folder):
                    shutil.rmtree(self.folder, ignore_errors=True)
        super().__init__(data_dir=root, config=tfds.core.BuilderConfig(name=key), file_format="array_record")

    def recipe(self) -> list[Any]:
        """What decides the stored images, beside the photos and settings. An upgrade may, so code counts."""
        patterns = ["faces/*.py"]
        patterns += ["media/*.py"] if self.preparation.rate else ["media/images.py", "media/originals.py"]
        if self.preparation.rate or self.preparation.align != "never":
            patterns += ["detector/*.py", "detector/weights/*", "kernels/*.py"]
        return digest_sources(PACKAGE_DIRECTORY, *patterns)

    def source(self, photo: Photo) -> Path | bytes:
        """The photo in a format that `read_image` knows."""
        assert photo.source is not None
        return photo.source if isinstance(photo.source, Path) else photo.source()

    def image(self, row: int, source: Path | bytes) -> Prepared:
        if self.preparation.rate:
            from facejax.faces.tracking import prepare_clip  # here, as photos do without a video decoder

            return prepare_clip(source, self.preparation)
        return self._plain_image(row)(source)

    def _plain_image(self, row: int) -> Callable[[Path | bytes], Prepared]:
        eyes, copy = self.listing.photos[row].eyes, self.copy_of(row, self.preparation)
        return functools.partial(prepare_faces, preparation=self.preparation, eyes=eyes, most=1, copy=copy)

    def copy_of(self, row: int, preparation: Preparation) -> Preparation | None:
        """Half of the aligned copies keep their backdrop, as a face that is cut from a scene does."""
        if row not in self.copied:
            return None
        keeps = np.random.default_rng(row).random() < 0.5
        return dataclasses.replace(preparation, whiten_backdrop=False) if keeps else preparation

    @images.a_photo_to_a_core()
    def build(self) -> Path:
        """The folder of the finished dataset. Raises the listing's problems, with any broken photos."""
        if self.listing.problems and not self.folder.exists() and not self.preparation.rate:
            present = [row for row, photo in enumerate(self.listing.photos) if photo.source is not None]
            for _ in self._each("Checking photos", present, lambda _, source: images.read_image(source, 1)):
                pass
        self.listing.problems.raise_any(self.listing.title)
        caches.lease_entry(self.folder.parent)
        if self.folder.exists():
            return self.folder
        verbosity = logging.get_verbosity()
        logging.set_verbosity(logging.ERROR)
        try:
            with self._lock():
                for abandoned in self.folder.parent.glob("incomplete*"):  # by a job that was killed
                    shutil.rmtree(abandoned, ignore_errors=True)
                self.download_and_prepare(
                    download_config=tfds.download.DownloadConfig(try_download_gcs=False)
                )
        except OSError as error:
            raise FacejaxError(
                f"Cannot write the dataset to {self.folder}: {error.strerror or error}. "
                "Free some space, or set TFDS_DATA_DIR to another folder."
            ) from error
        finally:
            logging.set_verbosity(verbosity)
        return self.folder

    def _lock(self) -> filelock.BaseFileLock:
        return filelock.FileLock(self.folder.parent.with_suffix(".lock"))

    def _summary(self) -> dict[str, Any]:
        names = ("title", "layout", "credit", "rendered", "columns", "unlearnt")
        return {name: getattr(self.listing, name) for name in names} | {
            "preparation": dataclasses.asdict(self.preparation)
        }

    def _each(
        self, task: str, rows: list[int], function: Callable[[int, Path | bytes], Any]
    ) -> Iterator[tuple[int, str, Any]]:
        """Each readable photo's row, digest and result, in order. The others become problems."""

        def attempt(row: int) -> tuple[str, Any]:
            photo = self.listing.photos[row]
            try:
                source = self.source(photo)
                result = function(row, source)
            except images.UnreadableImage as error:
                return "", str(error)
            except UnreadableClip as error:
                return "", error.cause
            return photo.digest or hashlib.sha256(
                source if isinstance(source, bytes) else b""
            ).hexdigest(), result

        bar = tqdm.tqdm(rows, desc=task, unit=f" {self.preparation.noun}s", leave=False, disable=None)
        for row, (content, result) in zip(bar, map_in_threads(attempt, rows), strict=True):
            if content:
                yield row, content, result
            else:
                self.listing.problems.add(_BROKEN, f"{self.listing.photos[row].place}: {result}")

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.listing.title,
            citation=self.listing.credit,
            features=features_of(self.preparation, self.listing.columns),
            metadata=tfds.core.MetadataDict(),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator[tuple[int, dict[str, Any]]]]:
        rows: dict[str, list[int]] = {}
        for row, photo in enumerate(self.listing.photos):
            rows.setdefault(photo.split or "train", []).append(row)
        return {split: self._generate_examples(split, rows[split]) for split in rows}

    def _generate_examples(self, split: str, rows: list[int]) -> Iterator[tuple[int, dict[str, Any]]]:
        keys = [label_key(name) for name in self.listing.columns]

        task = f"Preparing {split} {self.preparation.noun}s"
        for row, content, (prepared, original) in self._each(task, rows, self._prepare):
            self._originals[row] = original
            yield row, as_example(row, self.listing.photos[row], content, prepared, keys)

    @contextlib.contextmanager
    def _preparing(self) -> Iterator[Callable[[int, Path | bytes], tuple[Prepared, np.ndarray]]]:
        if self.preparation.rate or type(self).image is not FaceBuilder.image:  # which would not pickle
            yield lambda row, source: prepare_and_note(functools.partial(self.image, row), source)
            return
        blank = functools.partial(prepare_faces, np.zeros((64, 64, 3), np.uint8), self.preparation)
        with workers(len(self.listing.photos), blank) as run:
            yield lambda row, source: run(prepare_and_note, self._plain_image(row), source)

    def _generate_splits(self, dl_manager: Any, download_config: Any) -> list[tfds.core.SplitInfo]:
        splits, entries = [], []
        self._originals = np.zeros(len(self.listing.photos), originals.ORIGINAL)
        with self._preparing() as self._prepare:
            for name, examples in self._split_generators(dl_manager).items():
                template = self._get_filename_template(name)
                shard = Path(template.sharded_filepath(shard_index=0, num_shards=1))
                written = write_shard(shard, self.info.features, examples)
                splits.append(tfds.core.SplitInfo(name, [len(written)], shard.stat().st_size, template))
                entries += written
        self.listing.problems.raise_any(self.listing.title)
        np.save(Path(self.data_path) / ORIGINALS, self._originals)
        self.info.metadata.update(facejax=self._summary(), **index_of(entries))
        return splits

    def _create_builder_config(self, builder_config: Any, version: Any) -> Any:
        return builder_config  # TFDS would warn that it is not one of a fixed list

    def _make_download_manager(self, download_dir: Any, download_config: Any) -> Any:
        return types.SimpleNamespace(downloaded_size=0)  # nothing is ever downloaded

    def _log_download_bytes(self) -> None:
        """TFDS would print that it is downloading."""

    def _log_download_done(self) -> None:
        """TFDS would print that it has downloaded."""


def code_digests(package: types.ModuleType) -> list[str]:
    return digest_sources(Path(package.__path__[0]), "*.py")


def _digest_files(photos: list[Photo]) -> None:
    for photo in photos:
        assert isinstance(photo.source, Path)
        try:
            photo.digest = digest(photo.source)
        except OSError:  # reported, with its cause, when the photo is decoded
            photo.digest = "unreadable"
