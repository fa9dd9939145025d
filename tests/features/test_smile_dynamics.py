import dataclasses

import numpy as np
import pytest

from facejax.faces.preparation import Preparation
from facejax.faces.tracking import track
from facejax.features.smile_dynamics import describe, dynamics, feature_names, statistics
from facejax.features.smile_signals import apex_frame, find_phases, lip_signal, signals
from tfds_builders.drawing.smiles import RATE, smiles


@pytest.fixture(scope="module")
def tracked():
    preparation = Preparation(160, 160, align="always", margin=0.1, rate=RATE)
    return [(smile, track(smile.render(), preparation)) for smile in smiles(3, seed=1)]


def test_found_phases_are_within_two_frames_of_the_rendered_ones(tracked):
    for smile, clip in tracked:
        found = find_phases(lip_signal(signals(clip)))
        assert np.abs(np.subtract(found, [smile.onset, smile.apex, smile.offset])).max() <= 2, smile.name
        assert smile.apex[0] <= apex_frame(clip) <= smile.apex[1]


def test_a_wobble_does_not_end_a_phase_nor_a_drift_extend_it():
    lips = np.interp(range(80), [0, 15, 35, 50, 60, 79], [0, 0.05, 1, 1.02, 0.1, 0.05])
    lips[25] -= 0.08
    assert find_phases(lips) == ((15, 35), (35, 50), (50, 60))


def test_a_phase_that_the_clip_lacks_is_empty():
    assert find_phases(np.array([0, 0, 1, 2, 2, 2.0])) == ((1, 3), (3, 5), (5, 5))
    assert find_phases(np.array([2, 2, 2, 1, 0, 0.0])) == ((0, 0), (0, 2), (2, 4))


def test_signals_ignore_where_the_head_is_how_large_and_how_tilted(tracked):
    clip = tracked[0][1]
    generator = np.random.default_rng(0)
    turns, shifts = generator.normal(size=(2, len(clip.found), 1, 2)) @ [1, 1j]
    moved = (clip.landmarks @ [1, 1j]) * turns + 30 * shifts
    shaken = dataclasses.replace(clip, landmarks=np.stack([moved.real, moved.imag], axis=-1))
    np.testing.assert_allclose(signals(shaken), signals(clip), atol=1e-6)


def test_statistics_worked_by_hand():
    found = statistics(np.array([0, 1, 4, 2, 2.0]), rate=10)
    expected = {
        "maximum amplitude": 4,
        "mean amplitude": 1.8,
        "net amplitude": 2,
        "net amplitude per second": 5,
        "time spent rising": 0.2,
        "share of time spent falling": 0.25,
        "mean amplitude while rising": 2.5,
        "total amplitude while falling": 2,
        "share of amplitude while rising": 4 / 6,
        "maximum speed while rising": 30,
        "mean speed while rising": 20,
        "maximum acceleration while falling": 500,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_features_are_named_for_what_they_hold():
    regions = np.ones((30, 4, 2))
    regions[:, 0, 0] += np.interp(range(30), [5, 10, 15, 25], [0, 1, 1, 0])
    found = describe(regions, rate=10)
    assert list(found) == feature_names()
    assert [found[f"duration of the {phase}"] for phase in ("onset", "apex", "offset")] == [0.5, 0.5, 1]
    assert found["left mouth corner, apex: mean amplitude"] == 1
    assert found["right mouth corner, apex: mean amplitude"] == 0
    assert found["mouth corners, apex: left-right difference"] == 1


def test_a_still_or_faceless_clip_has_no_dynamics(tracked):
    clip = tracked[0][1]
    still = dataclasses.replace(clip, landmarks=clip.landmarks[[0] * len(clip.found)])
    faceless = dataclasses.replace(clip, landmarks=0 * clip.landmarks, found=~clip.found)
    moving = [not name.startswith("duration of the apex") for name in feature_names()]
    np.testing.assert_allclose(dynamics([still, faceless])[:, moving], 0, atol=1e-6)
