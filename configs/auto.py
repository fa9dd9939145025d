"""Tries methods and backbones for as long as `minutes` allows, and keeps the best on validation people."""

from ml_collections import ConfigDict

from facejax.config import base_config, load_config


def _network(backbone: str, side: int, **changes: object) -> ConfigDict:
    sizes = {"input.height": side, "input.width": side}
    return load_config("rn_mt", {"network.backbone": backbone, **sizes, **changes})


def get_config() -> ConfigDict:
    # In order of promise, each with its time for a photo on a CPU as a multiple of the first one's.
    candidates = {
        "resnet50_clip": (load_config("rn_mt"), 1.0),
        "vit_b16_clip": (_network("vit_b16_clip", 224, **{"training.epochs": 0.0}), 10.0),
        "vit_b32_clip": (_network("vit_b32_clip", 224), 2.5),
        "resnet50_imagenet": (load_config("rn_mt", {"network.backbone": "resnet50_imagenet"}), 0.8),
        "vit_s14_dinov2": (_network("vit_s14_dinov2", 224, **{"training.epochs": 0.0}), 4.5),
        "hog": (load_config("features_classifier"), 0.2),
    }
    base = base_config()
    config = ConfigDict({name: base[name] for name in ("seed", "data", "protocol", "evaluation")})
    config.protocol.validation_share = 0.2
    config.minutes = 10.0
    config.candidates = {name: candidate for name, (candidate, _) in candidates.items()}
    config.order = tuple((name, cost) for name, (_, cost) in candidates.items())  # a section's keys sort
    return config
