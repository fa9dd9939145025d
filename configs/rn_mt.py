"""RN-MT: one ResNet-50 for all attributes. `rn_mt.py:paper` is the recipe as published."""

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from facejax.config import base_config, check_variant


def get_config(variant: str = "") -> ConfigDict:
    check_variant(variant, "paper")
    config = base_config("RN-MT")
    # These are chosen with the margin, from the training photos.
    chosen = {"height": int, "width": int, "eye_height": float, "border": str}
    config.input.update({name: placeholder(kind) for name, kind in chosen.items()})
    config.input.update(align="auto", scene_copies=True)
    config.method.name = "resnet"
    config.network = {
        "backbone": "resnet50_clip",
        "start_from": "",  # a finished run, whose fine-tuned layers replace the pretrained ones
        "trained_layers": placeholder(int),  # chosen for the hardware
        "taps": (),  # the backbone's own
        "face_crops": True,  # the backbone's own taps read crops of an input with a wide margin
        "square_root_below": 500,  # labelled photos, under which heads read the roots of a ResNet's features
        "precision": "auto",
        "one_per_attribute": False,
    }
    config.training = {
        "solve_heads": True,
        "epochs": placeholder(float),  # chosen for the hardware
        "min_validation_count": 50,  # with fewer labelled validation photos, the chosen epochs are 0
        "batch_size": 64,
        "loss": "cross_entropy",
        "margin": 1.0,
        "jitter": 0.1,
        "update_batch_norm": False,
        "schedule": "one_cycle",
        "cycles": 1,
        "peak_rate": 0.0,
        "range_test_steps": 12,
    }
    if variant == "paper":
        config.input.update(height=224, width=224, eye_height=0.45, align="never")
        config.input.update(border="white", scene_copies=False)
        config.network.update(backbone="resnet50_imagenet", trained_layers=17, taps=((4, 1),))
        config.network.update(face_crops=False, square_root_below=0)
        config.training.update(solve_heads=False, epochs=5.0, loss="hinge", update_batch_norm=True)
        config.training.update(schedule="triangular", range_test_steps=16, jitter=0.0)
    return config
