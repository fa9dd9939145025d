"""Coverage and width of the 95% intervals, and the paired test's false-positive rate and power.

Test sets are simulated in batches, as arrays of [subjects, classes, trials].
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from scipy import stats

from facejax.evaluation import predictions
from facejax.evaluation.clusters import count_effective_units
from facejax.evaluation.intervals import MISS, estimate_interval
from facejax.evaluation.metrics import summarise
from facejax.evaluation.paired_test import compute_paired_p_values

SUBJECT_COUNTS = (8, 21, 100, 1000)
SIZES = ("equal", "lognormal")
ACCURACIES = (0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.994, 0.999)

_TRIALS_PER_BATCH = 500


def sample_sizes(
    generator: np.random.Generator, subject_count: int, sizes: str, class_count: int, trial_count: int
) -> np.ndarray:
    """Photo counts: 10 per subject, split evenly among classes, or a median of 4 with a long tail."""
    shape = subject_count, trial_count
    if sizes == "equal":
        return np.full((subject_count, class_count, trial_count), 10 // class_count)
    totals = np.ceil(generator.lognormal(1.2, 1, shape)).astype(int)
    return generator.multinomial(totals, np.full(class_count, 1 / class_count)).transpose(0, 2, 1)


def sample_hits(
    generator: np.random.Generator, counts: np.ndarray, errors: str, accuracy: float
) -> np.ndarray:
    """How many of `counts` are predicted correctly, at an expected `accuracy`.

    `errors` is "independent"; "beta" (each subject has its own accuracy); "subject" (whole subjects fail);
    "cluster" (whole classes of a subject fail); or "mixture" (half "cluster" and half "independent").
    """
    subject_shape = len(counts), 1, counts.shape[2]
    if errors == "beta":
        return generator.binomial(counts, generator.beta(2 * accuracy, 2 * (1 - accuracy), subject_shape))
    failure_rate = (1 - accuracy) * {"independent": 0, "mixture": 0.5, "subject": 1, "cluster": 1}[errors]
    remaining = counts * (
        generator.random(subject_shape if errors == "subject" else counts.shape) >= failure_rate
    )
    return remaining - generator.binomial(remaining, max(1 - accuracy / (1 - failure_rate), 0))


def simulate_intervals(
    generator: np.random.Generator,
    subject_count: int,
    sizes: str,
    class_count: int,
    errors: str,
    accuracy: float,
    trial_count: int,
) -> tuple[float, float]:
    """Coverage and mean width, for a label with `class_count` classes within each subject."""
    counts = sample_sizes(generator, subject_count, sizes, class_count, trial_count)
    hits = sample_hits(generator, counts, errors, accuracy).sum(axis=1, keepdims=True)
    cluster_fraction = count_effective_units(counts.sum(axis=1)) / count_effective_units(counts, axis=(0, 1))
    low, high = estimate_interval(hits, counts.sum(axis=1, keepdims=True), np.ones(1), cluster_fraction)
    return float(np.mean((low <= accuracy) & (accuracy <= high))), float(np.mean(high - low))


def compute_exact_coverage(subject_count: int, accuracies: np.ndarray) -> np.ndarray:
    """The coverage at each accuracy when whole subjects of 10 photos fail, by enumeration."""
    correct_counts = np.arange(subject_count + 1)
    hits = 10 * (np.arange(subject_count)[:, None, None] < correct_counts)
    low, high = estimate_interval(hits, np.full_like(hits, 10), np.ones(1))
    covered = (low <= accuracies[:, None]) & (accuracies[:, None] <= high)
    return (covered * stats.binom.pmf(correct_counts, subject_count, accuracies[:, None])).sum(axis=1)


def simulate_paired_test(
    generator: np.random.Generator,
    subject_count: int,
    sizes: str,
    first_run: tuple[str, float],
    second_run: tuple[str, float],
    trial_count: int,
) -> float:
    """The rejection rate for two runs, each given as the `errors` and `accuracy` of `sample_hits`."""
    counts = sample_sizes(generator, subject_count, sizes, 1, trial_count)
    first, second = (sample_hits(generator, counts, *run)[:, 0] * 1.0 for run in (first_run, second_run))
    trailing = np.where(first.sum(axis=0) < second.sum(axis=0), first, second)
    batches = np.array_split(np.arange(trial_count), max(trial_count // _TRIALS_PER_BATCH, 1))
    p_values = [
        compute_paired_p_values(first[:, batch] - second[:, batch], trailing[:, batch]) for batch in batches
    ]
    return float(np.mean(np.concatenate(p_values) < MISS))


def print_row(title: str, values: list[float]) -> None:
    print(f"| {title} | {' | '.join(f'{100 * value:.1f}' for value in values)} |", flush=True)


def print_coverage(generator: np.random.Generator) -> None:
    print(f"Lowest coverage over accuracies {ACCURACIES} and sizes {SIZES}")
    grid = np.linspace(0.5, 0.999, 2000)
    print_row(
        "exact, whole subjects", [compute_exact_coverage(count, grid).min() for count in SUBJECT_COUNTS]
    )
    cases = [(1, errors) for errors in ("independent", "beta", "mixture", "subject")]
    cases += [(2, errors) for errors in ("independent", "beta", "mixture", "cluster", "subject")]
    cases.append((5, "beta"))
    for class_count, errors in cases:
        lowest = [
            min(
                simulate_intervals(
                    generator, count, sizes, class_count, errors, accuracy, 1000 if count > 100 else 4000
                )[0]
                for sizes, accuracy in itertools.product(SIZES, ACCURACIES)
            )
            for count in SUBJECT_COUNTS
        ]
        print_row(f"{class_count} per subject, {errors}", lowest)


def print_widths(generator: np.random.Generator) -> None:
    print("Mean width with independent errors and 10 photos per subject")
    for accuracy, class_count in itertools.product((0.9, 0.99), (1, 2)):
        widths = [
            simulate_intervals(generator, count, "equal", class_count, "independent", accuracy, 300)[1]
            for count in SUBJECT_COUNTS
        ]
        print_row(f"accuracy {accuracy}, {class_count} per subject", widths)


def print_false_positives(generator: np.random.Generator) -> None:
    print(
        "Highest false-positive rate over sizes, with 1, 3 or 4 expected failing subjects and at accuracy 0.7"
    )
    for first, second in (("subject", "independent"), ("mixture", "independent"), ("subject", "subject")):
        highest = [
            max(
                simulate_paired_test(generator, count, sizes, (first, accuracy), (second, accuracy), 1000)
                for sizes, accuracy in itertools.product(SIZES, [0.7, *(1 - np.array([1, 3, 4]) / count)])
            )
            for count in SUBJECT_COUNTS
        ]
        print_row(f"{first} against {second}", highest)


def print_power(generator: np.random.Generator) -> None:
    print("Power against a run of accuracy 0.95, with 10 photos per subject")
    for errors, gap in itertools.product(("independent", "subject"), (0.02, 0.05, 0.1, 0.15)):
        runs = (errors, 0.95), (errors, 0.95 - gap)
        rates = [simulate_paired_test(generator, count, "equal", *runs, 400) for count in SUBJECT_COUNTS]
        print_row(f"{errors}, gap {gap}", rates)


def print_resampled_coverage(generator: np.random.Generator, run_directory: Path) -> None:
    """Treats a run's test subjects as the population, and draws test sets of 21 with replacement."""
    population = predictions.load(run_directory / "scores.npz")
    subjects = [np.flatnonzero(population.units == unit) for unit in np.unique(population.units)]
    samples = []
    for _ in range(500):
        drawn = [subjects[index] for index in generator.integers(len(subjects), size=21)]
        sample = predictions.take(population, np.concatenate(drawn))
        sample.units[:] = np.repeat(np.arange(len(drawn)), [len(indices) for indices in drawn])
        samples.append(summarise(sample)["attributes"])
    print("Accuracy, coverage and mean width in resampled test sets")
    for name, figures in summarise(population)["attributes"].items():
        low, high = np.transpose([sample[name]["accuracy_interval"] for sample in samples])
        accuracy = figures["accuracy"]
        print_row(name, [accuracy, np.mean((low <= accuracy) & (accuracy <= high)), np.mean(high - low)])


def main() -> None:
    parts = {
        "coverage": print_coverage,
        "width": print_widths,
        "false_positives": print_false_positives,
        "power": print_power,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", choices=parts, default=list(parts))
    parser.add_argument("--run", type=Path, help="a run whose real predictions are also resampled")
    flags = parser.parse_args()
    print(f"Percentages. The columns are for {SUBJECT_COUNTS} subjects.")
    for name in flags.parts:
        parts[name](np.random.default_rng(0))
    if flags.run:
        print_resampled_coverage(np.random.default_rng(0), flags.run)


if __name__ == "__main__":
    main()
