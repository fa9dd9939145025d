"""Separate folds, and so separate models, for groups of examples such as the young and the old."""

import dataclasses

import numpy as np

from facejax.data.examples import Examples, Listed
from facejax.data.grouping import people_of
from facejax.data.protocols import Fold, Plan, Protocol, make_plan
from facejax.errors import FacejaxError, suggestion

USUAL = ("age_group", "smile")  # as Bilinski, Dantcheva and Bremond divide their clips


def plan_by_group(examples: Examples, protocol: Protocol, separately: str, seed: int) -> Plan:
    """`separately` names columns that are not learnt. "auto" is those of `USUAL` that a set of clips has."""
    if separately == "auto":
        columns = [name for name in USUAL if name in examples.slices and examples.preparation.rate]
    else:
        columns = [name.strip() for name in separately.split(",") if name.strip()]
    for name in columns:
        if name not in examples.slices:
            raise FacejaxError(
                f"protocol.separately takes columns that are not learnt, and {name!r} is not one. "
                f"{suggestion(name, examples.slices)}"
            )
    whole = make_plan(examples, protocol, seed)
    cells = zip(*(examples.slices[name].tolist() for name in columns), strict=True)
    groups = np.array([", ".join(cell or "unknown" for cell in own) for own in cells])
    if len(set(groups.tolist())) < 2:
        return whole
    folds, people = [], people_of(examples)
    for group in np.unique(groups).tolist():
        rows = np.flatnonzero(groups == group)
        arrays = (examples.subjects, examples.splits, examples.digests, examples.labels)
        part = Listed(
            f"the group {group!r}",
            examples.schema,
            *(array[rows] for array in arrays),
            values=None if examples.values is None else examples.values[rows],
            alike=people[rows],
        )
        try:
            own = make_plan(part, protocol, seed).folds
        except FacejaxError as error:
            raise FacejaxError(
                f"{error} For one model of all groups, pass --config.protocol.separately=."
            ) from error
        folds += [Fold(rows[fold.train], rows[fold.validation], rows[fold.test]) for fold in own]
    description = (
        f"{whole.description} Each {' and '.join(columns).replace('_', ' ')} has its own folds and models; "
        "the model that the run keeps is of all groups."
    )
    kept = Fold(np.union1d(whole.kept.train, whole.kept.test), whole.kept.validation, whole.kept.test[:0])
    return dataclasses.replace(whole, description=description, folds=folds, kept=kept, groups=groups)
