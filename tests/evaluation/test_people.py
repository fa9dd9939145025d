import dataclasses

import numpy as np
import pytest

from facejax.data.schema import MISSING, Attribute
from facejax.evaluation.people import by_group, by_person
from tests.evaluation.synthetic import noisy


def test_accuracy_is_averaged_per_person_then_per_fold():
    subjects = np.array(list("aaaabccc"))
    truth = np.array([[0, 0, 0, 1, 1, 0, 0, MISSING]]).T
    folds, always_first = np.array([0] * 5 + [1] * 3), np.tile([0.9, 0.1], (8, 1))
    predictions = dataclasses.replace(
        noisy((Attribute("hat", ("no", "yes")),), people=8, photos=1),
        subjects=subjects,
        folds=folds,
        truth=truth,
        scores=always_first,
    )
    assert by_person(predictions) == {"hat": pytest.approx(((3 / 4 + 0) / 2 + 1) / 2)}
    groups = by_group(predictions, np.where(folds, "old", "young"))
    assert groups["young"] == {"examples": 5, "subjects": 2, "unlabelled": 0, "by_person": {"hat": 3 / 8}}
