"""Every metric for each group of test examples that a column which was not learnt picks out."""

import collections
from collections.abc import Mapping
from typing import Any

import numpy as np

from facejax.data.scales import quantity
from facejax.data.spelling import natural_order
from facejax.evaluation.errors import leading_number, merit
from facejax.evaluation.metrics import summarise
from facejax.evaluation.predictions import Predictions, get_label_mask, take

FEWEST_PEOPLE, FEWEST_EXAMPLES = 5, 20

_MOST_NUMBERS, _MOST_GROUPS = 12, 30
_BULKY = ("classes", "confusion", "reliability", "reliability_before")


def slice_figures(predictions: Predictions, columns: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """`slices` and `worst_group` of metrics.json. `columns` have a text for each prediction."""
    slices, labelled_indices = {}, np.flatnonzero(get_label_mask(predictions).any(axis=1))
    for column, cells in columns.items():
        groups = _groups(cells[labelled_indices].tolist())
        slices[column] = {
            name: _figures(take(predictions, labelled_indices[rows])) for name, rows in groups.items()
        }
    lead = (
        leading_number(summarise(predictions)) if any(item.is_number for item in predictions.schema) else None
    )
    judged = [
        (merit(figures), column, name)
        for column, groups in slices.items()
        for name, figures in groups.items()
        if len(groups) > 1 and not figures["too_small"] and leading_number(figures) == lead
    ]
    worst = dict(zip(("column", "group"), min(judged)[1:], strict=True)) if judged else None
    return {"slices": slices, "worst_group": worst}


def _figures(predictions: Predictions) -> dict[str, Any]:
    figures = summarise(predictions)
    for own in figures["attributes"].values():
        for key in _BULKY:
            del own[key]
    labelled = max(own["examples"] for own in (figures["attributes"] | figures["numbers"]).values())
    too_small = labelled < FEWEST_EXAMPLES or (figures["subjects"] or labelled) < FEWEST_PEOPLE
    return {"too_small": too_small, **figures}


def _groups(cells: list[str]) -> dict[str, list[int]]:
    """Many numbers are cut into quarters. Of many texts, the rare ones are pooled."""
    counts = collections.Counter(filter(None, cells))
    numbers = {cell: number for cell in counts if np.isfinite(number := quantity(cell)[0])}
    names = {
        cell: cell for cell in [*sorted(numbers, key=numbers.__getitem__), *sorted(counts, key=natural_order)]
    }
    if len(numbers) > _MOST_NUMBERS:
        edges = np.quantile([numbers[cell] for cell in cells if cell in numbers], [0.25, 0.5, 0.75])
        quarters = collections.defaultdict(list)
        for cell in filter(numbers.__contains__, names):
            quarters[np.searchsorted(edges, numbers[cell])].append(cell)
        for members in quarters.values():
            names |= dict.fromkeys(members, " to ".join(dict.fromkeys([members[0], members[-1]])))
    sizes = collections.Counter(names[cell] for cell in cells if cell)
    if len(sizes) > _MOST_GROUPS:
        kept = {name for name, size in sizes.most_common(_MOST_GROUPS) if size >= FEWEST_EXAMPLES}
        names = {cell: name if name in kept else "(rare values)" for cell, name in names.items()}
    names[""] = "(empty)"
    groups: dict[str, list[int]] = {name: [] for name in names.values()}
    for row, cell in enumerate(cells):
        groups[names[cell]].append(row)
    return {name: rows for name, rows in groups.items() if rows}
