"""Where a network is cut into a frozen and a trained part, what its heads read, and in which precision."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from facejax.networks.backbones import Backbone, find_backbone

NORM_EPSILON = 1e-5
ROOT_EPSILON = 1e-4  # bounds the gradient of the square root at zero

Arrays = dict[str, np.ndarray]
Precision = Literal["float32", "bfloat16", "int8"]
Variables = dict[str, Any]  # Flax collections: "params", and "batch_stats" unless folded


@dataclasses.dataclass(frozen=True)
class Form:
    precision: Precision = "float32"  # of the products, and of an unfolded ResNet's activations
    folded: bool = True  # batch norm is folded into the kernel and a bias


@dataclasses.dataclass(frozen=True)
class Tap:
    """What a head reads: the output of a stage, from 1 to 4, averaged over a grid of cells.

    Of a transformer, a grid of 1 is the class token. The tap reads the central `crop` fraction of the input's
    side, resized to `scale` times that side.
    """

    stage: int
    grid: int
    scale: float = 1
    crop: float = 1

    @property
    def name(self) -> str:
        return f"stage{self.stage}_grid{self.grid}{self._suffix}"

    @property
    def view(self) -> str:
        """The name of the maps that the frozen part makes at this scale and crop."""
        return f"maps{self._suffix}"

    @property
    def _suffix(self) -> str:
        parts = (("_at", self.scale), ("_crop", self.crop))
        return "".join(f"{prefix}{round(100 * value)}" for prefix, value in parts if value != 1)


def frozen_precision(backbone: Backbone, precisions: Sequence[Precision], platform: str) -> Precision:
    """A transformer's activations are too large for int8. Only it infers in bfloat16, and only on a CPU."""
    unusable = {"int8" if backbone.transformer else "bfloat16", "bfloat16" if platform != "cpu" else ""}
    return next(precision for precision in precisions if precision not in unusable)


@dataclasses.dataclass(frozen=True)
class Layout:
    backbone_name: str
    frozen_layers: int
    taps: tuple[Tap, ...]
    frozen_precision: Precision
    trained_precision: Precision
    label_count: int
    square_root: bool = False  # heads read the square root of the pooled features

    @property
    def backbone(self) -> Backbone:
        return find_backbone(self.backbone_name)

    @property
    def frozen_taps(self) -> tuple[Tap, ...]:
        return tuple(tap for tap in self.taps if self.backbone.stage_end(tap.stage) < self.frozen_layers)

    @property
    def trained_taps(self) -> tuple[Tap, ...]:
        return tuple(tap for tap in self.taps if tap not in self.frozen_taps)

    @property
    def face_crop(self) -> float:
        """The widest crop that is not the whole input, or 1 if no tap is cropped."""
        return max((tap.crop for tap in self.taps if tap.crop < 1), default=1)

    @property
    def views(self) -> dict[str, Layout]:
        """For each scale and crop, with its taps alone. The first gives the summary of an input."""
        names = dict.fromkeys([*["maps"] * (self.face_crop == 1), *(tap.view for tap in self.taps)])
        return {
            name: dataclasses.replace(self, taps=tuple(tap for tap in self.taps if tap.view == name))
            for name in names
        }

    def get_crop(self, height: int, width: int) -> tuple[slice, slice]:
        """Returns the rows and columns of an input that one of `views` reads."""
        crop = self.taps[0].crop if self.taps else 1
        top, left = (round(side * (1 - crop) / 2) for side in (height, width))
        return slice(top, height - top), slice(left, width - left)

    def transform_features(self, pooled: Any) -> Any:
        """Returns what the heads read of pooled maps, in NumPy or JAX."""
        return pooled.__array_namespace__().sqrt(pooled + ROOT_EPSILON) if self.square_root else pooled

    def shape_for(self, height: int, width: int) -> tuple[int, int]:
        """What one of `views` shrinks an input to: whole cells of the last stage, so that no edge is lost."""
        scale = self.taps[0].scale if self.taps else 1
        rows, columns = (
            side if scale == 1 else 32 * max(1, round(side * scale / 32)) for side in (height, width)
        )
        return rows, columns

    def width(self, tap: Tap) -> int:
        return tap.grid**2 * self.backbone.channels(tap.stage)


def layer_name(layer: int) -> str:
    return f"layer{layer}"


def top_variables(body: Variables, kernels: dict[str, np.ndarray], bias: np.ndarray) -> Variables:
    variables = {collection: {"body": tree} for collection, tree in body.items()}
    return variables | {"params": {**variables["params"], "bias": bias, **kernels}}
