"""The scatter plot of each number: what was predicted against what is true."""

import dataclasses

import numpy as np

from facejax.evaluation.errors import readings
from facejax.evaluation.predictions import Predictions
from facejax.report.curves import round_step

_MOST_POINTS = 600


@dataclasses.dataclass(frozen=True)
class Scatter:
    """Places are from 0 to 100 on both axes."""

    ticks: list[tuple[float, str]]
    points: list[tuple[float, float, bool]]  # true, predicted, and whether the interval held the truth


def scatters(predictions: Predictions) -> dict[str, Scatter]:
    return {
        attribute.name: _scatter(readings(predictions, index))
        for index, attribute in enumerate(predictions.schema)
        if np.isfinite(predictions.values[:, index]).any()
    }


def _scatter(read: np.ndarray) -> Scatter:
    known = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(read[0])))
    true, said, low, high = read[:, known[:_MOST_POINTS]]
    least, most = min(true.min(), said.min()), max(true.max(), said.max())
    step = round_step(most - least)
    ticks = step * np.arange(np.floor(least / step), np.floor(most / step) + 2)

    def place(values: np.ndarray) -> list[float]:
        return (100 * (values - ticks[0]) / np.ptp(ticks)).round(1).tolist()

    return Scatter(
        list(zip(place(ticks), (f"{tick:g}" for tick in ticks), strict=True)),
        list(zip(place(true), place(said), ((low <= true) & (true <= high)).tolist(), strict=True)),
    )
