import dataclasses

import numpy as np
import pytest

from facejax.detector.landmarks import POINTS, PUPILS
from facejax.errors import UnreadableClip
from facejax.faces import following, tracking
from facejax.faces.preparation import Preparation
from facejax.media.clips import Frame, write_clip
from tfds_builders.drawing.smiles import smiles

PREPARATION = Preparation(64, 64, align="always", margin=0.2, rate=10.0, landmarks=False)


@pytest.fixture(scope="module")
def face():
    return next(smiles(1, seed=0)[0].frames())


@pytest.fixture
def tracked(tmp_path):
    def tracked(frames, **changes):
        write_clip(tmp_path / "clip.mp4", (Frame(at / 10, frame) for at, frame in enumerate(frames)))
        return tracking.track(tmp_path / "clip.mp4", dataclasses.replace(PREPARATION, **changes))

    return tracked


def placed(face, left):
    frame = np.full((200, 480, 3), 128, np.uint8)
    frame[20:180, left : left + 160] = face
    return frame


def test_the_crop_does_not_follow_a_small_sway(face):
    track = following.follow([placed(face, 100 + sway) for sway in (0, 3, 6, 3, 0, -3, -6, -3) * 2], 10)
    views = following.steady_views(track, 10, 64, 0.45, 0.2)
    assert np.ptp(track.faces.centres[:, 0]) > 4
    assert len(set(views)) == 1


def test_the_crop_keeps_a_face_that_crosses_the_frame(face, tracked):
    clip = tracked([placed(face, 10 * step) for step in range(30)], landmarks=True)
    assert clip.found.all()
    assert clip.landmarks.shape == (30, POINTS, 2)
    between_eyes = clip.landmarks[:, PUPILS].mean(axis=1)
    assert np.abs(between_eyes - (32, 0.45 * 64)).max() < 12


def test_frames_with_no_face_do_not_shift_the_others(face, tracked):
    frames = [placed(face, 100)] * 15
    whole = tracked(frames, landmarks=True)
    frames[0] = frames[5] = frames[6] = np.zeros_like(frames[0])
    gapped = tracked(frames, landmarks=True)
    assert np.flatnonzero(~gapped.found).tolist() == [0, 5, 6]
    assert np.abs(gapped.frames[gapped.found].astype(int) - gapped.frames[1]).mean(axis=(1, 2, 3)).max() < 3
    moved = np.abs(gapped.landmarks - whole.landmarks)
    assert moved[gapped.found].max() < 1
    assert moved[~gapped.found].mean() < 0.5
    assert (whole.status, gapped.status) == ("still", "still")


def test_a_passer_by_does_not_take_the_crop(face):
    frames = [placed(face, 20) for _ in range(12)]
    for frame in frames[3:7]:
        frame[:, 280:] = np.pad(face, [(20, 20), (20, 20), (0, 0)], "edge")
    track = following.follow(frames, 10)
    assert track.found.all()
    assert track.faces.centres[:, 0].max() < 180


def test_after_a_cut_to_someone_elsewhere_the_crop_stays_with_the_first(face):
    track = following.follow([placed(face, 0)] * 12 + [placed(face, 320)] * 6, 10)
    assert track.found.tolist() == [True] * 12 + [False] * 6
    assert len(set(following.steady_views(track, 10, 64, 0.45, 0.2))) == 1


@pytest.mark.parametrize(("shown", "status"), [("1111110111111", "too_short"), ("0111111101", "ok")])
def test_only_an_unbroken_stretch_counts_as_long_enough(shown, status):
    frames = np.random.default_rng(0).integers(256, size=(len(shown), 16, 16, 3), dtype=np.uint8)
    assert (
        tracking.Clip(frames, np.zeros((len(shown), 0, 2)), np.array(list(shown)) == "1", 10).status == status
    )


def test_few_frames_are_searched(face, monkeypatch):
    searched, search = [], following._search
    monkeypatch.setattr(following, "_search", lambda pixels: searched.append(1) or search(pixels))
    assert following.follow([face] * 60, 30).found.all()
    assert len(searched) == 6


def test_a_faceless_clip_and_a_single_frame_have_a_result(face, tracked):
    blank = tracked([np.full((48, 64, 3), 90, np.uint8)] * 4, landmarks=True)
    assert (blank.status, blank.frames.shape, blank.landmarks.any()) == ("no_face", (4, 64, 64, 3), False)
    assert tracked([face]).status == "too_short"


def test_a_clip_over_the_limit_is_refused(face, tracked, monkeypatch):
    monkeypatch.setattr(tracking, "MOST_FRAMES", 5)
    assert len(tracked([face] * 5).frames) == 5
    with pytest.raises(UnreadableClip, match="over 5 frames"):
        tracked([face] * 6)
