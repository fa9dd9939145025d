"""The one way from a photo to a model's input, for building, training and predicting alike."""

import dataclasses
import functools
import math
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from facejax.faces.backdrop import WORKING_SIDE, whiten
from facejax.faces.scenes import augment_portrait
from facejax.media.images import UnreadableImage, read_scaled

if TYPE_CHECKING:
    from facejax.detector.views import View

ALIGNMENTS = ("never", "needed", "always", "unrotated")
BORDERS = ("white", "reflect", "slide")
SIDES = range(32, 1025)  # of an input
WIDE_MARGIN = 0.25  # from this margin up, an input shows the face's context
FACE_SIDE = 128  # pixels that a face spans by default in such an input
_COPY_FACE_SIDES = (0.5 * FACE_SIDE, 1.1 * FACE_SIDE)
# A curve for each channel. They differ, so that recolouring changes the greys too.
_TONES = (255 * np.linspace(0, 1, 256)[:, None, None] ** (0.5, 2.0, 1.0)).round().astype(np.uint8)
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)

Source = Path | bytes | np.ndarray


@dataclasses.dataclass(frozen=True)
class Preparation:
    height: int = 224
    width: int = 224
    whiten_backdrop: bool = True
    resolution: int = 0  # above 0, the longer side of the poorer camera to simulate, in pixels
    # Or "always"; "unrotated", which keeps the head's roll; "needed", which leaves a portrait whole.
    align: str = "never"
    eye_height: float = 0.45  # from the top, as a share of the longer side
    margin: float = 0.5  # on each side of the face, in face heights
    rate: float = 0.0  # frames a second, for clips; 0 means photos
    landmarks: bool = True  # whether the frames of clips get dense landmarks
    recoloured: bool = False  # simulates other lighting or make-up
    # What fills a crop beyond the photo; or "reflect"; or "slide", which first moves the crop inside it.
    border: str = "white"
    scene_copies: bool = False  # whether some whitened portraits are also learnt in a generated scene

    @property
    def is_aligned(self) -> bool:
        """Whether every face is cut out around its keypoints."""
        return self.align in ("always", "unrotated")

    @property
    def noun(self) -> str:
        return "clip" if self.rate else "photo"


@dataclasses.dataclass(frozen=True, eq=False)
class Prepared:
    inputs: list[bytes]  # JPEGs: the primary face and then the others, or else the whole photo
    boxes: np.ndarray | None  # [faces, 4]; None if none was looked for
    # A second input to train on: the aligned form of a photo that stayed whole, or a portrait in a scene.
    aligned: bytes = b""
    clip: dict[str, Any] = dataclasses.field(default_factory=dict)  # of a clip, what `decode_clip` takes
    decoded: np.ndarray | None = None  # the whole photo as it came, perhaps at a reduced size
    geometry: tuple[float, ...] = ()  # `alignment.measure_geometry` of the first face, if there is one


def prepare_faces(
    source: Source,
    preparation: Preparation,
    eyes: tuple[float, ...] = (),
    most: int | None = None,
    copy: Preparation | None = None,
) -> Prepared:
    """The inputs of the first `most` faces, and the boxes of all. `copy` asks for `Prepared.aligned`."""
    side = max(preparation.height, preparation.width)
    if preparation.align == "never":
        image = read_scaled(source, max(side, WORKING_SIDE))[0]
        return Prepared([padded(_whole(image, preparation), preparation)], None, decoded=image)
    # Here, as the detector brings in Numba, which methods on whole photos do without.
    from facejax.faces.alignment import frame, is_the_photo, measure_geometry, slide_into_photo
    from facejax.faces.finding import find_faces

    found = find_faces(source, eyes)
    image, full_shape = found.image, np.divide(found.image.shape[:2], found.scale)
    full_side, turns = full_shape.max(), found.quarter_turns
    tilt = turns * math.pi / 2 if preparation.align == "unrotated" else None
    views = [frame(points, side, preparation.eye_height, preparation.margin, tilt) for points in found.points]
    if preparation.border == "slide":
        views = [slide_into_photo(view, *full_shape) for view in views]
    whole = image if max(image.shape[:2]) >= side else source
    if not views:
        return Prepared([padded(_whole(whole, preparation), preparation)], found.boxes, decoded=image)
    geometry = measure_geometry(found.points[0], full_shape[0], full_shape[1], turns)
    if preparation.align == "needed" and len(views) == 1 and is_the_photo(views[0], *full_shape):
        framed, aligned = _as_framed(whole, full_side, views[0], preparation, copy)
        return Prepared([framed], found.boxes, aligned, decoded=image, geometry=geometry)

    @functools.lru_cache(maxsize=1)  # faces come by size, and those of like size share the work
    def seen_at(wanted: int) -> np.ndarray:
        sharp = read_scaled(source, wanted)[0] if wanted > 1.25 * max(image.shape[:2]) else image
        # Whitening expects the shoulders at the bottom edge.
        seen = _as_seen(np.rot90(sharp, turns), min(wanted, max(sharp.shape[:2])), preparation)
        return np.ascontiguousarray(np.rot90(seen, -turns))

    def cut_face(view: View) -> bytes:
        required_side = full_side / view.step
        doublings = max(0, math.ceil(math.log2(required_side / WORKING_SIDE)))
        wanted = min(WORKING_SIDE * 2**doublings, round(full_side))
        if required_side <= max(image.shape[:2]):  # no second decode
            wanted = min(wanted, max(image.shape[:2]))
        return cut(seen_at(wanted), view, full_side, preparation)

    inputs, augmented = list(map(cut_face, views[:most])), b""
    if copy and preparation.scene_copies and preparation.whiten_backdrop and preparation.is_aligned:
        augmented = _cut_scene_copy(image, views[0], full_side, preparation, seed=zlib.crc32(inputs[0]))
    return Prepared(inputs, found.boxes, augmented, decoded=image, geometry=geometry)


def prepare(source: Source, preparation: Preparation) -> bytes:
    """The input that a dataset stores for a photo."""
    return prepare_faces(source, preparation, most=1).inputs[0]


def decode(prepared: bytes) -> np.ndarray:
    """The model's input, [height, width, 3] uint8."""
    # Not `read_image`, whose care for users' files doubles the time and holds the GIL.
    is_jpeg = prepared.startswith(b"\xff\xd8\xff")  # a shared dataset must not reach OpenCV's other decoders
    image = cv2.imdecode(np.frombuffer(prepared, np.uint8), cv2.IMREAD_COLOR_RGB) if is_jpeg else None
    if image is None:
        raise UnreadableImage("the file is damaged or cut short")
    return image


def _as_framed(
    source: Source, full_side: float, view: View, preparation: Preparation, copy: Preparation | None
) -> tuple[bytes, bytes]:
    """The whole photo's input and, if `copy` asks for it, the aligned one."""
    seen, aligned = _whole(source, preparation), b""
    if copy:
        aligned = cut(seen if copy == preparation else _whole(source, copy), view, full_side, copy)
    return padded(seen, preparation), aligned


def _cut_scene_copy(
    image: np.ndarray, view: View, full_side: float, preparation: Preparation, seed: int
) -> bytes:
    """Returns the input of a smaller copy of the portrait in a scene; empty without a plain backdrop."""
    generator = np.random.default_rng(seed)
    face_side = view.side / (1 + 2 * preparation.margin) * max(image.shape[:2]) / full_side
    scale = min(1, generator.uniform(*_COPY_FACE_SIDES) / face_side)
    augmented = augment_portrait(image, scale, generator)
    return b"" if augmented is None else cut(degraded(augmented, preparation), view, full_side, preparation)


def _whole(source: Source, preparation: Preparation) -> np.ndarray:
    side = max(preparation.height, preparation.width, WORKING_SIDE)
    return _as_seen(read_scaled(source, side)[0], side, preparation)


def padded(image: np.ndarray, preparation: Preparation) -> bytes:
    """Fitted to the shape, on white."""
    height, width = preparation.height, preparation.width
    rows, columns = _fit(image, height, width)
    canvas = np.full((height, width, 3), 255, np.uint8)
    top, left = (height - rows) // 2, (width - columns) // 2
    canvas[top : top + rows, left : left + columns] = _resize(image, rows, columns)
    return _encoded(canvas)


def cut(image: np.ndarray, view: View, full_side: float, preparation: Preparation) -> bytes:
    """`view` is in pixels of the full photo, of which `image` may be a smaller copy."""
    square = view.scaled(max(image.shape[:2]) / full_side).cut(image, 255, preparation.border != "white")
    top, left = (view.size - preparation.height) // 2, (view.size - preparation.width) // 2
    return _encoded(square[top : top + preparation.height, left : left + preparation.width])


def _as_seen(image: np.ndarray, side: int, preparation: Preparation) -> np.ndarray:
    """With the longer side `side`, its backdrop whitened and its detail lost, as the settings ask."""
    shape = _fit(image, side, side)
    image = _resize(image, *shape)
    if preparation.whiten_backdrop:  # before detail is lost, so that the backdrop is alike at every size
        image = whiten(image)
    return degraded(image, preparation)


def degraded(image: np.ndarray, preparation: Preparation) -> np.ndarray:
    """At its own size, with the colours and the detail of the camera that the settings simulate."""
    resolution = preparation.resolution
    if preparation.recoloured:
        image = cv2.LUT(np.roll(image, 1, axis=2), _TONES)
    if not 0 < resolution < max(image.shape[:2]):
        return image
    return _resize(_resize(image, *_fit(image, resolution, resolution)), *image.shape[:2])


def _encoded(image: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), _JPEG)[1].tobytes()


def _fit(image: np.ndarray, height: int, width: int) -> tuple[int, int]:
    rows, columns = image.shape[:2]
    scale = min(height / rows, width / columns)
    return max(1, round(rows * scale)), max(1, round(columns * scale))


def _resize(image: np.ndarray, rows: int, columns: int) -> np.ndarray:
    shrinks = rows * columns < image.shape[0] * image.shape[1]
    return cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
