"""Which columns are learnt, and their cells as class indices."""

from collections.abc import Sequence

import numpy as np

from facejax.data import scales
from facejax.data.listing import Listing
from facejax.data.roles import may_name_people, reason_not_to_learn
from facejax.data.schema import MISSING, Attribute, Schema
from facejax.data.spelling import bare, folded, natural_order
from facejax.errors import suggestion

MAX_CLASSES = 1000
FOLDER_COLUMN = "class"  # the one column of a tree of folders, which has no name of its own
_RESULT_COLUMNS = ("fold", "status", "x1", "y1", "x2", "y2")
_KINDS = ("number", "ordered", "classes")  # as in data.attributes=age:number
_FORMULA_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!"}

Chosen = list[tuple[Attribute, str | None]]  # each attribute, with its column if the data has one


def choose_attributes(listing: Listing, names: Sequence[str]) -> tuple[Chosen, dict[str, str]]:
    """The named columns, or by default all that hold labels; and why each other column is left."""
    subjects = [photo.subject for photo in listing.photos]
    reasons = {
        name: listing.unlearnt.get(name)
        or reason_not_to_learn(name, listing.column(name), subjects, listing.columns)
        for name in listing.columns
    }
    learnt = _named(listing, names) if names else {name: "" for name in listing.columns if not reasons[name]}
    if listing.photos and not names and not learnt:
        listing.problems.add(
            "No column has classes to learn. Add one with two or more, or name one in data.attributes.",
            *(f"{name}: {reason}" for name, reason in reasons.items()),
        )
    chosen: Chosen = []
    for name, kind in learnt.items():
        is_number = kind == "number" or (
            not kind and scales.holds_numbers(name, listing.column(name), subjects)
        )
        chosen.append(((_number if is_number else _classes)(listing, name, kind), name))
    taken = {
        *_RESULT_COLUMNS,
        *(name for item, _ in chosen for name in (*item.headings[1:], f"{item.name}_true")),
    }
    if clashes := [name for name in learnt if name in taken]:
        listing.problems.add("The results have their own columns with these names. Rename each:", *clashes)
    _check_for_unnamed_subjects(listing, list(learnt) if names else ())
    return chosen, {
        name: why or "not in data.attributes" for name, why in reasons.items() if name not in learnt
    }


def _shaping(listing: Listing, name: str) -> np.ndarray:
    """The labelled rows that give the data's scale. Each fit takes its own, in `binning`."""
    cells = zip(listing.photos, listing.column(name), strict=True)
    return np.flatnonzero([bool(cell) and photo.split not in ("validation", "test") for photo, cell in cells])


def _classes(listing: Listing, name: str, kind: str) -> Attribute:
    cells = listing.column(name)
    classes = tuple(sorted(set(cells) - {""}, key=natural_order))
    if len(classes) < 2:
        found = f"only one class, {classes[0]!r}" if classes else "no labels"
        listing.problems.add(
            f"{name!r} has {found}. Label a second class, or leave it out of data.attributes."
        )
    elif len(classes) > MAX_CLASSES:
        listing.problems.add(
            f"{name!r} has {len(classes):,} classes. Group them into {MAX_CLASSES:,} or fewer."
        )
    elif kind != "classes" and (ordered := scales.in_order(name, classes, asked=kind == "ordered")):
        steps = np.array([ordered.index(cells[row]) for row in _shaping(listing, name)])
        return Attribute(name, ordered, scales.middle_step(steps))
    return Attribute(name, classes)


def _number(listing: Listing, name: str, kind: str) -> Attribute:
    values, rows = scales.numbers_of(listing.column(name)), _shaping(listing, name)
    rows = rows[np.isfinite(values[rows])]
    faults = scales.faults(listing.column(name), far_too=True)
    if (strays := faults.pop(scales.STRAY)) and not kind:
        faults[f"{scales.STRAY}, or if they are true put {name}:number in data.attributes"] = strays
    _add_faults(listing, name, faults)
    if len(np.unique(values[rows])) < 2:
        listing.problems.add(
            f"{name!r} has fewer than two different numbers to train on. "
            "Label more training photos, or leave it out of data.attributes."
        )
    return scales.binned(name, values[rows], len({listing.photos[row].subject or row for row in rows}))


def _add_faults(listing: Listing, column: str, faults: dict[str, set[str]]) -> None:
    for fault, cells in faults.items():
        for photo, cell in zip(listing.photos, listing.column(column), strict=True):
            if cell in cells:
                listing.problems.add(f"Cells of {column!r} that are {fault}:", f"{photo.place}: {cell!r}")


def number_values(listing: Listing, chosen: Chosen) -> np.ndarray:
    """[photos, attributes] numbers; NaN for a class or a missing label."""
    values = np.full((len(listing.photos), len(chosen)), np.nan)
    for position, (attribute, column) in enumerate(chosen):
        if column and attribute.is_number:
            values[:, position] = scales.numbers_of(listing.column(column))
    return values


def match_schema(listing: Listing, schema: Schema) -> tuple[Chosen, dict[str, str]]:
    """The column of each of a model's attributes; and why each other column is left."""
    chosen: Chosen = [(attribute, _column(listing, attribute.name)) for attribute in schema]
    if listing.columns == (FOLDER_COLUMN,) and not any(column for _, column in chosen):
        values = set(map(folded, listing.column(FOLDER_COLUMN)))
        fitting = [item for item in schema if values & set(map(folded, item.classes))]
        if len(fitting) == 1:
            chosen = [(item, FOLDER_COLUMN if item in fitting else None) for item in schema]
    used = [column for _, column in chosen if column]
    if not any(any(listing.column(column)) for column in used):
        listing.problems.add(
            f"It has no labels for any of the model's attributes: {', '.join(item.name for item in schema)}.",
            f"Its columns are: {', '.join(listing.columns) or 'none'}. Name them as the model does.",
        )
    for attribute, column in chosen:
        if column and attribute.is_number:
            _add_faults(listing, column, scales.faults(listing.column(column), far_too=False))
    _check_for_unnamed_subjects(listing, used)
    return chosen, {name: "not an attribute of the model" for name in listing.columns if name not in used}


def class_indices(listing: Listing, chosen: Chosen) -> np.ndarray:
    """[photos, attributes] labels. Cells that cannot be one are added to the listing's problems."""
    labels = np.full((len(listing.photos), len(chosen)), MISSING, np.int32)
    for position, (attribute, column) in enumerate(chosen):
        if column is None:
            continue
        values = listing.column(column)
        if attribute.is_number:
            labels[:, position] = scales.bin_indices(attribute, scales.numbers_of(values))
            continue
        known = {folded(name): index for index, name in enumerate(attribute.classes)}
        indices = {value: known.get(folded(value), MISSING) for value in set(values)}
        labels[:, position] = [indices[value] for value in values]
        if not any(
            value and (index == MISSING or value in _FORMULA_ERRORS) for value, index in indices.items()
        ):
            continue
        unknown = (
            f"Classes of {attribute.name!r} that the model does not have. "
            f"Empty each cell, or choose from: {', '.join(attribute.classes)}."
        )
        for photo, value in zip(listing.photos, values, strict=True):
            if value in _FORMULA_ERRORS:
                listing.problems.add(
                    "Formulas that failed. Correct or empty each:", f"{photo.place}: {value}"
                )
            elif value and indices[value] == MISSING:
                listing.problems.add(unknown, f"{photo.place}: {value!r}")
    for column in ("subject", "split", *(column for _, column in chosen)):
        if column in listing.conflicts:
            listing.problems.add(
                "Photos listed twice with different labels. Keep one row of each:", *listing.conflicts[column]
            )
    return labels


def _column(listing: Listing, name: str) -> str | None:
    matches = (column for same in (folded, bare) for column in listing.columns if same(column) == same(name))
    return next(matches, None)


def _named(listing: Listing, names: Sequence[str]) -> dict[str, str]:
    """Each column, with the kind that was asked for it, or ""."""
    kinds = {}
    for text in names:
        name, _, kind = text.rpartition(":")
        if kind not in _KINDS or not name:
            name, kind = text, ""
        if column := _column(listing, name):
            kinds[column] = kind
        else:
            listing.problems.add(f"There is no label column {name!r}. {suggestion(name, listing.columns)}")
    return kinds


def _check_for_unnamed_subjects(listing: Listing, labels: Sequence[str]) -> None:
    """A subject column that is passed over would put people on both sides of the split."""
    if any(photo.subject for photo in listing.photos):
        return
    for name in listing.columns:
        if name not in labels and may_name_people(name, listing.column(name)):
            listing.problems.add(
                f"Column {name!r} may say who is in each photo. If so, rename it 'subject'. "
                "If not, name it in data.attributes or remove it."
            )
