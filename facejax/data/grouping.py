"""Which photos must stay together, and how such groups are dealt into parts with like labels."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from facejax.data.binning import binned_on
from facejax.data.examples import Listed, Rows
from facejax.data.likeness import find_pairs
from facejax.data.schema import one_hot

_LARGEST_GROUP = 0.8  # as a share of the photos; a larger one leaves too few to test on


def people_of(examples: Listed, rows: Rows | slice = slice(None)) -> np.ndarray:
    """A number from 0 for each row, shared by the photos that may show one person, and so stay together."""
    return people(
        examples.subjects[rows], (examples.digests if examples.alike is None else examples.alike)[rows]
    )


def people(subjects: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """A number from 0 for each photo, shared by one subject's photos and by those with equal `copies`."""
    return _connected(len(subjects), _equal(subjects)[subjects != ""], _equal(copies))


def find_alike(subjects: np.ndarray, digests: np.ndarray, thumbnails: np.ndarray) -> tuple[np.ndarray, bool]:
    """`Listed.alike` and `Listed.too_alike`. Sittings stand in for subjects only where none is named."""
    copies, sittings = find_pairs(thumbnails, sittings=not (subjects != "").any())
    most = max(_LARGEST_GROUP * len(digests), int(np.bincount(people(subjects, digests)).max()))
    for pairs, too_alike in (((copies, sittings), False), ((copies,), True)):
        alike = _connected(len(digests), _equal(digests), *pairs)
        if np.bincount(people(subjects, alike)).max() <= most:
            return alike, too_alike
    return _connected(len(digests), _equal(digests)), True


def copies_of(known: np.ndarray, thumbnails: np.ndarray) -> np.ndarray:
    """Which of `thumbnails` are of a copy of a photo among the `known` ones."""
    both = np.concatenate([known, thumbnails])
    groups = _connected(len(both), find_pairs(both)[0])
    return np.isin(groups[len(known) :], groups[: len(known)])


def _equal(keys: np.ndarray) -> np.ndarray:
    """Each row, paired with the first that has its key."""
    _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
    return np.column_stack([np.arange(len(keys)), firsts[numbers]])


def _connected(count: int, *pairs: np.ndarray) -> np.ndarray:
    ends = np.concatenate(pairs).T
    links = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(count, count))
    groups = connected_components(links, directed=False)[1]
    # Numbered by first row, so that saving the photos again does not change a split.
    return np.unique(_equal(groups)[:, 1], return_inverse=True)[1]


def strata(examples: Listed, rows: Rows) -> np.ndarray:
    """The labels by which to `deal` these rows, which no other row has shaped."""
    own = binned_on(examples, rows)
    return one_hot(own.schema, own.labels[rows])


def deal(
    groups: np.ndarray, labels: np.ndarray, shares: Sequence[float], generator: np.random.Generator
) -> np.ndarray:
    """Each row's part, such that groups stay whole and each part has about its share of every label.

    `labels` is [rows, labels] and boolean. No part is empty if there are as many groups as parts.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    members = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    counts = np.column_stack([members @ labels, np.ones(members.shape[0])])
    holdings = counts / np.maximum(counts.sum(axis=0), 1)
    # The groups that hold most of some label are the hardest to place, so they go first.
    order = np.argsort(-holdings.max(axis=1) * generator.uniform(0.5, 1, len(holdings)), kind="stable")
    # Ties between equal parts go by the seed.
    wanted = np.asarray(shares) * generator.uniform(1, 1.0001, len(shares))
    held = np.zeros((len(shares), holdings.shape[1]))
    parts = np.empty(len(holdings), int)
    for group in order:
        # The least growth in the squared distance of all parts from their shares.
        parts[group] = np.argmin((held + holdings[group] / 2) @ holdings[group] / wanted)
        held[parts[group]] += holdings[group]
    for empty in np.setdiff1d(np.arange(len(shares)), parts):
        parts[order[parts[order] == np.bincount(parts).argmax()][-1]] = empty
    return parts[groups]


def inner_folds(examples: Listed, rows: Rows, most: int, generator: np.random.Generator) -> np.ndarray:
    """A fold from 0 for each of the training `rows`, by person, for choices that must not see the test."""
    groups = people_of(examples, rows)
    if groups.max() == 0:  # one person: their photos are all that can be held out
        groups = np.arange(len(rows))
    count = min(most, groups.max() + 1)
    return deal(groups, strata(examples, rows), [1 / count] * count, generator)
