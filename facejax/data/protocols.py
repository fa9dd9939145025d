"""Cuts examples into folds, keeping each person on one side unless the config asks otherwise."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from facejax.data.examples import Listed, Rows
from facejax.data.grouping import deal, people_of, strata
from facejax.errors import FacejaxError, suggestion

NAMES = ("auto", "table", "holdout", "kfold", "leave_one_subject_out", "leave_one_out")
_FEWEST_TO_SPARE = 5  # with fewer training people than this, none is spared for validation


@dataclasses.dataclass(frozen=True, eq=False)
class Fold:
    train: Rows
    validation: Rows
    test: Rows

    @property
    def fitted(self) -> Rows:
        return np.union1d(self.train, self.validation)


@dataclasses.dataclass(frozen=True)
class Protocol:
    name: str = "auto"
    folds: int = 5
    test_share: float = 0.2
    validation_share: float = 0.15
    by_subject: bool = True
    min_holdout_count: int = 0  # with fewer labelled examples, "auto" cross-validates


@dataclasses.dataclass(frozen=True, eq=False)
class Plan:
    name: str
    description: str
    separates_subjects: bool
    folds: Sequence[Fold]
    kept: Fold  # what the run's model is fitted on: the only fold, or else all the data
    groups: np.ndarray | None = None  # each example's, where groups have folds of their own


def make_plan(examples: Listed, protocol: Protocol, seed: int) -> Plan:
    _check(protocol)
    name = protocol.name
    by_subject = protocol.by_subject and name != "leave_one_out"
    everyone = np.arange(len(examples))
    groups = people_of(examples) if by_subject else everyone
    if name == "auto":
        name = _choose_protocol(examples, protocol, groups)
    unit = "subject" if by_subject and examples.has_subjects else "photo"

    def parts(rows: Rows, shares: Sequence[float]) -> np.ndarray:
        if (count := len(np.unique(groups[rows]))) < len(shares):
            joined = count < (len(set(examples.subjects[rows].tolist())) if unit == "subject" else len(rows))
            raise FacejaxError(
                f"The protocol {name} needs at least {len(shares)} {unit}s, and {examples.title} "
                f"has {count}{' once copies are joined' * joined}. Add people, or lower protocol.folds."
            )
        return deal(groups[rows], strata(examples, rows), shares, np.random.default_rng(seed))

    def around(test: Rows, rest: Rows) -> Fold:
        share = protocol.validation_share
        if share == 0 or len(np.unique(groups[rest])) < _FEWEST_TO_SPARE:
            return Fold(rest, rest[:0], test)
        spared = parts(rest, (1 - share, share)) == 1
        return Fold(rest[~spared], rest[spared], test)

    if name == "table":
        own, description = _own_split(examples, groups, by_subject)
        folds = [own if len(own.validation) else around(own.test, own.train)]
    elif name == "holdout":
        held = parts(everyone, (1 - protocol.test_share, protocol.test_share)) == 1
        folds = [around(everyone[held], everyone[~held])]
        description = f"{protocol.test_share:.0%} of the {unit}s were held out for the test."
    else:
        if name == "leave_one_subject_out" and not examples.has_subjects:
            raise FacejaxError(
                f"{examples.title} has no subjects to leave out. Add them, or use protocol.name=kfold."
            )
        count = protocol.folds if name == "kfold" else max(2, int(groups.max()) + 1)
        _check_fold_count(count)
        numbers = parts(everyone, [1 / count] * count) if name == "kfold" or count == 2 else groups
        folds = [around(everyone[numbers == fold], everyone[numbers != fold]) for fold in range(count)]
        description = f"{count} folds by {unit}." if name == "kfold" else f"Each {unit} was left out in turn."
    if by_subject:
        description += _what_stays_together(examples, groups)
    kept = folds[0] if len(folds) == 1 else around(everyone[:0], everyone)
    separates = examples.has_subjects and not any(
        set(examples.subjects[fold.test].tolist()) & set(examples.subjects[fold.fitted].tolist())
        for fold in folds
    )
    return Plan(name, description, separates, folds, kept)


def _choose_protocol(examples: Listed, protocol: Protocol, groups: np.ndarray) -> str:
    """Cross-validates few labels, so that all are tested and the saved model is fitted on all."""
    if set(examples.splits.tolist()) - {"", "train"}:
        return "table"
    labelled_groups = groups[examples.is_labelled]
    is_small = len(labelled_groups) < protocol.min_holdout_count
    return "kfold" if is_small and len(np.unique(labelled_groups)) >= protocol.folds else "holdout"


def _what_stays_together(examples: Listed, groups: np.ndarray) -> str:
    """It names nobody, since a description is passed on with the model."""
    if examples.too_alike:
        return (
            " Nearly all photos look alike, so near-duplicates could not be kept on one side, "
            "and the score may only show that the model remembers them."
        )
    if examples.has_subjects:
        names = np.bincount(groups[np.unique(examples.subjects, return_index=True)[1]])
        tied = names[names > 1].sum()
        return f" {tied:,} subjects share a copied photo with another, and count as one with them." * bool(
            tied
        )
    sizes = np.bincount(groups)
    found = f"{sizes[sizes > 1].sum():,} photos in groups of up to {sizes.max():,}"
    return (
        " No subjects are named, so only near-duplicates and frames of one sitting were kept on one side "
        f"({found if sizes.max() > 1 else 'none found'}). The score is for new photos, perhaps of people "
        "seen in training, and may be lower on new people."
    )


def _check(protocol: Protocol) -> None:
    if protocol.name not in NAMES:
        raise FacejaxError(f"There is no protocol {protocol.name!r}. {suggestion(protocol.name, NAMES)}")
    if not (protocol.folds >= 2 and 0 < protocol.test_share < 1 and 0 <= protocol.validation_share < 1):
        raise FacejaxError(
            "protocol.folds must be at least 2, and protocol.test_share and protocol.validation_share "
            "between 0 and 1."
        )


def _check_fold_count(count: int) -> None:
    if count > 5000:
        raise FacejaxError(f"That makes {count:,} folds, and the limit is 5,000. Use protocol.name=kfold.")


def _own_split(examples: Listed, groups: np.ndarray, by_subject: bool) -> tuple[Fold, str]:
    train, validation, test = (
        np.flatnonzero(examples.splits == name) for name in ("train", "validation", "test")
    )
    description = "The data's own split."
    if not len(test):
        validation, test = test, validation
        description = "The data's own split, with its validation photos as the test."
    if by_subject:
        _refuse_shared_subjects(examples)
        # What still joins two sides is a copied photo. The test stays as given, so that scores compare.
        copies = len(train) + len(validation)
        validation = validation[~np.isin(groups[validation], groups[test])]
        train = train[~np.isin(groups[train], groups[np.union1d(validation, test)])]
        if copies := copies - len(train) - len(validation):
            description += f" Not fitted, as a near-duplicate ties them to a held-out one: {copies:,} photos."
            if not len(train):
                raise FacejaxError(
                    f"In the split of {examples.title}, copies tie every training photo to a held-out one. "
                    "Remove the copies, or use protocol.name=holdout."
                )
    if not (len(train) and len(test)):
        raise FacejaxError(
            f"The split of {examples.title} needs both training and test photos. "
            "Fill in its split column, or use protocol.name=holdout."
        )
    return Fold(train, validation, test), description


def _refuse_shared_subjects(examples: Listed) -> None:
    sides: dict[str, set[str]] = {}
    for subject, split in zip(examples.subjects.tolist(), examples.splits.tolist(), strict=True):
        sides.setdefault(subject, set()).add(split)
    shared = [
        f"{name} ({', '.join(sorted(found))})" for name, found in sides.items() if name and len(found) > 1
    ]
    if shared:
        more = f", and {len(shared) - 20} more" if len(shared) > 20 else ""
        raise FacejaxError(
            f"The split of {examples.title} puts these subjects on more than one side, which inflates "
            f"the score: {', '.join(shared[:20])}{more}. Correct the split column, or split by "
            "subject with --config.protocol.name=holdout. "
            "To keep it, pass --config.protocol.by_subject=False."
        )
