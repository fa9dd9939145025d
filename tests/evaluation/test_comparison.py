import dataclasses

import numpy as np
import pytest
from scipy import stats

from benchmarks import uncertainty
from facejax.data.schema import Attribute
from facejax.evaluation.comparison import Entry, rank
from facejax.evaluation.paired_test import compute_paired_p_values, holm, sign_flip_p_values
from facejax.evaluation.predictions import take
from tests.evaluation.synthetic import SCHEMA, noisy, run_summary


def entry(name, predictions, **settings):
    return Entry(name, run_summary(predictions, **settings), predictions)


@pytest.mark.parametrize(("units", "tolerance"), [(9, 1e-12), (16, 0.01)])
def test_p_values_match_scipy(units, tolerance):
    differences = np.random.default_rng(0).normal(0.4, size=units)
    expected = stats.permutation_test((differences,), np.sum, permutation_type="samples", n_resamples=np.inf)
    assert sign_flip_p_values(differences[:, None])[0] == pytest.approx(expected.pvalue, abs=tolerance)


@pytest.mark.parametrize(("wins", "losses"), [(6, 0), (10, 3), (4, 9), (5, 5), (0, 0)])
def test_one_photo_per_subject_gives_the_exact_mcnemar_test(wins, losses):
    differences = np.repeat([1.0, -1.0, 0.0], [wins, losses, 30])[:, None]
    expected = stats.binomtest(wins, wins + losses).pvalue if wins else 1
    assert compute_paired_p_values(differences, np.ones(len(differences))) == pytest.approx([expected])


def test_a_small_gap_on_every_subject_needs_enough_subjects_to_exclude_an_unseen_failure():
    for subject_count in (12, 100):
        p_values = compute_paired_p_values(np.full((subject_count, 1), 0.05), np.ones(subject_count))
        assert p_values == pytest.approx([1.05**-subject_count])


@pytest.mark.parametrize("sizes", ["equal", "lognormal"])
@pytest.mark.parametrize("accuracy", [0.8, 0.9, 0.95])
def test_subject_errors_and_independent_errors_of_equal_rate_are_rarely_called_different(sizes, accuracy):
    generator = np.random.default_rng(0)
    runs = ("subject", accuracy), ("independent", accuracy)
    assert uncertainty.simulate_paired_test(generator, 14, sizes, *runs, trial_count=600) <= 0.07


def test_a_ten_point_gap_on_sixty_subjects_is_usually_detected():
    runs = ("independent", 0.95), ("independent", 0.85)
    assert uncertainty.simulate_paired_test(np.random.default_rng(0), 60, "equal", *runs, 100) >= 0.9


def test_scattered_errors_do_not_lose_to_a_run_that_may_fail_on_unseen_subjects():
    perfect, scattered = (noisy(SCHEMA[:1], people=21, photos=10, skill=20) for _ in range(2))
    scattered.scores[:10] = 1 - scattered.scores[:10]
    [[_, second]] = rank([entry("perfect", perfect), entry("scattered", scattered)])
    assert second.gap == pytest.approx(-10 / 210) and not second.holds


def test_runs_that_differ_only_in_unlabelled_rows_share_a_test_set():
    first, second = noisy(SCHEMA[:1], missing=0.5), noisy(SCHEMA[:1], missing=0.5, skill=0.5, seed=1)
    labelled = take(second, np.flatnonzero(second.truth[:, 0] >= 0))
    [[_, expected]], [[_, actual]] = (
        rank([entry("a", first), entry("b", run)]) for run in (second, labelled)
    )
    assert (actual.gap, actual.p_value) == (expected.gap, expected.p_value)


def test_holm_by_hand():
    assert holm(np.array([0.04, 0.01, 0.03, 0.7])) == pytest.approx([0.09, 0.04, 0.09, 0.7])


def test_a_real_gap_holds_and_a_copy_is_a_tie():
    [standings] = rank([entry("weak", noisy(skill=0.5)), entry("best", noisy()), entry("copy", noisy())])
    assert [(item.entry.name, item.holds) for item in standings] == [("best", 0), ("copy", 0), ("weak", 1)]
    assert (standings[1].gap, standings[1].p_value) == (0, 1)
    assert standings[2].gap < -0.2


def test_a_gap_that_is_all_two_peoples_photos_does_not_hold():
    perfect, flawed = noisy(photos=30, skill=20), noisy(photos=30, skill=20)
    flawed.scores[flawed.subjects < "002"] = 1 - flawed.scores[flawed.subjects < "002"]
    [[_, second]] = rank([entry("perfect", perfect), entry("flawed", flawed)])
    assert (second.gap, second.p_value) == pytest.approx((-0.1, 0.5))


def test_among_equally_good_runs_a_winner_is_rarely_declared():
    winners = 0
    for trial in range(100):
        runs = [entry(str(run), noisy(people=12, skill=1, seed=6 * trial + run)) for run in range(6)]
        winners += any(standing.holds for standing in rank(runs)[0])
    assert winners <= 7


def test_the_order_of_rows_attributes_and_classes_does_not_matter():
    first, second = noisy(missing=0.1), noisy(missing=0.1, skill=1.6, seed=1)
    flipped = np.where(second.truth < 0, second.truth, np.array([1, 2, 3]) - second.truth)
    turned = dataclasses.replace(
        second,
        schema=tuple(Attribute(item.name, item.classes[::-1]) for item in SCHEMA[::-1]),
        truth=flipped[::-1, ::-1],
        scores=second.scores[::-1, ::-1],
        **{name: getattr(second, name)[::-1] for name in ("paths", "subjects", "digests")},
    )
    [[_, plain]], [[_, reordered]] = (rank([entry("a", first), entry("b", run)]) for run in (second, turned))
    assert (reordered.gap, reordered.p_value) == pytest.approx((plain.gap, plain.p_value))


def test_different_test_sets_are_not_ranked_together():
    relabelled, rephotographed = noisy(), noisy()
    relabelled.truth[0, 0] ^= 1
    rephotographed.digests[0] = "other"
    renamed = dataclasses.replace(noisy(), schema=(Attribute("frown", ("no", "yes")), *SCHEMA[1:]))
    entries = [entry("changed", run) for run in (noisy(), relabelled, rephotographed, renamed)]
    entries += [entry("leaky", noisy(), separates_subjects=False), entry("sue", noisy(), variant="in scenes")]
    assert [len(group) for group in rank([*entries, entry("same", noisy(seed=1))])] == [2, 1, 1, 1, 1, 1]
