"""A decoded frame as a player would show it: upright, in ordinary RGB, with square pixels."""

from collections.abc import Callable

import av
import av.filter
import numpy as np

_WIDEST_PIXEL = 4  # no format has wider ones, so a header that says so is wrong
_HDR10 = av.video.reformatter.ColorTrc.SMPTE2084  # HLG, the other HDR, is made to be shown as it is


def converter(first: av.VideoFrame, pixel_width: float) -> Callable[[av.VideoFrame], np.ndarray]:
    """One for all of a stream's frames, as it is slow to set up. They all get the size of the first."""
    stretch = pixel_width if 1 / _WIDEST_PIXEL <= pixel_width <= _WIDEST_PIXEL else 1
    width, height, turn = max(1, round(first.width * stretch)), first.height, _display_matrix(first)
    reformatter = av.video.reformatter.VideoReformatter()
    graph = _tone_mapping(first) if first.color_trc == _HDR10 else None

    def convert(frame: av.VideoFrame) -> np.ndarray:
        if graph:
            graph.vpush(frame)
            frame = graph.vpull()
        return _upright(reformatter.reformat(frame, width, height, "rgb24", threads=1).to_ndarray(), turn)

    return convert


def _tone_mapping(first: av.VideoFrame) -> av.filter.Graph:
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add_buffer(None, first.width, first.height, first.format, time_base=first.time_base),
        graph.add("scale", "out_transfer=bt709:out_primaries=bt709:intent=relative_colorimetric"),
        graph.add("format", "rgb24"),
        graph.add("buffersink"),
    ).configure()
    return graph


def _display_matrix(frame: av.VideoFrame) -> np.ndarray:
    """[2, 2]: a stored (x, y) times this is where it is shown. It covers mirroring as well as rotation."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    return np.frombuffer(bytes(stored), np.int32).reshape(3, 3)[:2, :2] if stored else np.eye(2)


def _upright(pixels: np.ndarray, turn: np.ndarray) -> np.ndarray:
    if abs(turn[0, 1]) > abs(turn[0, 0]):
        pixels, turn = pixels.swapaxes(0, 1), turn[::-1]
    return np.ascontiguousarray(pixels[:: -1 if turn[1, 1] < 0 else 1, :: -1 if turn[0, 0] < 0 else 1])
