from fractions import Fraction

import av
import numpy as np
import pytest

from facejax.errors import FacejaxError
from facejax.media.clips import Frame, UnreadableClip, check_length, count_frames, read_clip, write_clip


def numbered(count, height=48, width=64):
    """Frame i has brightness 40 + 5i, and a white top left corner."""
    frames = (
        np.zeros((count, height, width, 3), np.uint8)
        + np.arange(count, dtype=np.uint8)[:, None, None, None] * 5
        + 40
    )
    frames[:, :12, :20] = 255
    return frames


def numbers(frames):
    return [round((frame.pixels[-10:, -10:].mean() - 40) / 5) for frame in frames]


def encode(path, frames, codec, ticks=None, turn=None, pixels="yuv420p", **tags):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            codec, rate=25, options={"qmin": "1", "qmax": "1"} if codec == "mpeg4" else {}
        )
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *frames[0].shape[:2], pixels
        for name, value in tags.items():
            setattr(encoder, name, value)
        if turn:
            stream.set_display_rotation(turn[0], hflip=turn[1])
        for tick, array in zip(ticks or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(array, "rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    "name, codec",
    [
        ("a.mp4", "libx264"),
        ("a.mov", "mpeg4"),
        ("a.avi", "mpeg4"),
        ("reordered.avi", "libx264"),
        ("a.mkv", "ffv1"),
        ("a.webm", "libvpx"),
        ("a.flv", "flv"),
        ("a.mpg", "mpeg1video"),
        ("a.ts", "mpeg2video"),
    ],
)
def test_every_container_gives_its_frames_and_times(tmp_path, name, codec):
    path = encode(tmp_path / name, numbered(20), codec)
    frames = list(read_clip(path))
    assert numbers(frames) == list(range(20))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(20) / 25, abs=1e-3)
    assert count_frames(path) == 20


def test_odd_sizes_and_grey_are_exact(tmp_path):
    frames = np.random.default_rng(0).integers(0, 256, (3, 37, 51, 3), np.uint8)
    path = encode(tmp_path / "a.mkv", frames, "ffv1", pixels="bgr0")
    assert np.array_equal([frame.pixels for frame in read_clip(path)], frames)
    greys = np.array([frame.pixels for frame in read_clip(path, grey=True)])
    assert abs(greys - frames @ [0.299, 0.587, 0.114]).max() < 0.6


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_frames_come_upright(tmp_path, quarters, mirrored):
    frames = numbered(2)
    path = encode(tmp_path / "a.mp4", frames, "libx264", turn=(90 * quarters, mirrored))
    expected = np.rot90(frames[0], quarters)[:, :: -1 if mirrored else 1]
    assert np.array_equal(next(read_clip(path)).pixels > 150, expected > 150)


def test_a_variable_rate_keeps_its_times_or_is_resampled(tmp_path):
    path = encode(tmp_path / "a.mkv", numbered(5), "ffv1", ticks=[0, 1, 4, 5, 6])
    assert [frame.time for frame in read_clip(path)] == pytest.approx([0, 0.04, 0.16, 0.2, 0.24])
    assert numbers(read_clip(path, rate=25)) == [0, 1, 1, 2, 2, 3, 4]
    assert numbers(read_clip(path, rate=12.5)) == [0, 1, 2, 4]
    with pytest.raises(FacejaxError, match="rate"):
        next(read_clip(path, rate=0))


@pytest.mark.parametrize("name", ["a.mkv", "a.avi", "a.flv", "a.ts"])
def test_a_cut_off_clip_gives_the_frames_that_it_has(tmp_path, name):
    frames = numbered(40)
    frames[:, :24] = np.random.default_rng(0).integers(0, 256, frames[:, :24].shape)
    path = encode(tmp_path / name, frames, "libx264")
    whole = numbers(read_clip(path))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    found = numbers(read_clip(path))
    assert 15 < len(found) < 40
    assert found[:12] == whole[:12]


@pytest.mark.parametrize(
    "name, content, cause",
    [("a.mp4", None, "no such file"), ("a.mp4", b"", "empty"), ("a.avi", b"notes\n" * 99, "is not an MP4")],
)
def test_a_file_that_is_no_clip_is_named(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(UnreadableClip, match=f"{name}.*{cause}"):
        next(read_clip(tmp_path / name))


def test_playlists_are_not_followed(tmp_path):
    encode(tmp_path / "a.ts", numbered(5), "mpeg2video")
    lists = {
        "list.mp4": "ffconcat version 1.0\nfile a.ts\n",
        "list.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.ts\n#EXT-X-ENDLIST\n",
    }
    for name, text in lists.items():
        (tmp_path / name).write_text(text)
        with pytest.raises(UnreadableClip, match="is not an MP4"):
            next(read_clip(tmp_path / name))


def test_a_written_clip_reads_back(tmp_path):
    times = [0, 0.02, 0.1, 0.15]
    write_clip(tmp_path / "take:1 é.mp4", map(Frame, times, numbered(4, 47, 63), strict=False))
    frames = list(read_clip(tmp_path / "take:1 é.mp4"))
    assert [frame.time for frame in frames] == pytest.approx(times)
    assert numbers(frames) == [0, 1, 2, 3]
    assert frames[0].pixels.shape == (48, 64, 3)


def test_a_clip_past_a_limit_is_refused_before_its_first_frame(tmp_path, monkeypatch):
    write_clip(tmp_path / "a.mp4", [Frame(50.0 * n, np.zeros((32, 32, 3), np.uint8)) for n in range(5)])
    check_length(tmp_path / "a.mp4", 5)
    with pytest.raises(FacejaxError, match="over 3,000 frames at 25 a second"):
        check_length(tmp_path / "a.mp4", 25)
    monkeypatch.setattr("facejax.media.clips.FRAME_PIXEL_LIMIT", 1000)
    with pytest.raises(FacejaxError, match="frames are over the limit"):
        next(read_clip(tmp_path / "a.mp4"))


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mpeg4"), ("a.ts", "mpeg2video")],
)
def test_wide_pixels_are_stretched_as_a_player_does(tmp_path, name, codec):
    path = encode(tmp_path / name, numbered(20, 54, 72), codec, sample_aspect_ratio=Fraction(4, 3))
    shown = next(read_clip(path, grey=True)).pixels
    assert shown.shape == (54, 96)
    assert (shown[5] > 150).sum() == pytest.approx(20 * 4 / 3, abs=1)
    assert next(read_clip(path, as_stored=True)).pixels.shape == (54, 72, 3)


def test_pixels_are_stretched_before_they_are_turned_and_never_absurdly(tmp_path):
    turned = encode(
        tmp_path / "a.mp4", numbered(3), "libx264", turn=(90, False), sample_aspect_ratio=Fraction(2)
    )
    absurd = encode(tmp_path / "b.mp4", numbered(3), "libx264", sample_aspect_ratio=Fraction(40))
    assert [next(read_clip(path)).pixels.shape[:2] for path in (turned, absurd)] == [(128, 48), (48, 64)]


def test_a_long_pause_keeps_its_length_and_is_not_repeated_after_the_last_frame(tmp_path):
    path = encode(tmp_path / "a.mkv", numbered(12), "ffv1", ticks=[*range(11), 90 * 25])
    last = list(read_clip(path, rate=1))[-1]
    assert (last.time, numbers([last])) == (90, [11])


def test_a_jump_in_an_mpeg_streams_clock_is_closed_up(tmp_path):
    path = encode(tmp_path / "a.ts", numbered(20), "mpeg2video", ticks=[*range(10), *range(3000, 3010)])
    assert [frame.time for frame in read_clip(path)] == pytest.approx(np.arange(20) / 25)


def test_hdr10_gets_ordinary_brightness(tmp_path):
    # By ST 2084's formula, 148 of 255 is 203 nits, the reference white; and 97 is 26 nits, a mid grey.
    greys = np.full((2, 48, 64, 3), 97, np.uint8)
    greys[:, :24] = 148
    path = encode(tmp_path / "a.mp4", greys, "libx264", pixels="yuv420p10le", color_trc=16, color_primaries=9)
    shown = next(read_clip(path, grey=True)).pixels
    assert shown[5, 5] > 240 and 95 < shown[40, 5] < 125


def test_a_colour_format_that_cannot_be_converted_is_named(tmp_path):
    with pytest.raises(UnreadableClip, match=r"ictcp\.mp4.*colour format"):
        next(read_clip(encode(tmp_path / "ictcp.mp4", numbered(2), "libx264", colorspace=14)))
