import numpy as np
import pytest
from scipy import stats

from benchmarks import uncertainty
from facejax.evaluation.intervals import Rate, Units

PEOPLE, TRIALS = 20, 500


@pytest.mark.parametrize("subject_count", [8, 21, 60])
@pytest.mark.parametrize("sizes", ["equal", "lognormal"])
@pytest.mark.parametrize(
    ("errors", "class_count"),
    [("subject", 1), ("mixture", 1), ("beta", 1), ("independent", 2), ("cluster", 2), ("beta", 5)],
)
def test_intervals_cover_the_true_accuracy(errors, class_count, sizes, subject_count):
    generator = np.random.default_rng(0)
    for accuracy in (0.6, 0.9, 0.97, 0.994):
        coverage, _ = uncertainty.simulate_intervals(
            generator, subject_count, sizes, class_count, errors, accuracy, trial_count=1500
        )
        assert coverage >= 0.92, accuracy


@pytest.mark.parametrize("subject_count", [8, 13, 21, 50, 150, 1000])
def test_exact_coverage_holds_at_every_accuracy_when_whole_subjects_fail(subject_count):
    assert uncertainty.compute_exact_coverage(subject_count, np.linspace(0.5, 0.999, 500)).min() >= 0.92


@pytest.mark.parametrize(("class_count", "max_width"), [(1, 0.16), (2, 0.1)])
def test_independent_errors_give_a_narrower_interval_when_the_label_varies(class_count, max_width):
    generator = np.random.default_rng(0)
    assert (
        uncertainty.simulate_intervals(generator, 21, "equal", class_count, "independent", 0.95, 300)[1]
        < max_width
    )


@pytest.mark.parametrize("hopeless", [0.03, 0.09, 0.12])
def test_hopeless_people_are_allowed_for_though_a_sample_often_has_none(hopeless):
    generator, units = np.random.default_rng(0), Units(np.arange(PEOPLE).astype(str))
    photos, covered = np.full(PEOPLE, 18), 0
    for _ in range(TRIALS):
        right = generator.binomial(
            photos, np.where(generator.random(PEOPLE) < hopeless, 0, 0.7 / (1 - hopeless))
        )
        low, high = Rate(right, photos).interval(units)
        covered += low <= 0.7 <= high
    assert covered >= 0.92 * TRIALS


@pytest.mark.parametrize("recalls", [(0.8, 0.6), (0.99, 0.7), (0.99, 0.99)])
def test_balanced_accuracy_is_covered_when_a_class_has_three_people(recalls):
    generator, units = np.random.default_rng(0), Units(np.arange(PEOPLE).astype(str))
    photos = 10 * np.eye(2, dtype=int)[[0] * 17 + [1] * 3]
    recalls, covered = np.array(recalls), 0
    for _ in range(1000):
        right = generator.binomial(photos, generator.beta(recalls, 1 - recalls, photos.shape))
        low, high = Rate(right, photos).interval(units)
        covered += low <= recalls.mean() <= high
    assert covered >= 920


@pytest.mark.parametrize("photos", [1, 10, 1000])
def test_a_perfect_score_is_worth_its_people_however_many_photos(photos):
    right, units = np.ones(20 * photos), Units(np.repeat(np.arange(20), photos).astype(str))
    assert Rate(right, right).interval(units) == pytest.approx([0.05 ** (1 / 20), 1])
    assert Rate(0 * right, right, loss=True).interval(units) == pytest.approx([0, 1 - 0.05 ** (1 / 20)])


def test_without_subjects_it_is_close_to_the_binomial_interval():
    right = np.arange(1000) < 800
    expected = stats.binomtest(800, 1000).proportion_ci(method="wilson")
    interval = Rate(right, np.ones(1000)).interval(Units(np.arange(1000)))
    assert interval == pytest.approx(list(expected), abs=0.005)


def test_units_join_one_persons_photos():
    totals = Units(np.array([3, 0, 1, 3, 7])).totals(np.array([1, 2, 4, 8, 16]))
    assert sorted(totals) == [2, 4, 9, 16]
