"""The pretrained networks that `network.backbone` can name."""

import dataclasses
from typing import Any, Literal

import numpy as np

from facejax.errors import FacejaxError, suggestion


@dataclasses.dataclass(frozen=True)
class Backbone:
    name: str
    repository: str  # on the Hugging Face hub; "" for seeded random weights
    revision: str
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    deviation: tuple[float, float, float] = (0.229, 0.224, 0.225)
    smooth: bool = False  # CLIP's changes: a stem of three convolutions, and average pooling for strides
    depths: tuple[int, ...] = (3, 4, 6, 3)
    width: int = 64
    basic: bool = False  # blocks of two 3x3 convolutions, in place of bottlenecks
    transformer: Literal["", "clip", "dinov2"] = ""
    patch: int = 0  # a transformer's, in pixels
    places: int = 0  # the side of the grid of a transformer's position embeddings
    taps: tuple[tuple[float, ...], ...] = ((2, 5), (3, 5), (4, 1))  # unless the config has its own
    file: str = "model.safetensors"

    @property
    def blocks(self) -> list[tuple[int, int]]:
        """Each block's stage, and its position there."""
        return [(stage, position) for stage, depth in enumerate(self.depths) for position in range(depth)]

    @property
    def layer_count(self) -> int:
        return 1 + sum(self.depths)

    def stage_end(self, stage: int) -> int:
        """The last layer of a stage, counting stages from 1."""
        return sum(self.depths[:stage])

    def has_shortcut(self, stage: int, position: int) -> bool:
        """Whether one of `blocks` changes the shape of its maps, and so has a convolution beside it."""
        return position == 0 and (stage > 0 or not self.basic)

    def channels(self, stage: int) -> int:
        return self.width if self.transformer else self.width * 2 ** (stage - 1) * (1 if self.basic else 4)

    def standardise(self, images: Any) -> Any:
        """From RGB between 0 and 255."""
        # Whole rows, as NumPy is slow along an axis of three.
        mean, deviation = (
            np.tile(np.array(own, np.float32), (images.shape[-2], 1)) for own in (self.mean, self.deviation)
        )
        return (images / 255 - mean) / deviation


_CLIP: dict[str, Any] = {
    "mean": (0.48145466, 0.4578275, 0.40821073),
    "deviation": (0.26862954, 0.26130258, 0.27577711),
}
_TRANSFORMER: dict[str, Any] = {"depths": (4, 4, 2, 2), "taps": ((1, 5), (2, 3), (3, 1), (4, 1))}
_CLIP_TRANSFORMER: dict[str, Any] = (
    _CLIP | _TRANSFORMER | {"transformer": "clip", "width": 768, "file": "open_clip_model.safetensors"}
)


BACKBONES = {
    backbone.name: backbone
    for backbone in (
        Backbone("resnet50_imagenet", "timm/resnet50.tv_in1k", "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa"),
        Backbone(
            "resnet50_clip",
            "timm/resnet50_clip.openai",
            "ec3d92cf63a5f9d591f0d611b736895966c73076",
            smooth=True,
            taps=((2, 5), (3, 5), (4, 1), (4, 1, 0.6)),
            **_CLIP,
        ),
        Backbone(
            "resnet18_imagenet",
            "timm/resnet18.a1_in1k",
            "491b427b45c94c7fb0e78b5474cc919aff584bbf",
            depths=(2, 2, 2, 2),
            basic=True,
        ),
        Backbone(
            "vit_b16_clip",
            "timm/vit_base_patch16_clip_224.openai",
            "977e3dd0ec55ab8da155f2fbeb6b5f54948b6e3d",
            patch=16,
            places=14,
            **_CLIP_TRANSFORMER,
        ),
        Backbone(
            "vit_b32_clip",
            "timm/vit_base_patch32_clip_224.openai",
            "a6f597a30f7b82c51704746581f9a4e41421e878",
            patch=32,
            places=7,
            **_CLIP_TRANSFORMER,
        ),
        Backbone(
            "vit_s14_dinov2",
            "facebook/dinov2-small",
            "ed25f3a31f01632728cabb09d1542f84ab7b0056",
            transformer="dinov2",
            width=384,
            patch=14,
            places=37,
            **_TRANSFORMER,
        ),
        # For trying out a set-up in seconds, with no download.
        Backbone("tiny_random", "", "", depths=(1, 1, 1, 2), width=8),
    )
}


def find_backbone(name: str) -> Backbone:
    if name not in BACKBONES:
        raise FacejaxError(f"There is no backbone {name!r}. {suggestion(name, BACKBONES)}")
    return BACKBONES[name]
