"""Class activation maps. Heads are linear in averages of maps, so a logit splits exactly over places."""

from collections.abc import Mapping, Sequence

import numpy as np

from facejax.kernels.cells import cell_weights
from facejax.networks.layout import Layout, Tap

_MIN_CROPPED_SIDE = 16  # cells of a map that combines several crops


def linearize_maps(layout: Layout, tap: Tap, maps: np.ndarray) -> np.ndarray:
    """Rescales [images, rows, columns, channels] maps, so that their cell means are what the head reads."""
    if not layout.square_root:
        return maps
    cells = [cell_weights(side, tap.grid) for side in maps.shape[1:3]]
    means = np.einsum("ih,jw,nhwc->nijc", *cells, maps, optimize=True)
    gains = layout.transform_features(means) / (means + 1e-9)
    overlaps = [weights / weights.sum(axis=0) for weights in cells]
    return (maps + 1e-9) * np.einsum("ih,jw,nijc->nhwc", *overlaps, gains, optimize=True)


def _compute_overlaps(source_count: int, target_count: int, crop: float) -> np.ndarray:
    """[source, target]: the fraction of each cell of a central `crop` that lies in each cell of the input."""
    source = (1 - crop) / 2 + crop * np.linspace(0, 1, source_count + 1)[:, None]
    target = np.linspace(0, 1, target_count + 1)
    lengths = np.minimum(source[1:], target[1:]) - np.maximum(source[:-1], target[:-1])
    return lengths.clip(0) * source_count / crop


def evidence(
    taps: Sequence[Tap],
    maps: Mapping[str, np.ndarray],
    kernels: Mapping[str, np.ndarray],
    centres: Mapping[str, np.ndarray],
    parts: Sequence[slice],
    winners: np.ndarray,
) -> np.ndarray:
    """[images, attributes, rows, columns]: each winner's lead over the mean class, beyond a mean photo's."""
    rows, columns = np.max([maps[tap.name].shape[1:3] for tap in taps], axis=0)
    if any(tap.crop != 1 for tap in taps):
        rows, columns = max(rows, _MIN_CROPPED_SIDE), max(columns, _MIN_CROPPED_SIDE)
    total = np.zeros((len(winners), rows, columns, parts[-1].stop))
    for tap in taps:
        values = maps[tap.name].astype(np.float32)
        _, height, width, channels = values.shape
        kernel = np.asarray(kernels[tap.name]).reshape(tap.grid, tap.grid, channels, -1)
        centre = centres.get(tap.name, np.zeros(kernel.shape[:3])).reshape(kernel.shape[:3])
        cells = cell_weights(height, tap.grid), cell_weights(width, tap.grid)
        by_place = np.einsum("ih,jw,ijcl->hwcl", *cells, kernel, optimize=True)
        usual = np.einsum("ih,jw,ijl->hwl", *cells, np.einsum("ijc,ijcl->ijl", centre, kernel))
        logits = np.einsum("nhwc,hwcl->nhwl", values, by_place, optimize=True) - usual
        total += np.einsum(
            "hr,wc,nhwl->nrcl",
            _compute_overlaps(height, rows, tap.crop),
            _compute_overlaps(width, columns, tap.crop),
            logits,
            optimize=True,
        )
    leads = [total[..., part] - total[..., part].mean(axis=-1, keepdims=True) for part in parts]
    return np.stack(
        [lead[np.arange(len(winners)), :, :, own] for lead, own in zip(leads, winners.T, strict=True)], axis=1
    )
