"""A closer look at the windows that the scan proposes: finer HOG cells, read by a small network."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from facejax.faces.boxes import overlaps, suppress
from facejax.hog_detector import windows
from facejax.kernels.layers import Convolution, max_pool, widened
from facejax.kernels.program import Maps, Program

CELL_SIZE = 3
PROPOSAL_SCORE = -1.3  # the least that the scan must give

# In the network's log-odds:
_PROMISING = -6  # a window with more is also seen in a mirror
_FAINTEST = -9
_SOFTNESS = 2  # windows within about so much of a face's best one add to its score
_MARGIN = 8  # a score of 1, so that thresholds mean about the same with no second look

_SAME_FACE = 0.4  # as an overlap
_AT_ONCE = 64  # faces whose votes are counted in one table
_BATCH = (32, 10, 10, 32)  # windows, their inner cells, and HOG's values with one to spare


def kernel_shapes(templates: int) -> list[tuple[int, int, int, int]]:
    """From 10x10 cells to one number. The maps are halved after the first layer."""
    return [(3, 3, 31, 32), (2, 2, 32, 64), (3, 3, 64, templates), (1, 1, templates, 1)]


def wired(convolve: Callable[[int, Any, bool], Any], halve: Callable[[Any], Any], maps: Any) -> Any:
    """For training and the kernels alike. `convolve` takes a layer, maps, and whether to rectify."""
    maps = halve(convolve(0, maps, True))
    for layer in (1, 2):
        maps = convolve(layer, maps, True)
    return convolve(3, maps, False)


@dataclasses.dataclass(frozen=True, eq=False)
class SecondLook:
    kernels: list[np.ndarray]
    biases: list[np.ndarray]

    def __post_init__(self) -> None:
        shapes = [
            (*kernel.shape, *bias.shape) for kernel, bias in zip(self.kernels, self.biases, strict=True)
        ]
        if shapes != [(*shape, shape[3]) for shape in kernel_shapes(len(self.biases[2]))]:
            raise ValueError("a second look of another shape")

    @functools.cached_property
    def _program(self) -> Program:
        # Widened, or a layer with up to three inputs would take them for an image's.
        layers = list(
            map(
                Convolution,
                (widened(kernel, 2) for kernel in self.kernels),
                map(widened, self.biases),
                strict=True,
            )
        )

        def convolve(layer: int, maps: Maps, relu: bool) -> Maps:
            return layers[layer](maps, relu=relu, margins=(0, 0))

        return Program(lambda maps: {"odds": wired(convolve, lambda own: max_pool(own, 2), maps)}, _BATCH)

    def log_odds(self, patches: np.ndarray) -> np.ndarray:
        found, batch = np.empty(len(patches)), np.zeros(_BATCH, np.float32)
        for start in range(0, len(patches), len(batch)):
            features = windows.features(patches[start : start + len(batch)], CELL_SIZE)
            batch[: len(features), ..., :31] = features
            found[start : start + len(batch)] = self._program(batch)["odds"][: len(features), 0, 0, 0]
        return found

    def evidence(self, patches: np.ndarray, scan_scores: np.ndarray) -> np.ndarray:
        odds = self.log_odds(patches)
        promising = odds > _PROMISING
        odds[promising] = (odds[promising] + self.log_odds(patches[promising, :, ::-1])) / 2
        return odds + scan_scores


def pooled(boxes: np.ndarray, evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A box and a score for each face, best first.

    The windows on it vote, since a true face shows at several scales, and a chance likeness at one.
    """
    order = np.argsort(-evidence, kind="stable")[: np.count_nonzero(evidence > _FAINTEST)]
    boxes, votes = boxes[order], np.exp(evidence[order] / _SOFTNESS)
    kept, ballots = suppress(boxes, votes), np.column_stack([boxes * votes[:, None], votes])
    sums = np.concatenate(
        [
            ((overlaps(boxes[rows], boxes) > _SAME_FACE) & (rows[:, None] <= np.arange(len(boxes)))) @ ballots
            for rows in np.split(kept, range(_AT_ONCE, len(kept), _AT_ONCE))
        ]
    )
    sums = sums[np.argsort(-sums[:, 4], kind="stable")]
    return sums[:, :4] / sums[:, 4:], _SOFTNESS * np.log(sums[:, 4]) / _MARGIN
