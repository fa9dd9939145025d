"""A temporal convolution over frame embeddings and landmarks. The variant `attention` is a transformer."""

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from facejax.config import check_variant, clip_config


def get_config(variant: str = "") -> ConfigDict:
    check_variant(variant, "attention")
    config = clip_config(f"Temporal {variant or 'convolution'}")
    config.method.name = "temporal"
    config.network = {
        "kind": variant or "convolution",
        "width": 64,
        "steps": 64,  # a clip with more frames is thinned to this many
        "embedding": "vit_b16_clip",  # a pretrained network, or the folder of an earlier run
        "embedded_frames": 8,
        "trajectories": 4_000,  # kept of each clip, for the solved head; 0 for none
    }
    config.training = {
        "solve_heads": True,
        "epochs": placeholder(float),  # 30, or as many more as a small set needs for 300 steps
        "batch_size": 16,
        "loss": "cross_entropy",
        "margin": 1.0,
        "schedule": "one_cycle",
        "cycles": 1,
        "peak_rate": 0.003,
        "range_test_steps": 12,
    }
    return config
