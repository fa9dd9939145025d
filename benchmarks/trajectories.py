"""Dense trajectories against the reference tool: agreement with its output, speed and memory.

    python -m benchmarks.trajectories agreement|speed|memory FOLDER [--peer PYTHON]

FOLDER holds the clips and the tool's output for each. PYTHON has OpenCV 4, for the yardstick.
"""

import argparse
import dataclasses
import itertools
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.timing import run_timed
from facejax.features.trajectories.extraction import extract, stream
from facejax.features.trajectories.settings import Settings
from facejax.media.clips import read_clip

CLIPS = ("kth_boxing.avi", "face_200.mkv")
COLUMNS = {"shape": (10, 40), "hog": (40, 136), "hof": (136, 244), "mbhx": (244, 340), "mbhy": (340, 436)}


def agreement(ours: np.ndarray, reference: np.ndarray) -> dict[str, float]:
    """A reference row is matched by one of ours with its last frame and scale, within half a pixel."""
    pairs = []
    for row in reference:
        alike = np.flatnonzero((ours[:, 0] == row[0]) & (abs(ours[:, 6] - row[6]) < 1e-3))
        distances = np.linalg.norm(ours[alike, 1:3] - row[1:3], axis=1)
        if len(alike) and distances.min() <= 0.5:
            pairs.append((ours[alike[distances.argmin()]], row))
    result = {"count ratio": len(ours) / len(reference), "matched": len(pairs) / len(reference)}
    for name, (start, stop) in COLUMNS.items():
        parts = np.array(pairs)[..., start:stop]
        result[name] = float(np.median((parts / np.linalg.norm(parts, axis=2, keepdims=True)).prod(1).sum(1)))
    return result


def _frames(clip: Path) -> np.ndarray:
    return np.stack([frame.pixels for frame in read_clip(clip, grey=True, as_stored=True)])


def _seconds(clip: Path | np.ndarray, threads: int | None) -> float:
    started = time.perf_counter()
    frames = (
        (frame.pixels for frame in read_clip(clip, grey=True, as_stored=True))
        if isinstance(clip, Path)
        else clip
    )
    for part in stream(frames, Settings(), threads):
        dataclasses.replace(part, frame_count=1000).text()  # the count scales one column, at no cost
    return time.perf_counter() - started


def _speed(folder: Path, peer: str, scratch: Path) -> None:
    """Ours includes making the text and, for the two files, decoding. The yardstick is the flow alone."""
    kth, face = (folder / name for name in CLIPS)
    large = np.stack([cv2.resize(frame, (640, 480)) for frame in _frames(face)])
    cores = os.sched_getaffinity(0)
    _seconds(face, 1)  # compiles
    cases: list[tuple[str, Path | np.ndarray, float]] = [
        ("KTH", kth, 0.4),
        ("face", face, 0.5),
        ("face at 640x480", large, 0.47),
    ]
    for name, clip, target in cases:
        np.save(scratch / "frames.npy", _frames(clip) if isinstance(clip, Path) else clip)
        command = [peer, Path(__file__).parent / "peers" / "opencv_farneback.py", scratch / "frames.npy"]
        os.sched_setaffinity(0, {min(cores)})
        cv2.setNumThreads(1)
        yardstick, ours = np.median(
            [(float(run_timed(command).output), _seconds(clip, 1)) for _ in range(3)], 0
        )
        os.sched_setaffinity(0, cores)
        cv2.setNumThreads(-1)
        together = np.median([_seconds(clip, None) for _ in range(3)])
        print(
            f"{name}: yardstick {yardstick:.3f} s, ours {ours:.3f} s, ratio {ours / yardstick:.2f} "
            f"(target {target}); on {len(cores)} cores {together:.3f} s"
        )


def _memory(folder: Path) -> None:
    frames = itertools.cycle(_frames(folder / CLIPS[0]))
    for seconds in 10, 600:
        count = sum(len(part) for part in stream(itertools.islice(frames, 25 * seconds), Settings()))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{seconds} s of video: {count:,} trajectories, peak {peak:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["agreement", "speed", "memory"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer", default=sys.executable)
    flags = parser.parse_args()
    if flags.measure == "agreement":
        for clip in (flags.folder / name for name in CLIPS):
            found = agreement(
                extract(clip, Settings()).table(), np.loadtxt(clip.with_suffix(".expected.tsv.gz"))
            )
            print(clip.name, *(f"{name} {value:.5f}" for name, value in found.items()), sep=", ")
    elif flags.measure == "speed":
        with tempfile.TemporaryDirectory() as scratch:
            _speed(flags.folder, flags.peer, Path(scratch))
    else:
        _memory(flags.folder)


if __name__ == "__main__":
    main()
