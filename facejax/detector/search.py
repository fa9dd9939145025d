"""Finds upright faces: a scan at a few scales, and a close look at each doubtful candidate."""

import itertools
import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from facejax.detector import yunet
from facejax.detector.backend import run_yunet
from facejax.detector.faces import MIRRORED_POINTS, Faces
from facejax.detector.views import View
from facejax.faces.boxes import suppress

DEFAULT_THRESHOLD = 0.55

_TILE, _OVERLAP = 640, 96
_GRAIN = 32  # which the sides of a view must divide by
_EDGE = 0.65  # a box whose centre is within this many of its sides of a tile's edge may be cut off
_GLANCE = 128  # the whole photo in one small view
_COARSEST_STEP = 1.2  # pixels of the photo for each one of the first scan; the close look reads them all
_MOST_PIXELS = 12e6  # in the first scan
_LEVEL_RATIO = 3
_FAINTEST, _DOUBTFUL, _SURE = 0.1, 0.25, 0.85  # scores in a scan; between the last two, a close look decides
_CLOSE, _LOOKS_AT_ONCE = 64, 9
# The face's size in the view, whether that is mirrored, and a blur against grain and printer's dots.
_CLOSE_LOOKS = ((38, False, 0), (26, True, 0), (32, False, 1))
_CONTEXT_CROP_SIZE, _CONTEXT_FACE_SIZE = 128, 48  # the crop includes the hair, neck and shoulders
_MIN_CONTEXT_SCORE = 0.35  # in the scan, for a candidate to be rescored in context
_SCAN_WEIGHT = 0.35  # of the score after a close look
CONFIDENT_SCORE = 0.7
_LARGE = 1 / 8  # the size of a large face, as a fraction of the photo's side
_ROTATED_STEP, _MAX_ROTATED_SIZE = 2, 448  # the reduction factor of `scan_rotated_copy`, and its size limit
_MIRRORED = [0, *(1 + point for point in MIRRORED_POINTS)]  # the box's centre comes first


def search(image: np.ndarray, threshold: float) -> Faces:
    """The faces as YuNet sees them, with rough points and boxes that may pass the photo's edge."""
    views = [_whole(image), *_tiles(*image.shape[:2])]
    return _confirmed(image, _scan(image, views, min(max(threshold, _FAINTEST), _DOUBTFUL)), threshold)


def search_large_faces(image: np.ndarray, threshold: float) -> Faces:
    """Scans a low-resolution copy. Without a large, confident face there, falls back on `search`."""
    candidates, large = _scan(image, [_whole(image)], _DOUBTFUL), _LARGE * max(image.shape[:2])
    faces = _confirmed(image, candidates[candidates.sizes >= large / 2], threshold)
    if ((faces.scores >= CONFIDENT_SCORE) & (faces.sizes >= large)).any():
        return faces
    return search(image, threshold)


def scan_rotated_copy(image: np.ndarray, quarter_turns: int) -> Faces:
    """Scans a reduced `np.rot90(image, quarter_turns)`. Centres are in the coordinates of `image`."""
    height, width = image.shape[:2]
    size = min(max(max(height, width) / _ROTATED_STEP, _GLANCE), _MAX_ROTATED_SIZE)
    step = max(height, width) / (size // _GRAIN * _GRAIN)
    rows, columns = (
        _GRAIN * math.ceil(side / step / _GRAIN - 1e-6) for side in np.rot90(image, quarter_turns).shape[:2]
    )
    view = View(width / 2, height / 2, columns * step, columns, quarter_turns * math.pi / 2, rows=rows)
    return _scan(image, [view], DEFAULT_THRESHOLD)


def _whole(image: np.ndarray) -> View:
    height, width = image.shape[:2]
    return View(width / 2, height / 2, max(height, width), _GLANCE)


def _tiles(height: int, width: int) -> Iterator[View]:
    """At finer and coarser scales, down to the one at which the glance takes over."""
    step = max(_COARSEST_STEP, math.sqrt(height * width / _MOST_PIXELS))
    while max(height, width) / step > _GLANCE:
        (rows, downs), (columns, acrosses) = (_spans(side / step) for side in (height, width))
        for y, x in itertools.product(downs, acrosses):
            yield View(x * step, y * step, columns * step, columns, rows=rows)
        step *= _LEVEL_RATIO


def _spans(length: float) -> tuple[int, list[float]]:
    """The side and the centres of tiles that overlap and cover a length."""
    count = max(1, math.ceil((length - _OVERLAP) / (_TILE - _OVERLAP)))
    side = _GRAIN * math.ceil((length + (count - 1) * _OVERLAP) / count / _GRAIN)
    return side, [side / 2 + index * (length - side) / max(1, count - 1) for index in range(count)]


def _faces(sides: np.ndarray, places: np.ndarray, scores: np.ndarray) -> Faces:
    return Faces(np.hstack([places[:, 0] - sides / 2, places[:, 0] + sides / 2]), scores, places[:, 1:])


def _scan(image: np.ndarray, views: Sequence[View], threshold: float) -> Faces:
    """The first of `views` must contain the whole photo."""
    found: list[tuple[np.ndarray, ...]] = []
    for view in views:
        [outputs] = run_yunet(view.cut(image)[None])
        scores = yunet.scores(outputs)
        cells = np.flatnonzero(scores >= threshold)
        if found and not len(cells):
            continue
        sides, places = yunet.places(outputs[cells], cells, view.shape)
        whole = _is_whole(image, view, sides, places[:, 0]) if found else slice(None)
        found.append((sides[whole] * view.step, view.to_photo(places[whole]), scores[cells[whole]]))
    faces = _faces(*map(np.concatenate, zip(*found, strict=True)))
    return faces[suppress(faces.boxes, faces.scores)]


def _is_whole(image: np.ndarray, view: View, sides: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The part of a face that a tile cuts off can score as well as the whole, which another view has."""
    middle, shape = np.array([view.x, view.y]), np.array(view.shape)
    reach = shape * view.step / 2 + 1
    low = (middle > reach) & (centres < _EDGE * sides)
    high = (middle + reach < image.shape[1::-1]) & (shape - centres < _EDGE * sides)
    return ~(low | high).any(axis=1)


def _confirmed(image: np.ndarray, faces: Faces, threshold: float) -> Faces:
    doubtful = np.flatnonzero((faces.scores >= _DOUBTFUL) & (faces.scores < _SURE))
    if len(doubtful):
        candidates = faces[doubtful]
        faces[doubtful] = _look_closely(image, candidates)
        # A close look rejects a profile whose eyes are occluded, which YuNet detects by the head around it.
        # Most rejections of a small candidate, or of one beside a larger confident face, are correct.
        is_rejected = (faces.scores[doubtful] < DEFAULT_THRESHOLD) & (candidates.scores >= _MIN_CONTEXT_SCORE)
        min_size = faces.sizes[faces.scores >= CONFIDENT_SCORE].max(initial=_LARGE * max(image.shape[:2]))
        for index in np.flatnonzero(is_rejected & (candidates.sizes >= min_size)).tolist():
            face = _detect_in_context(image, candidates[[index]])
            face.scores[:] = _SCAN_WEIGHT * candidates.scores[index] + (1 - _SCAN_WEIGHT) * face.scores
            if face.scores[0] >= DEFAULT_THRESHOLD:
                faces[doubtful[[index]]] = face
        faces = faces[suppress(faces.boxes, faces.scores)]
    return faces[faces.scores >= threshold]


def _detect_in_context(image: np.ndarray, candidate: Faces) -> Faces:
    """Detects one `candidate` again, in a wide crop with normalized contrast."""
    [(x, y)], shape = candidate.centres.tolist(), (_CONTEXT_CROP_SIZE,) * 2
    side = min(
        float(candidate.sizes[0]) * _CONTEXT_CROP_SIZE / _CONTEXT_FACE_SIZE, 1.1 * max(image.shape[:2])
    )
    view = View(x, y, side, _CONTEXT_CROP_SIZE)
    [outputs] = run_yunet(_levelled(view.cut(image), 0, _CONTEXT_FACE_SIZE)[None])
    offsets = np.abs(yunet.centres(outputs, shape) - _CONTEXT_CROP_SIZE / 2).max(axis=-1)
    scores = yunet.scores(outputs) * (offsets < _CONTEXT_FACE_SIZE / 3)
    cell = scores.argmax(keepdims=True)
    sides, places = yunet.places(outputs[cell], cell, shape)
    return _faces(sides * view.step, view.to_photo(places), scores[cell])


def _look_closely(image: np.ndarray, faces: Faces) -> Faces:
    """Each face again: upright, in even light, and at the sizes that the network knows best."""
    widest = 1.1 * max(image.shape[:2])  # a face that fills the frame scores badly as a patch on black
    views = [
        View(x, y, min(size * _CLOSE / shown, widest), _CLOSE, tilt, mirrored)
        for x, y, size, tilt in np.column_stack([faces.centres, faces.sizes, faces.tilts]).tolist()
        for shown, mirrored, _ in _CLOSE_LOOKS
    ]
    looks, shape = zip(views, itertools.cycle(_CLOSE_LOOKS)), (_CLOSE, _CLOSE)
    crops = np.array([_levelled(view.cut(image), blur) for view, (*_, blur) in looks])
    outputs = np.concatenate(
        [run_yunet(crops[at : at + _LOOKS_AT_ONCE]) for at in range(0, len(crops), _LOOKS_AT_ONCE)]
    )
    scores = yunet.scores(outputs) * (np.abs(yunet.centres(outputs, shape) - _CLOSE / 2).max(axis=-1) < 12)
    cells = scores.argmax(axis=1)
    sides, places = yunet.places(outputs[np.arange(len(views)), cells], cells, shape)
    for index, view in enumerate(views):
        sides[index] *= view.step
        places[index] = view.to_photo(places[index, _MIRRORED] if view.mirrored else places[index])
    # A look that misses the face has no say in where it is.
    scores = scores.max(axis=1).reshape(len(faces), -1)
    weights = scores**2 + 1e-9
    weights /= weights.sum(axis=1, keepdims=True)
    return _faces(
        np.einsum("fl,fls->fs", weights, sides.reshape(*weights.shape, 2)),
        np.einsum("fl,flps->fps", weights, places.reshape(*weights.shape, -1, 2)),
        _SCAN_WEIGHT * faces.scores + (1 - _SCAN_WEIGHT) * scores.mean(axis=1),
    )


def _levelled(crop: np.ndarray, blur: float, face_size: int = _CLOSE // 2) -> np.ndarray:
    """With the brightness and contrast of a well-lit face in its middle `face_size` pixels."""
    crop = cv2.GaussianBlur(crop, (0, 0), blur) if blur else crop
    margin = (len(crop) - face_size) // 2
    means, spreads = cv2.meanStdDev(crop[margin:-margin, margin:-margin])
    gain = min(4, 50 / (float(spreads.sum()) / 3 + 1))
    return cv2.addWeighted(crop, gain, crop, 0, 120 - gain * float(means.sum()) / 3)
