"""A video file to upright, timed frames, one at a time; and frames back to a file."""

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from facejax.errors import FacejaxError, UnreadableClip
from facejax.media.frames import converter

# FFmpeg knows many more, but playlists among them would open other files and addresses.
_OPTIONS = {"format_whitelist": "mov,avi,matroska,flv,mpeg,mpegts,mpegvideo", "protocol_whitelist": "none"}
MOST_FRAMES = 3_000  # at the rate that a clip is read at
FRAME_PIXEL_LIMIT = 40_000_000  # 8K has 35 megapixels
# Seconds; a longer pause is a break in the clock. MPEG streams, which get joined end to end, have many.
_LONGEST_PAUSE, _LONGEST_MPEG_PAUSE = 3600, 60


class Frame(NamedTuple):
    time: float  # seconds since the first frame
    pixels: np.ndarray  # uint8; [height, width, 3], or [height, width] if grey


def read_clip(
    path: Path, *, grey: bool = False, rate: float | None = None, as_stored: bool = False
) -> Iterator[Frame]:
    """Every frame that can be decoded or, given a `rate` per second, the nearest one to each tick.

    Pixels that are not square, as in DV and HDV, are stretched as a player would, unless `as_stored`.
    """
    if rate is not None and not 0 < rate < math.inf:
        raise FacejaxError(f"The frame rate must be above 0, not {rate}.")
    with _video_stream(path) as stream:
        frames, shown = _decoded(stream, path), None
        for time, frame in _resampled(frames, rate, _usual_step(stream)) if rate else frames:
            try:
                if shown is None:
                    convert = converter(frame, 1 if as_stored else float(stream.sample_aspect_ratio or 1))
                if frame is not shown:
                    shown, rgb = frame, convert(frame)
            except av.FFmpegError as error:
                cause = "its colour format cannot be converted; save it with ordinary BT.709 colours"
                raise UnreadableClip(path, cause) from error
            yield Frame(time, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) if grey else rgb)


def count_frames(path: Path) -> int:
    """By decoding, since the count in a header is often missing or wrong."""
    with _video_stream(path) as stream:
        return sum(1 for _ in _decoded(stream, path))


def write_clip(path: Path, frames: Iterable[Frame]) -> None:
    """Writes RGB frames as H.264 in MP4. That format needs even sides, so an odd one gains a pixel."""
    clock = Fraction(1, 90_000)
    with path.open("wb") as file, av.open(file, "w", format="mp4") as container:
        # x264's fastest code reads memory that it never set, so equal frames would not give equal files.
        options = {"crf": "18", "preset": "veryfast", "bf": "0", "x264-params": "cpu-independent=1"}
        stream = container.add_stream("libx264", options=options)
        stream.time_base = stream.codec_context.time_base = clock
        for index, (time, pixels) in enumerate(frames):
            even = np.pad(pixels, [(0, pixels.shape[0] % 2), (0, pixels.shape[1] % 2), (0, 0)], "edge")
            if not index:
                stream.codec_context.height, stream.codec_context.width = even.shape[:2]
            frame = av.VideoFrame.from_ndarray(even, "rgb24")
            frame.pts, frame.time_base = round(time / clock), clock
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def check_length(path: Path, rate: float) -> None:
    """Refuses a clip with too many frames to keep, by its packets' times: a header may be wrong."""
    seconds, previous = 0.0, None
    with _video_stream(path) as stream, contextlib.suppress(av.FFmpegError):
        assert isinstance(stream.container, av.container.InputContainer)
        for packet in stream.container.demux(stream):
            seconds, previous = seconds + _step(stream, previous, packet.dts), packet.dts
            if seconds * rate > MOST_FRAMES + rate:  # a second's grace, as these times are rough
                cause = (
                    f"it has over {MOST_FRAMES:,} frames at {rate:g} a second; cut it, or lower input.rate"
                )
                raise UnreadableClip(path, cause)


def _step(stream: av.VideoStream, previous: int | None, stamp: int | None) -> float:
    """Seconds between two frames' stamps, or the usual step where those make no sense."""
    step = 0.0 if stamp is None or previous is None else float((stamp - previous) * (stream.time_base or 0))
    longest = _LONGEST_MPEG_PAUSE if stream.container.format.name.startswith("mpeg") else _LONGEST_PAUSE
    return step if 0 < step < longest else _usual_step(stream)


def _usual_step(stream: av.VideoStream) -> float:
    return min(1 / float(stream.guessed_rate or 25), _LONGEST_MPEG_PAUSE)


def _decoded(stream: av.VideoStream, path: Path) -> Iterator[tuple[float, av.VideoFrame]]:
    time = previous = None
    # AVI stores no times of display, and FFmpeg's guesses at them can be out of order.
    in_avi = stream.container.format.name == "avi"
    for frame in _intact_frames(stream):
        stamp = frame.dts if in_avi else frame.pts
        time = 0.0 if time is None else time + _step(stream, previous, stamp)
        previous = stamp
        yield time, frame
    if time is None:
        raise UnreadableClip(path, "no frame of it can be decoded")


@contextlib.contextmanager
def _video_stream(path: Path) -> Iterator[av.VideoStream]:
    with contextlib.ExitStack() as stack:
        try:
            if not path.is_file():
                raise UnreadableClip(path, "it is not a file" if path.exists() else "there is no such file")
            if not path.stat().st_size:
                raise UnreadableClip(path, "the file is empty")
            # An open file, because FFmpeg would take a name with a colon for an address.
            file = stack.enter_context(path.open("rb"))
            container = stack.enter_context(av.open(file, "r", container_options=_OPTIONS))
        except av.FFmpegError as error:
            cause = "the file is damaged, or is not an MP4, MOV, AVI, MKV, WebM, FLV or MPEG clip"
            raise UnreadableClip(path, cause) from error
        except OSError as error:
            raise UnreadableClip(path, (error.strerror or "the file is damaged").lower()) from error
        cover = av.stream.Disposition.attached_pic
        streams = [s for s in container.streams.video if s.codec_context and not s.disposition & cover]
        if not streams:
            raise UnreadableClip(path, "the file has no video that can be decoded")
        decoder = streams[0].codec_context
        if decoder.width * decoder.height > FRAME_PIXEL_LIMIT:
            raise UnreadableClip(
                path, f"its frames are over the limit of {FRAME_PIXEL_LIMIT // 10**6} megapixels"
            )
        decoder.options = {"max_pixels": str(FRAME_PIXEL_LIMIT)}  # as a stream may change its size midway
        yield streams[0]


def _intact_frames(stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    """Skips damaged packets. Where the file breaks off, gives what the decoder still holds."""
    assert isinstance(stream.container, av.container.InputContainer)
    with contextlib.suppress(av.FFmpegError):
        for packet in stream.container.demux(stream):
            if packet.size:
                with contextlib.suppress(av.FFmpegError):
                    yield from stream.decode(packet)
    with contextlib.suppress(av.FFmpegError):
        yield from stream.decode(None)


def _resampled(
    frames: Iterator[tuple[float, av.VideoFrame]], rate: float, usual_step: float
) -> Iterator[tuple[float, av.VideoFrame]]:
    tick, step = 0, 1 / rate
    for (time, frame), following in itertools.pairwise(itertools.chain(frames, [None])):  # type: ignore[misc]
        step = following[0] - time if following else min(step, 2 * usual_step)  # not a pause again
        while tick / rate < time + step / 2:
            yield tick / rate, frame
            tick += 1
