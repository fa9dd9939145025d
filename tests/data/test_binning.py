import numpy as np

from facejax.data.binning import binned_on, rescored
from facejax.data.examples import Listed
from facejax.data.protocols import Protocol, make_plan
from facejax.data.scales import bin_indices, binned


def listed(ages):
    attribute, names = binned("age", ages, len(ages)), np.arange(len(ages)).astype(str)
    labels = bin_indices(attribute, ages)[:, None]
    return Listed("", (attribute,), names, np.full(len(ages), ""), names, labels, values=ages[:, None])


def test_a_test_label_does_not_choose_the_validation_people():
    ages = np.arange(30.0)
    plans = [
        make_plan(listed(np.append(first, ages)), Protocol("leave_one_subject_out"), 0) for first in (-5, 99)
    ]
    np.testing.assert_array_equal(*(plan.folds[0].validation for plan in plans))


def test_scores_move_to_other_bins_as_the_fitted_numbers_do():
    whole, rows = listed(np.arange(12.0)), np.arange(9)
    (own,) = binned_on(whole, rows).schema
    assert (own.classes, whole.schema[0].classes) == (
        ("0 to 2", "3 to 5", "6 to 8"),
        ("0 to 3", "4 to 7", "8 to 11"),
    )
    np.testing.assert_allclose(
        3 * rescored(np.eye(3), (own,), whole, rows), [[3, 0, 0], [1, 2, 0], [0, 2, 1]]
    )


def test_a_fold_with_one_value_still_has_bins_for_every_label():
    own = binned_on(listed(np.array([4.0, 4, 4, 9])), np.arange(3))
    assert own.schema[0].scale.median == 4 and own.labels.max() < len(own.schema[0].classes)
