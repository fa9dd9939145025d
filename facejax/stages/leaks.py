"""What the results say about copied photos."""

import numpy as np

from facejax.data.examples import Examples, Rows
from facejax.exhibits import Exhibit, Pictures, Table

_PICTURED, _LISTED = 6, 200  # groups
_NAMED = 8  # photos of a group


def crossing_copies(examples: Examples) -> list[Rows]:
    """Each group of copies that the data puts under more than one subject, or in more than one split."""
    if examples.alike is None:
        return []
    order = np.argsort(examples.alike, kind="stable")
    shared = order[np.bincount(examples.alike)[examples.alike[order]] > 1]
    groups = np.split(shared, np.flatnonzero(np.diff(examples.alike[shared])) + 1)
    return [
        rows
        for rows in groups
        if len(set(zip(examples.subjects[rows], examples.splits[rows], strict=True))) > 1
    ]


def copied_photos(examples: Examples, groups: list[Rows]) -> tuple[list[str], list[Exhibit]]:
    """A caution that counts those groups, and exhibits that show them; nothing if there are none."""
    noun = examples.preparation.noun
    if not groups:
        return [], []
    where = "subjects" if examples.has_subjects else "splits"
    sentence = (
        f"The same {noun}, or nearly, is under different {where}: "
        f"{sum(map(len, groups)):,} files show only {len(groups):,}. metrics.json lists them."
    )
    shown = np.concatenate([rows[:2] for rows in groups[:_PICTURED]])
    pictures = list(zip(examples.paths[shown].tolist(), examples.images(shown), strict=True))
    cells = [
        [str(number), *(str(column[row]) for column in (examples.paths, examples.subjects, examples.splits))]
        for number, rows in enumerate(groups[:_LISTED], start=1)
        for row in rows[:_NAMED]
    ]
    remedy = f"Remove the copies, or correct their {where}. metrics.json lists all of them."
    return [sentence], [
        Pictures(f"Copied {noun}s", "Each is beside its copy.", pictures),
        Table("Where the copies are", remedy, ("Group", "Path", "Subject", "Split"), cells, personal=True),
    ]
