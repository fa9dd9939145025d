"""`facejax trajectories`: its options, and a clip to a table."""

import argparse
import collections
import contextlib
import dataclasses
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from facejax.errors import FacejaxError
from facejax.features.trajectories.settings import Settings

_REFERENCE_OPTIONS = {
    "-S": ("start", "the first frame, counted from 0"),
    "-E": ("end", "the last frame; by default, the clip's"),
    "-L": ("length", "steps in a trajectory"),
    "-W": ("stride", "pixels between sampled points"),
    "-N": ("window", "side of the described square, in pixels"),
    "-s": ("space_cells", "cells along each side of the window"),
    "-t": ("time_cells", "cells along the trajectory"),
    "-A": ("scales", "the most scales to use"),
    "-I": ("interval", "frames between samplings"),
}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("clip", type=Path, metavar="CLIP")
    for letter, (name, meaning) in _REFERENCE_OPTIONS.items():
        default = getattr(Settings, name)
        told = meaning if default is None else f"{meaning} (default {default})"
        parser.add_argument(
            letter, f"--{name.replace('_', '-')}", type=int, default=default, metavar="N", help=told
        )
    parser.add_argument(
        "--static-threshold",
        type=float,
        default=Settings.static_threshold,
        metavar="PIXELS",
        help="drop a track that deviates less than this (default 1.73); lower it for faces",
    )
    parser.add_argument("--vcml", action="store_true", help="add VCML after the other columns")
    parser.add_argument("--draw", type=Path, metavar="MP4", help="also write the clip with its tracks drawn")
    parser.add_argument("--threads", type=int, metavar="N", help="by default, one for each core")


def write_trajectories(
    clip: Path,
    output: Path | None,
    overwrite: bool,
    vcml: bool,
    draw: Path | None,
    threads: int | None,
    **options: Any,
) -> None:
    # Here, since every command imports this module for its options.
    from facejax.features.trajectories.drawing import with_tracks
    from facejax.features.trajectories.extraction import stream
    from facejax.features.trajectories.table import Trajectories, why_empty
    from facejax.media.clips import count_frames, read_clip, write_clip
    from facejax.runtime.outputs import guarded
    from facejax.runtime.progress import progress_bar
    from facejax.runtime.storage import atomically

    settings = Settings(**options, descriptors=Settings.descriptors + (("vcml",) if vcml else ()))
    if draw and draw.suffix.lower() != ".mp4":
        raise FacejaxError(
            f"The drawn clip is an MP4 file. Give --draw a name that ends in .mp4, not {draw}."
        )
    if draw and output and draw.resolve() == output.resolve():
        raise FacejaxError(f"--output and --draw both name {output}. Give each its own file.")
    rows = 0
    with (
        guarded([path for path in (output, draw) if path], [clip], overwrite),
        contextlib.ExitStack() as stack,
    ):
        frame_count = count_frames(clip)  # a column holds the time as a share of the whole clip
        table = sys.stdout.buffer
        if output:
            table = stack.enter_context(stack.enter_context(atomically(output)).open("wb"))
        bar = stack.enter_context(progress_bar("Tracking", frame_count, "frame"))

        def greys() -> Iterator[Any]:
            for frame in read_clip(clip, grey=True, as_stored=True):
                bar.update()
                yield frame.pixels

        def written() -> Iterator[Trajectories]:
            nonlocal rows
            for part in stream(greys(), settings, threads):
                table.write(dataclasses.replace(part, frame_count=frame_count).text())
                rows += len(part)
                yield part

        parts = written()
        if draw:
            write_clip(
                stack.enter_context(atomically(draw)),
                with_tracks(read_clip(clip, as_stored=True), parts, settings.length),
            )
        collections.deque(parts, maxlen=0)
        said = f"{rows:,} trajectories from {frame_count:,} frames"
        if not rows:
            said += f", because {why_empty(settings, next(greys()).shape, frame_count)}"
    print(f"{said}.", *(f"Wrote {path}" for path in (output, draw) if path), sep="\n", file=sys.stderr)
