"""Frames in, described trajectories out, as a stream.

Most tracks are pruned. So a frame waits until every track through it has ended, and only the survivors are
described. All stages but the tracking itself treat frames independently, and so run on every core.
"""

import collections
import dataclasses
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from facejax.errors import FacejaxError
from facejax.features.trajectories import cells, expansion, flow, tracking
from facejax.features.trajectories.logarithms import logarithms
from facejax.features.trajectories.settings import Settings
from facejax.features.trajectories.table import Trajectories, joined
from facejax.media.clips import read_clip


class _Pyramid(NamedTuple):
    greys: list[np.ndarray]
    textured: list[np.ndarray]
    shapes: np.ndarray
    expansions: np.ndarray


@dataclasses.dataclass
class _Cohort:
    """The surviving tracks that end on one frame."""

    last_frame: int
    frame_shape: tuple[int, int]
    levels: np.ndarray
    points: np.ndarray  # in each level's own pixels
    sums: dict[str, np.ndarray]  # [tracks, time cells, space cells, values], filled frame by frame


class _Step(NamedTuple):
    """From one frame to the next, with each cohort that passes through it and how far along that is."""

    greys: list[np.ndarray]
    textured: list[np.ndarray]
    flows: list[np.ndarray]
    visits: list[tuple[_Cohort, int]]


def extract(
    clip: str | os.PathLike[str] | Iterable[np.ndarray], settings: Settings, threads: int | None = None
) -> Trajectories:
    """All trajectories of a file, or of grey or RGB frames. `threads` is by default one for each core."""
    if isinstance(clip, str | os.PathLike):
        clip = (frame.pixels for frame in read_clip(Path(clip), grey=True, as_stored=True))
    count, shape = 0, (0, 0)

    def counted(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        nonlocal count, shape
        for frame in frames:
            count, shape = count + 1, np.shape(frame)[:2]
            yield frame

    frames = counted(clip)
    parts = list(stream(frames, settings, threads))
    collections.deque(frames, maxlen=0)  # the frames after `end` count too
    return joined(parts, settings, shape, count)


def stream(
    frames: Iterable[np.ndarray], settings: Settings, threads: int | None = None
) -> Iterator[Trajectories]:
    """One part for each frame on which trajectories end. Memory does not grow with the clip's length."""
    if threads is not None and threads < 1:
        raise FacejaxError(f"threads must be 1 or more, not {threads}.")
    threads = threads or cv2.getNumberOfCPUs()
    chosen = itertools.islice(frames, settings.start, None if settings.end is None else settings.end + 1)
    with ThreadPoolExecutor(threads) as pool:

        def stage(function: Callable[..., Any], items: Iterable[Any]) -> Iterator[Any]:
            work = functools.partial(function, settings)
            return (
                map(work, items) if threads == 1 else _ahead((pool.submit(work, i) for i in items), threads)
            )

        steps = stage(_step, itertools.pairwise(stage(_pyramid, _greys(chosen))))
        yield from stage(_finished, _summed(settings, stage(_described, _tracked(settings, steps))))


def _ahead(futures: Iterator[Any], count: int) -> Iterator[Any]:
    """Results in order, with only `count` more begun: each holds a whole pyramid."""
    begun = collections.deque(itertools.islice(futures, count))
    while begun:
        begun.extend(itertools.islice(futures, 1))
        yield begun.popleft().result()


def _greys(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    shape = None
    for frame in map(np.asarray, frames):
        if frame.dtype != np.uint8 or frame.ndim < 2 or frame.shape[2:] not in ((), (3,)) or not frame.size:
            raise FacejaxError(
                f"A frame must be grey or RGB uint8, [height, width(, 3)], not {frame.dtype} {frame.shape}."
            )
        shape = shape or frame.shape[:2]
        if frame.shape[:2] != shape:
            raise FacejaxError(f"Frames must have one size, but {frame.shape[:2]} follows {shape}.")
        # A copy, since a camera loop may write its next frame into the same array.
        yield cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) if frame.ndim == 3 else frame.copy()


def _pyramid(settings: Settings, frame: np.ndarray) -> _Pyramid:
    shapes = expansion.level_shapes(frame.shape[0], frame.shape[1], settings.scales, settings.window)
    greys: list[np.ndarray] = []
    for height, width in shapes.tolist():
        greys.append(cv2.resize(greys[-1], (width, height)) if greys else frame)
    textured = [tracking.corners(grey, settings.stride) for grey in greys]
    return _Pyramid(greys, textured, shapes, expansion.expansions(frame, shapes))


def _step(settings: Settings, pair: tuple[_Pyramid, _Pyramid]) -> _Step:
    first, second = pair
    return _Step(
        first.greys, first.textured, flow.flows(first.expansions, second.expansions, first.shapes), []
    )


def _tracked(settings: Settings, steps: Iterable[_Step]) -> Iterator[_Step]:
    """The steps that surviving tracks pass through, each once all its visits are known."""
    trackers = collections.defaultdict[int, tracking.Tracker](lambda: tracking.Tracker(settings))
    waiting: collections.deque[_Step] = collections.deque()
    for index, step in enumerate(steps):
        waiting.append(step)
        ended = []
        for level, (textured, motion) in enumerate(zip(step.textured, step.flows, strict=True)):
            seeds = textured[:0] if index % settings.interval else textured
            ended.append(trackers[level].step(seeds, motion, 2 ** (level / 2)))
        if any(map(len, ended)):
            levels = np.repeat(np.arange(len(ended)), [len(points) for points in ended])
            cohort = _Cohort(
                settings.start + index + 1, step.greys[0].shape, levels, np.concatenate(ended), {}
            )
            for age, passed in enumerate(waiting):
                passed.visits.append((cohort, age))
        if len(waiting) == settings.length and (oldest := waiting.popleft()).visits:
            yield oldest
    yield from (step for step in waiting if step.visits)


def _described(settings: Settings, step: _Step) -> tuple[list[tuple[_Cohort, int]], dict[str, np.ndarray]]:
    """The visits, and the values of every visiting track's window."""
    levels = np.concatenate([cohort.levels for cohort, _ in step.visits])
    points = np.concatenate([cohort.points[:, age] for cohort, age in step.visits])
    limits = np.array([grey.shape[::-1] for grey in step.greys])[levels] - settings.window
    origins = np.minimum(np.maximum(np.rint(points).astype(np.int64) - settings.window // 2, 0), limits)
    describers: dict[str, Callable[..., np.ndarray]] = {}
    if cells.HISTOGRAM_CHANNELS.keys() & settings.descriptors:
        describers["histograms"] = functools.partial(cells.histograms, wanted=settings.descriptors)
    if "vcml" in settings.descriptors:
        describers["covariances"] = cells.covariances
    side, values = settings.window // settings.space_cells, {}
    for level in set(levels.tolist()):
        here = levels == level
        for name, describe in describers.items():
            found = describe(step.greys[level], step.flows[level], origins[here], side, settings.space_cells)
            if name not in values:
                values[name] = np.empty((len(levels), *found.shape[1:]), np.float32)
            values[name][here] = found
    return step.visits, values


def _summed(
    settings: Settings, described: Iterable[tuple[list[tuple[_Cohort, int]], dict[str, np.ndarray]]]
) -> Iterator[_Cohort]:
    frames_per_cell = settings.length // settings.time_cells
    for visits, values in described:
        stop = 0
        for cohort, age in visits:
            start, stop = stop, stop + len(cohort.levels)
            for name, found in values.items():
                if not age:
                    cohort.sums[name] = np.zeros(
                        (stop - start, settings.time_cells, *found.shape[1:]), np.float32
                    )
                if age // frames_per_cell < settings.time_cells:
                    cohort.sums[name][:, age // frames_per_cell] += found[start:stop]
            if age == settings.length - 1:
                yield cohort


def _finished(settings: Settings, cohort: _Cohort) -> Trajectories:
    count, scales = len(cohort.levels), (2 ** (cohort.levels / 2)).astype(np.float32)
    means = {name: sums / (settings.length // settings.time_cells) for name, sums in cohort.sums.items()}
    descriptors = {}
    for name in settings.descriptors:
        if name == "shape":
            steps = np.diff(cohort.points, axis=1)
            parts = [steps / np.linalg.norm(steps, axis=2).sum(axis=1)[:, None, None]]
        elif name == "vcml":
            parts = [logarithms(means["covariances"].reshape(-1, 28))]
        else:
            parts = [means["histograms"][..., channels] for channels in cells.HISTOGRAM_CHANNELS[name]]
        descriptors[name] = np.hstack([part.reshape(count, -1) for part in parts])
    points = cohort.points * scales[:, None, None]
    return Trajectories(np.full(count, cohort.last_frame), scales, points, descriptors, cohort.frame_shape, 0)
