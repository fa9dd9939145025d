import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from facejax.detector.landmarks import POINTS
from facejax.faces.tracking import Clip
from facejax.features import motion, sequences
from facejax.features.smile_signals import head_path
from facejax.networks.backbones import BACKBONES


def sliding(count=30):
    """A texture and its landmarks that go right by a pixel a frame."""
    generator = np.random.default_rng(0)
    texture = gaussian_filter(generator.normal(size=(64, 64)), 1.5)
    grey = (128 + 40 * texture / texture.std()).clip(0, 255).astype(np.uint8)
    frames = np.stack([np.roll(grey, shift, axis=1) for shift in range(count)])[..., None].repeat(3, axis=3)
    landmarks = generator.uniform(10, 50, (POINTS, 2)) + np.arange(count)[:, None, None] * [1, 0]
    return Clip(frames, landmarks.astype(np.float32), np.ones(count, bool), 25.0)


def test_a_black_lead_in_changes_nothing():
    clip = sliding()
    parts = (
        np.concatenate([np.zeros_like(part[:9]), part]) for part in (clip.frames, clip.landmarks, clip.found)
    )
    plain, late = sequences.encode(
        [clip, Clip(*parts, clip.rate)], lambda images: images[:, 0, :4, 0] / 255, np.eye(4)[:, :2], 16, 3
    )
    assert plain.tobytes() == late.tobytes()
    np.testing.assert_allclose(sequences.summaries(plain)["expression"], plain["looks"].mean(axis=0)[:2])


def test_the_heads_path_is_in_distances_between_the_eyes():
    clip = sliding(3)
    clip.landmarks[:, [33, 133]] = clip.landmarks[:, [0]]
    clip.landmarks[:, [263, 362]] = clip.landmarks[:, [0]] + [20, 0]
    np.testing.assert_allclose(head_path(clip), np.outer([-0.05, 0, 0.05], [1, 0, 0, 0]), atol=1e-5)


def test_half_of_the_trajectories_are_mirrored_and_none_turns_round():
    rightwards = motion.describe(sliding(), 2000)["shape"][:, ::2] > 0
    assert (rightwards.all(axis=1) | ~rightwards.any(axis=1)).mean() > 0.95
    assert 0.4 < rightwards.mean() < 0.6


@pytest.mark.parametrize("name", BACKBONES)
def test_each_clip_transformer_has_a_vocabulary(name):
    expected = (768, 66) if name in ("vit_b16_clip", "vit_b32_clip") else (0, 0)
    assert sequences.load_vocabulary(name).shape == expected
