"""A finished run's model, from files or arrays to labels."""

import collections
import dataclasses
import itertools
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from PIL import Image

from facejax import runs
from facejax.data.screening import refuse_other_kind
from facejax.errors import FacejaxError, UnreadableClip
from facejax.evaluation.calibration import load_calibration
from facejax.evaluation.estimates import label_columns
from facejax.evaluation.familiarity import load_familiarity
from facejax.faces.preparation import decode, prepare_faces
from facejax.media.files import find_clips, find_images, is_clip_name, map_in_threads
from facejax.media.images import UnreadableImage, a_photo_to_a_core, from_pillow
from facejax.methods import find_method, inspection
from facejax.report.overlays import encode_maps
from facejax.report.tables import label_header
from facejax.runtime.journal import RowBatch
from facejax.runtime.outputs import ImageWriter
from facejax.runtime.progress import progress_bar

logger = logging.getLogger(__name__)

Input = str | os.PathLike[str] | np.ndarray | Image.Image

_BATCH_SIZE, _CLIP_BATCH_SIZE = 64, 4
_BOX = ("x1", "y1", "x2", "y2")
_TIMELINE_RATE = 5.0  # frames a second

Reading = list[tuple[str, list[int], Any]]  # the status, box and model input of each row


@dataclasses.dataclass
class _UnlabelledBatch:
    rows: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    inputs: dict[int, Any] = dataclasses.field(default_factory=dict)  # of the readable rows, by index
    next_input_index: int | None = None


def expand(
    inputs: Input | Iterable[Input], finders: Sequence[Callable[[Path], list[Path]]] = (find_images,)
) -> list[Any]:
    """The inputs in order, as paths and arrays. A folder gives the files of the first finder that has any."""
    sources: list[Any] = []
    is_one = isinstance(inputs, str | os.PathLike | Image.Image) or getattr(inputs, "ndim", 4) < 4
    for item in cast(Iterable[Input], [inputs] if is_one else inputs):
        if isinstance(item, Image.Image):
            sources.append(from_pillow(item))
        elif not isinstance(item, str | os.PathLike):
            sources.append(np.asarray(item))
        elif not Path(item).is_dir():
            sources.append(Path(item))
        elif files := next(filter(None, (find(Path(item)) for find in finders)), None):
            sources += files
        else:
            kind = "clips" if finders[0] is find_clips else "photos"
            raise FacejaxError(f"There are no {kind} in {item}. Give {kind}, or a folder that holds some.")
    return sources


class Predictor:
    def __init__(self, run: str | os.PathLike[str]) -> None:
        self._folder = folder = Path(run).expanduser()
        self.card = runs.read_card(folder)
        method = find_method(self.card.method)
        with runs.reading(folder):
            self.model = method.load(folder / runs.MODEL, self.card.schema)
            self.calibration = load_calibration(folder / runs.MODEL)
            self.familiarity = load_familiarity(folder / runs.MODEL)
        self.columns = ["path", "status", *_BOX, *label_header(self.card.schema)]

    def sources(self, inputs: Input | Iterable[Input]) -> list[Any]:
        """A folder gives the kind of file that the run was trained on or, if it has none, the other kind."""
        finders = (find_images, find_clips)
        return expand(inputs, finders[::-1] if self.card.preparation.rate else finders)

    def judge(self, prepared: Any) -> tuple[np.ndarray, np.ndarray]:
        """The model's scores for prepared inputs, and which of them are unlike its training data."""
        # Parts of a model that do not fit together show only once it runs.
        with runs.reading(self._folder, (LookupError, TypeError, ValueError)):
            if self.familiarity:
                scores, summaries = inspection.read(self.model, prepared)
                unfamiliar = self.familiarity.unfamiliar(summaries)
            else:
                scores, unfamiliar = self.model.scores(prepared), np.zeros(len(prepared), bool)
            if not np.isfinite(scores).all():
                raise ValueError("its scores are not numbers")
        return scores, unfamiliar

    def predict(
        self,
        inputs: Input | Iterable[Input],
        maps: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
    ) -> list[dict[str, Any]]:
        """A dictionary of `columns` for each face, primary first, and at least one for each input, in order.

        Takes files, folders, RGB arrays and Pillow images. With the status "no_face", the labels are
        the whole photo's. With "unfamiliar", the face is unlike the training data, and its confidences
        mean nothing. With "unreadable", the labels are None. A run on clips gives one row for each clip.
        A run on photos gives a clip's timeline, and every row then has a "time", in seconds.

        `maps` is a folder that gets an activation map for each row and attribute.
        """
        batches = self.predict_batches(self.sources(inputs), maps, overwrite)
        return [row for batch in batches for row in batch.rows]

    def get_columns(self, sources: Sequence[Any]) -> list[str]:
        """The columns of the table for `sources`. Raises if the run cannot take them."""
        if self.card.preparation.rate:
            names = [source.name if isinstance(source, Path) else ".png" for source in sources]
            refuse_other_kind("The input", names, wants_clips=True)
        elif any(map(_is_clip, sources)):
            if "time" in self.columns:
                raise FacejaxError(
                    "A timeline has its own column 'time'. Rename that attribute, and train again."
                )
            return [self.columns[0], "time", *self.columns[1:]]
        return self.columns

    def predict_batches(
        self,
        sources: Sequence[Any],
        maps: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
        first_input_index: int = 0,
        first_row_index: int = 0,
    ) -> Iterator[RowBatch]:
        """The rows of `predict` for `sources[first_input_index:]`, in constant memory.

        `first_row_index` is the number of rows of the skipped sources, from which the maps are numbered.
        """
        takes_clips, schema = bool(self.card.preparation.rate), self.card.schema
        if takes_clips and maps:
            raise FacejaxError("A run on clips has no activation maps. Leave out --maps.")
        map_directory = Path(maps).expanduser() if maps else None
        image_writer = ImageWriter([map_directory] if map_directory else [], overwrite)

        def label_batch(batch: _UnlabelledBatch) -> tuple[_UnlabelledBatch, Any]:
            if not batch.inputs:
                return batch, None
            prepared: Any = list(batch.inputs.values())
            prepared = prepared if takes_clips else np.stack(prepared)
            self._label([batch.rows[index] for index in batch.inputs], prepared)
            return batch, prepared

        batches = self._read_batches(sources, first_input_index)
        with a_photo_to_a_core():
            # Reading is mostly Python, and a network is not, so together they fill the cores.
            for batch, prepared in map_in_threads(label_batch, batches, ahead=1 if takes_clips else 2):
                image_paths = []
                if map_directory and batch.inputs:
                    activations = inspection.activation_maps(self.model, schema, prepared)
                    for index, image, activation in zip(batch.inputs, prepared, activations, strict=True):
                        row_number, path = first_row_index + index + 1, batch.rows[index]["path"]
                        for name, content in encode_maps(row_number, path, schema, image, activation):
                            image_paths.append(str(image_writer.write_image(map_directory / name, content)))
                first_row_index += len(batch.rows)
                status_counts = collections.Counter(row["status"] for row in batch.rows)
                yield RowBatch(batch.rows, batch.next_input_index, status_counts, image_paths)

    def _read_batches(self, sources: Sequence[Any], first_input_index: int) -> Iterator[_UnlabelledBatch]:
        """Starting at any batch's `next_input_index` gives the same later batches, and so the same scores."""
        takes_clips, columns = bool(self.card.preparation.rate), self.get_columns(sources)
        read_source = self._read_clip if takes_clips else self._read
        batch_size = _CLIP_BATCH_SIZE if takes_clips else _BATCH_SIZE

        def generate_items() -> Iterator[tuple[dict[str, Any], int | None, Any]]:
            """For each photo, clip or timeline frame: its first cells, its resume point and its source."""
            noun = self.card.preparation.noun
            with progress_bar("Predicting", len(sources), noun, first_input_index) as bar:
                for index in range(first_input_index, len(sources)):
                    source = sources[index]
                    cells = {"path": str(source) if isinstance(source, Path) else None}
                    if takes_clips or not _is_clip(source):
                        yield cells, index + 1, source
                    else:
                        frames: Iterable[Any] = itertools.chain(_timeline(source), [None])
                        for (time, frame), next_frame in itertools.pairwise(frames):
                            yield cells | time, None if next_frame else index + 1, frame
                    bar.update()

        batch = _UnlabelledBatch()
        items = map_in_threads(lambda item: (*item[:2], read_source(item[2])), generate_items())
        for cells, next_input_index, reading in items:
            batch.next_input_index = next_input_index
            for status, box, prepared in reading:
                if prepared is not None:
                    batch.inputs[len(batch.rows)] = prepared
                box_cells = dict(zip(_BOX, box, strict=False))
                batch.rows.append(dict.fromkeys(columns) | cells | box_cells | {"status": status})
            if len(batch.rows) >= batch_size or (next_input_index and "time" in cells):
                yield batch
                batch = _UnlabelledBatch()
        if batch.rows:
            yield batch

    def _label(self, rows: Sequence[dict[str, Any]], prepared: Any) -> None:
        schema, (scores, unfamiliar) = self.card.schema, self.judge(prepared)
        cells = label_columns(schema, scores, self.calibration.apply(schema, scores))
        for row, is_unfamiliar, *own in zip(rows, unfamiliar, *cells.values(), strict=True):
            if is_unfamiliar and row["status"] == "ok":
                row["status"] = "unfamiliar"
            row.update(zip(cells, own, strict=True))

    def _read(self, source: Path | np.ndarray | None) -> Reading:
        if source is None:
            return [("unreadable", [], None)]
        try:
            prepared = prepare_faces(source, self.card.preparation)
        except UnreadableImage as error:
            logger.warning("Cannot read %s: %s.", source if isinstance(source, Path) else "an array", error)
            return [("unreadable", [], None)]
        if prepared.boxes is None or not len(prepared.boxes):
            return [("ok" if prepared.boxes is None else "no_face", [], decode(prepared.inputs[0]))]
        boxes = prepared.boxes.round().astype(int).tolist()
        return [("ok", box, decode(image)) for box, image in zip(boxes, prepared.inputs, strict=True)]

    def _read_clip(self, source: Path | np.ndarray) -> Reading:
        from facejax.faces import tracking  # here, as photos do without a video decoder

        try:
            if not isinstance(source, Path):
                raise UnreadableClip(Path("an array"), "this run takes video files")
            prepared = tracking.prepare_clip(source, self.card.preparation)
        except UnreadableClip as error:
            logger.warning("%s", error)
            return [("unreadable", [], None)]
        clip = tracking.decode_clip(**prepared.clip, rate=self.card.preparation.rate)
        assert prepared.boxes is not None
        return [(clip.status, prepared.boxes[:1].round().astype(int).ravel().tolist(), clip)]


def _is_clip(source: Path | np.ndarray) -> bool:
    return isinstance(source, Path) and is_clip_name(source.name)


def _timeline(path: Path) -> Iterator[tuple[dict[str, float], np.ndarray | None]]:
    from facejax.media.clips import read_clip  # here, as photos do without a video decoder

    try:
        for frame in read_clip(path, rate=_TIMELINE_RATE):
            yield {"time": frame.time}, frame.pixels
    except UnreadableClip as error:
        logger.warning("%s", error)
        yield {}, None
