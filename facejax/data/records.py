"""Reading a TFDS dataset's array_record files, in any order and from any thread."""

import bisect
import contextlib
import itertools
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from array_record.python.array_record_module import ArrayRecordReader
from tensorflow_datasets.proto import tf_example_pb2

from facejax.errors import FacejaxError
from facejax.faces.preparation import decode
from facejax.media.files import map_in_threads
from facejax.media.images import UnreadableImage
from facejax.media.originals import ORIGINAL
from facejax.runtime.storage import read_json

if TYPE_CHECKING:
    from facejax.faces.tracking import Clip

ORIGINALS = "originals.npy"  # an `ORIGINAL` for each row
_IMAGES_PER_TASK = 8


class Records:
    """The records of every split, end to end. TFDS's own data source is slower, and decodes on one core."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._lock = folder, threading.Lock()
        self._damaged = f"The dataset in {folder} is damaged or incomplete. Delete it, and prepare it again."
        self._readers: list[ArrayRecordReader] = []
        self.splits: list[str] = []  # of each record
        try:
            self.info = read_json(folder / "dataset_info.json")
            for split in self.info["splits"]:
                shards = sorted(folder.glob(f"{self.info['name']}-{split['name']}.array_record-*"))
                for shard, length in zip(shards, map(int, split["shardLengths"]), strict=True):
                    reader = ArrayRecordReader(str(shard), "readahead_buffer_size:0,max_parallelism:0")
                    if not reader.ok() or reader.num_records() != length:
                        raise FacejaxError(self._damaged)
                    self._readers.append(reader)
                    self.splits += [split["name"]] * length
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise FacejaxError(self._damaged) from error
        self._starts = list(itertools.accumulate((r.num_records() for r in self._readers), initial=0))

    def features(self, position: int) -> Any:
        """One record, as a map from names to `tf.train.Feature` messages."""
        shard = bisect.bisect_right(self._starts, position) - 1
        try:
            with self._lock:
                [record] = self._readers[shard].read([position - self._starts[shard]])
        except RuntimeError as error:
            raise FacejaxError(self._damaged) from error
        return tf_example_pb2.Example.FromString(record).features.feature

    def encoded(self, position: int, name: str = "image") -> bytes:
        return self.features(position)[name].bytes_list.value[0]

    def images(self, positions: Sequence[int], names: Sequence[str], height: int, width: int) -> np.ndarray:
        images = np.empty((len(positions), height, width, 3), np.uint8)

        def fill(indices: Iterable[int]) -> None:
            for index in indices:
                image = decode(self.encoded(positions[index], names[index]))
                if image.shape != images.shape[1:]:
                    raise FacejaxError(self._damaged)
                images[index] = image

        indices = range(len(positions))
        tasks = [indices[at : at + _IMAGES_PER_TASK] for at in indices[::_IMAGES_PER_TASK]]
        with self._decoding():
            list((map_in_threads if len(tasks) > 1 else map)(fill, tasks))
        return images

    def originals(self) -> np.ndarray:
        try:
            originals = np.load(self.folder / ORIGINALS)
        except (OSError, ValueError, EOFError) as error:
            raise FacejaxError(self._damaged) from error
        if (originals.dtype, originals.shape) != (ORIGINAL, (len(self.splits),)):
            raise FacejaxError(self._damaged)
        return originals

    def clip(self, position: int, rate: float) -> Clip:
        from facejax.faces.tracking import decode_clip  # here, as photos do without a video decoder

        record = self.features(position)
        with self._decoding():
            landmarks = np.frombuffer(record["landmarks"].bytes_list.value[0], np.float32)
            found = np.array(record["found"].int64_list.value)
            return decode_clip(record["frames"].bytes_list.value, landmarks, found, rate)

    @contextlib.contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except (UnreadableImage, cv2.error, IndexError, ValueError) as error:
            raise FacejaxError(self._damaged) from error


def is_whole(folder: Path) -> bool:
    """Whether a dataset that facejax built still has all its files."""
    try:
        read_json(folder / "features.json")
        return len(Records(folder).originals()) == len(read_json(folder / "metadata.json")["positions"])
    except FacejaxError, OSError, ValueError, KeyError:
        return False
