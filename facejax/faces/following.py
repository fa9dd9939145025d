"""Where one face is in each frame of a clip, from looks at a few of the frames."""

import dataclasses
import math
from collections.abc import Iterable

import cv2
import numpy as np

from facejax import detector
from facejax.detector import Faces
from facejax.detector.views import View
from facejax.faces.alignment import frame

_SEARCH_SIDE = 640
_LOOKS_A_SECOND = 3
_ALIKE = 0.85  # the correlation with the last frame searched, under which a frame is searched too
_REACH = 1.5  # in face sizes: how far a face may go between two looks and be the same one
_SLACK = 0.2  # as a share of its size: how far a face may move or grow before the crop follows
_SMOOTHING = 0.3  # seconds


@dataclasses.dataclass(frozen=True, eq=False)
class Track:
    found: np.ndarray  # [frames] bool
    faces: Faces  # one for each frame, interpolated between the looks; none if no look found one
    others: int  # how many more faces the clip usually shows


def follow(frames: Iterable[np.ndarray], rate: float, by_mesh: bool = False) -> Track:
    """The face that is largest for longest. `by_mesh` gives it the boxes that the mesh reads best."""
    looks: dict[int, Faces] = {}
    latest: list[int] = []  # for each frame, the look that speaks for it
    seen = np.zeros(())
    for index, pixels in enumerate(frames):
        last = latest[-1] if latest else 0
        is_recent = index and index - last < rate / _LOOKS_A_SECOND
        if is_recent and (_patch(pixels, looks[last]) - seen).var() < 2 * (1 - _ALIKE):
            latest.append(last)
            continue
        looks[index] = _meshed(pixels, _search(pixels)) if by_mesh else _search(pixels)
        seen = _patch(pixels, looks[index])
        latest.append(index)
    chain = _main_chain(looks)
    if not chain:
        return Track(np.zeros(len(latest), bool), looks[0], 0)
    faces = list(chain.values())
    boxes, scores, points = (
        filled(np.concatenate([getattr(face, part) for face in faces]), list(chain), len(latest))
        for part in ("boxes", "scores", "points")
    )
    others = int(np.median([len(looks[index]) for index in chain])) - 1
    return Track(np.isin(latest, list(chain)), Faces(boxes, scores, points), others)


def steady_views(track: Track, rate: float, size: int, eye_height: float, margin: float) -> list[View]:
    """One and the same view of every frame, unless the face strays: then the view glides after it."""
    views = [frame(points, size, eye_height, margin) for points in track.faces.points]
    path = np.array([(view.x, view.y, view.side) for view in views])
    usual = np.median(path[track.found], axis=0)
    slack = _SLACK * usual[2] / (1 + 2 * margin) * np.array([1, 1, 1 + 2 * margin])
    strayed = path - np.clip(path, usual - slack, usual + slack)
    # The path goes on past both ends as it was going, or the view would lag there.
    reach = math.ceil(3 * _SMOOTHING * rate)
    extended = np.pad(strayed, [(reach, reach), (0, 0)], "reflect", reflect_type="odd")
    strayed = cv2.GaussianBlur(extended, (1, 2 * reach + 1), 1, sigmaY=_SMOOTHING * rate)[reach:-reach]
    tilt = float(np.median([view.tilt for view, found in zip(views, track.found, strict=True) if found]))
    return [View(x, y, side, size, tilt) for x, y, side in (usual + strayed).tolist()]


def filled(values: np.ndarray, at: list[int] | np.ndarray, count: int) -> np.ndarray:
    """Rows for `count` frames from those of the frames `at`: straight lines between, and level beyond."""
    places = np.interp(np.arange(count), at, np.arange(len(at)))
    before, shares = places.astype(int), (places % 1).reshape(-1, *[1] * (values.ndim - 1))
    return values[before] * (1 - shares) + values[np.minimum(before + 1, len(at) - 1)] * shares


def _search(pixels: np.ndarray) -> Faces:
    step = -(-max(pixels.shape[:2]) // _SEARCH_SIDE)
    if min(pixels.shape[:2]) < step:
        step = 1
    small = cv2.resize(pixels, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    faces = detector.main_faces(small)
    return Faces(faces.boxes * step, faces.scores, faces.points * step)


def _meshed(pixels: np.ndarray, faces: Faces) -> Faces:
    """The detector's boxes wander by a tenth from look to look, and landmarks would wander with them."""
    points = detector.dense_landmarks(pixels, faces)
    boxes = np.hstack([points.min(axis=1), points.max(axis=1)])
    return dataclasses.replace(faces, boxes=boxes.clip(0, pixels.shape[1::-1] * 2))


def _patch(pixels: np.ndarray, faces: Faces) -> np.ndarray:
    """The largest face's place, or else the whole frame: small, grey and standardised."""
    height, width = pixels.shape[:2]
    view = View(width / 2, height / 2, min(height, width), 24)
    if len(faces):
        (x, y), size = faces.centres[faces.sizes.argmax()], faces.sizes.max()
        view = View(x, y, size, 24)
    grey = view.cut(pixels).mean(axis=2)
    return (grey - grey.mean()) / (grey.std() + 1)


def _main_chain(looks: dict[int, Faces]) -> dict[int, Faces]:
    """Joins each face to the nearest one before it, and gives the weightiest chain's face by frame."""
    chains: list[dict[int, Faces]] = []
    for index, faces in looks.items():
        for row in np.argsort(-faces.sizes).tolist():
            face, free = faces[[row]], [chain for chain in chains if index not in chain]
            gaps = [_gap(face, next(reversed(chain.values()))) for chain in free]
            if gaps and min(gaps) < _REACH:
                free[int(np.argmin(gaps))][index] = face
            else:
                chains.append({index: face})
    return max(chains, key=lambda chain: sum(face.sizes[0] for face in chain.values()), default={})


def _gap(one: Faces, other: Faces) -> float:
    return float(np.linalg.norm(one.boxes - other.boxes) / 2**0.5 / min(one.sizes[0], other.sizes[0]))
