import dataclasses

import numpy as np
import pytest

from facejax.data.examples import Listed
from facejax.data.protocols import Protocol, make_plan
from facejax.data.schema import Attribute
from facejax.errors import FacejaxError


def examples_of(subjects, labels=None, splits=None, digests=None):
    count = len(subjects)
    return Listed(
        title="labels.csv",
        schema=(Attribute("kind", ("a", "b")),),
        subjects=np.array(subjects, str),
        splits=np.array(splits or [""] * count),
        digests=np.array(digests or range(count), str),
        labels=np.array(np.arange(count) % 2 if labels is None else labels)[:, None],
    )


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("name", ["auto", "holdout", "kfold", "leave_one_subject_out"])
def test_no_subject_is_on_two_sides_and_each_photo_has_one_place(name, seed):
    generator = np.random.default_rng(seed)
    people = generator.integers(5, 30)
    subjects = generator.permutation(np.repeat(np.arange(people), generator.integers(1, 12, people)))
    examples = examples_of(subjects, generator.integers(-1, 2, len(subjects)))
    plan = make_plan(examples, Protocol(name), seed)
    assert plan.separates_subjects
    for fold in [*plan.folds, plan.kept]:
        sides = [fold.train, fold.validation, fold.test]
        assert sorted(np.concatenate(sides)) == list(range(len(subjects)))
        assert sum(len(set(subjects[side])) for side in sides) == people
    assert all(len(fold.train) and len(fold.test) for fold in plan.folds)
    if len(plan.folds) > 1:
        assert sorted(np.concatenate([fold.test for fold in plan.folds])) == list(range(len(subjects)))
        assert len(plan.kept.fitted) == len(subjects)


@pytest.mark.parametrize("seed", range(5))
def test_folds_are_balanced_by_label(seed):
    subjects = np.repeat(np.arange(50), 4)
    examples = examples_of(subjects, (subjects < 10).astype(int))
    for fold in make_plan(examples, Protocol("kfold"), seed).folds:
        assert np.bincount(examples.labels[fold.test, 0]).tolist() == [32, 8]


def test_the_seed_chooses_the_split():
    examples = examples_of(np.repeat(np.arange(30), 2))
    tests = [make_plan(examples, Protocol(), seed).folds[0].test.tolist() for seed in (0, 0, 1)]
    assert tests[0] == tests[1] != tests[2]
    assert len(tests[0]) == 12


def test_a_leaky_split_is_refused_by_name_unless_it_is_asked_for():
    examples = examples_of(["ann", "ann", "bo", "cy"], splits=["train", "test", "train", "test"])
    with pytest.raises(FacejaxError, match=r"inflates the score: ann \(test, train\)\."):
        make_plan(examples, Protocol(), 0)
    plan = make_plan(examples, Protocol(by_subject=False), 0)
    assert (plan.folds[0].test.tolist(), plan.separates_subjects) == ([1, 3], False)


def test_one_photo_under_two_names_joins_them():
    examples = examples_of(list("aabcd"), splits=["train"] * 3 + ["test"] * 2, digests=list("12314"))
    assert make_plan(examples, Protocol(), 0).folds[0].train.tolist() == [2]
    folds = make_plan(examples, Protocol("leave_one_subject_out"), 0).folds
    assert sorted(fold.test.tolist() for fold in folds) == [[0, 1, 3], [2], [4]]


def test_a_table_with_no_test_rows_is_tested_on_its_validation_rows():
    examples = examples_of(list("abc"), splits=["train", "train", "validation"])
    fold = make_plan(examples, Protocol(), 0).folds[0]
    assert (fold.fitted.tolist(), fold.test.tolist()) == ([0, 1], [2])


def test_leave_one_out_and_nameless_data_do_not_claim_to_separate_people():
    plan = make_plan(examples_of(list("aabb")), Protocol("leave_one_out"), 0)
    assert [fold.test.tolist() for fold in plan.folds] == [[0], [1], [2], [3]]
    assert not plan.separates_subjects
    assert not make_plan(examples_of([""] * 10), Protocol(), 0).separates_subjects


@pytest.mark.parametrize(
    ("subjects", "protocol", "message"),
    [
        ("aa", Protocol(), "at least 2 subjects"),
        ("aa", Protocol("leave_one_subject_out"), "at least 2 subjects"),
        ("abc", Protocol("kfold"), "at least 5 subjects"),
        ("abc", Protocol("table"), "needs both training and test"),
        ("abc", Protocol("k-fold"), "Did you mean 'kfold'"),
    ],
)
def test_what_cannot_be_split_says_why(subjects, protocol, message):
    with pytest.raises(FacejaxError, match=message):
        make_plan(examples_of(list(subjects)), protocol, 0)


@pytest.mark.parametrize("seed", range(40))
def test_no_chain_of_subjects_and_copies_crosses_a_split(seed):
    generator = np.random.default_rng(seed)
    count, named = generator.integers(60, 200), seed % 2
    subjects = generator.integers(40, size=count)
    alike = np.arange(count)
    alike[generator.choice(count, 6)] = generator.choice(count, 6)
    splits = generator.choice(["train", "train", "train", "validation", "test"], 40)[subjects].tolist()
    examples = dataclasses.replace(
        examples_of(subjects if named else [""] * count, splits=splits), alike=alike
    )
    name = ["table", "holdout", "kfold", "leave_one_subject_out"][generator.integers(3 + named)]
    plan = make_plan(examples, Protocol(name), seed)
    assert ("No subjects are named" in plan.description) != named
    for fold in [*plan.folds, plan.kept]:
        for keys in [alike, subjects][: 1 + named]:
            sides = [set(keys[side]) for side in (fold.train, fold.validation, fold.test)]
            assert sum(map(len, sides)) == len(set.union(*sides))
    tested = np.concatenate([fold.test for fold in plan.folds])
    assert len(tested) == len(set(tested)) > 0


@pytest.mark.parametrize(
    ("labelled_count", "subject_count", "expected"),
    [(60, 600, "kfold"), (499, 600, "kfold"), (500, 600, "holdout"), (60, 4, "holdout")],
)
def test_auto_cross_validates_few_labels_and_fits_on_all(labelled_count, subject_count, expected):
    labels = np.where(np.arange(600) < labelled_count, np.arange(600) % 2, -1)
    plan = make_plan(examples_of(np.arange(600) % subject_count, labels), Protocol(min_holdout_count=500), 0)
    assert plan.name == expected
    if expected == "kfold":
        assert len(plan.kept.fitted) == 600
        tested_counts = [(labels[fold.test] >= 0).sum() for fold in plan.folds]
        assert sum(tested_counts) == labelled_count and np.ptp(tested_counts) <= 0.2 * max(tested_counts)


def test_auto_keeps_a_small_tables_own_split():
    examples = examples_of(np.arange(20), splits=["train"] * 15 + ["test"] * 5)
    assert make_plan(examples, Protocol(min_holdout_count=500), 0).name == "table"
