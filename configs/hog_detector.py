"""A face detector: HOG, a linear SVM and mining. `:paper` is the COMP5421 project's best recipe."""

from ml_collections import ConfigDict

from facejax.config import check_variant


def get_config(variant: str = "") -> ConfigDict:
    check_variant(variant, "paper")
    paper = variant == "paper"
    return ConfigDict(
        {
            "title": "HOG detector, as published" if paper else "HOG detector",
            "seed": 0,
            "data": {"path": "", "extra_faces": "", "rendered_people": 30},
            "protocol": {"validation_share": 0.2},
            "evaluation": {"show_faces": True},
            "method": {
                "cell_size": 3 if paper else 4,
                "whole_window": paper,
                "stretch_contrast": False,
                "flip": not paper,
                "jittered_copies": 0 if paper else 2,
                "negatives": 50_000 if paper else 30_000,
                "negatives_at_all_scales": not paper,
                "mining_rounds": 1,
                "hard_negatives": 25_000,
                "closer_templates": 0 if paper else 64,
                "regularisation": 1e-4 if paper else 3e-3,
                "threshold": -1.1,  # where the precision curve ends
            },
            "pyramid": {
                "smallest_face": 24,
                "scales_per_octave": 3,
                "scales": tuple(step / 20 for step in range(1, 25)) if paper else (),
            },
        }
    )
