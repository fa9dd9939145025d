"""Figures as words, so that the pages and the terminal say the same thing."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from facejax.data.schema import Scale
from facejax.evaluation.errors import leading_number

Summary = Mapping[str, Any]  # the content of metrics.json

UNDEFINED = "n/a"
GUESSING = "not clearly better than guessing"


@dataclasses.dataclass(frozen=True)
class Metric:
    key: str
    name: str
    meaning: str
    binary: bool = False  # also given from 0/1 answers, under `key` + "_binary"


SOURCE_METRICS = (
    Metric("hamming_loss", "Hamming loss", "Share of labels that are wrong; lower is better"),
    Metric("coverage", "Coverage", "Top-scored labels needed to hold every true one; lower is better", True),
    Metric("zero_one_loss", "Zero-one loss", "Share of photos with any wrong label; lower is better"),
    Metric("instance_f1", "Instance F1", "F1 of each photo, averaged"),
    Metric("micro_f1", "Micro F1", "F1 of all labels pooled"),
    Metric("macro_f1", "Macro F1", "F1 of each label, averaged"),
    Metric("instance_auc", "Instance AUC", "Area under the ROC curve of each photo, averaged", True),
    Metric("micro_auc", "Micro AUC", "Area under the ROC curve of all labels pooled", True),
    Metric("macro_auc", "Macro AUC", "Area under the ROC curve of each label, averaged", True),
)


def percent(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    # Rounding must not make a score with mistakes look perfect.
    return f"{min(value, 0.999) if value < 1 else value:.1%}"


def decimal(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.3f}"


def percent_range(interval: Sequence[float] | None) -> str:
    return " to ".join(map(percent, interval)) if interval else UNDEFINED


def decimal_range(interval: Sequence[float] | None) -> str:
    return " to ".join(map(decimal, interval)) if interval else UNDEFINED


def amount(value: float | None) -> str:
    """An error, in whatever unit."""
    if value is None:
        return UNDEFINED
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def amount_range(interval: Sequence[float] | None) -> str:
    return " to ".join(map(amount, interval)) if interval else UNDEFINED


def span(scale: Scale) -> str:
    return f"a number from {scale.bins[0][0]:g} to {scale.bins[-1][-1]:g}, with a median of {scale.median:g}"


def measured(summary: Summary) -> dict[str, Any]:
    """The figures of the numbers, and then of the ordered classes."""
    ordered = {f"{name} (steps)": own for name, own in summary["attributes"].items() if "mae" in own}
    return summary["numbers"] | ordered


def error_doubt(figures: Mapping[str, Any]) -> str:
    if not figures["examples"]:
        return "no test labels"
    if figures["beats_baseline"]:
        return ""
    is_far_ahead = figures["mae"] < figures["mae_baseline"] / 2
    return "the test is too small to rule out luck" if is_far_ahead else "not clearly better than the median"


def score(summary: Summary) -> str:
    """The figure that ranks a run."""
    if name := leading_number(summary):
        return f"an error of {amount(summary['numbers'][name]['mae'])} in {name}"
    return percent(summary["mean_accuracy"])


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNDEFINED
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.1f} min"


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def noun(summary: Summary) -> str:
    return "clip" if "by_person" in summary else "photo"


def photos_of_people(photos: int, people: int | None, noun: str) -> str:
    return counted(photos, noun) + (f" of {counted(people, 'person', 'people')}" if people else "")


def data_title(summary: Summary) -> str:
    data = summary["data"]
    return data["title"] + (f", {data['variant']}" if data.get("variant") else "")


def cautions(summary: Summary) -> list[str]:
    """What must stand beside the score. Rendered data is named even if no caution does so."""
    stated = list(summary["cautions"])
    if summary["data"]["rendered"] and not any("rendered" in caution.lower() for caution in stated):
        stated.insert(0, "The data is rendered, so this score says nothing about real photos.")
    return stated


def headline(summary: Summary) -> str:
    number = leading_number(summary)
    if summary["mean_accuracy"] is None and not number:
        return f"There is no score: no held-out {noun(summary)} has a label."
    tested = photos_of_people(summary["examples"], summary["subjects"], noun(summary))
    if summary["subjects"] and summary["protocol"]["separates_subjects"]:
        tested += " it was not trained on"
    if number:
        error = amount(summary["numbers"][number]["mae"])
        return f"{summary['title']} gets {number} to within {error} on average, on {tested}."
    scored = [name for name, figures in summary["attributes"].items() if figures["examples"]]
    share = percent(summary["mean_accuracy"])
    if len(scored) == 1:
        return f"{summary['title']} gets {scored[0]} right {share} of the time, on {tested}."
    return f"{summary['title']} is right {share} of the time over {len(scored)} attributes, on {tested}."


def context(summary: Summary) -> str:
    """What the headline's figure is to be read against."""
    start = f"The 95% interval, over {'people' if summary['subjects'] else noun(summary) + 's'}, is"
    if name := leading_number(summary):
        own = summary["numbers"][name]
        return (
            f"{start} {amount_range(own['mae_interval'])}. "
            f"Always answering the median is off by {amount(own['mae_baseline'])}."
        )
    if summary["mean_accuracy"] is None:
        return ""
    return (
        f"{start} "
        f"{percent_range(summary['mean_accuracy_interval'])}. "
        f"Always answering the commonest class scores {percent(summary['mean_accuracy_baseline'])}."
    )


def by_person(summary: Summary) -> list[str]:
    """For clips, the accuracy in which every person weighs the same: of all, and then of each group."""
    parts = {"Averaged per person, then per fold": summary} | summary.get("by_group", {})
    return [
        f"{name}{'' if part is summary else _size(part, summary)}: "
        f"{', '.join(f'{attribute} {percent(value)}' for attribute, value in part['by_person'].items())}."
        for name, part in parts.items()
        if part.get("by_person") and part["subjects"]
    ]


def _size(part: Summary, summary: Summary) -> str:
    return f" ({photos_of_people(part['examples'], part['subjects'], noun(summary))})"


def describe_shifted(summary: Summary) -> str:
    """The score on shifted test photos, if the run measured it."""
    if not (shifted := summary.get("shifted")) or shifted["accuracy"] is None:
        return ""
    return (
        f"With each test photo shifted by {100 * shifted['shift']:g}% of its side, "
        f"it is right {percent(shifted['accuracy'])} of the time."
    )


def has_partial_labels(summary: Summary) -> bool:
    """Whether some attribute was tested on another number of examples than the run's score."""
    attributes = summary["attributes"] | summary["numbers"]
    return any(figures["examples"] != summary["examples"] for figures in attributes.values())


def leak(summary: Summary) -> str:
    """The figure that a split by photo would have given, if the run measured it."""
    why = "That figure is leaky: the person's other photos are in training."
    if "by_photo" in summary and leading_number(summary):
        return f"Splitting by photo gives {score(summary['by_photo'])}. {why}"
    leaky, honest = summary.get("by_photo", {}).get("mean_accuracy"), summary["mean_accuracy"]
    if leaky is None or honest is None:
        return ""
    gap = 100 * (leaky - honest)
    return (
        f"Splitting by photo gives {percent(leaky)}, {abs(gap):.1f} points "
        f"{'less' if gap < 0 else 'more'}. {why}"
    )


def doubt(figures: Mapping[str, Any]) -> str:
    """Why an attribute's score shows no skill, or "" if it does."""
    tested_classes = sum(count > 0 for count in figures["counts"])
    if tested_classes < 2:
        return "only one class was tested" if tested_classes else "no test labels"
    # Leaving people out can push the majority baseline below chance, so chance is a floor.
    guessing = max(figures["balanced_accuracy_baseline"], 1 / tested_classes)
    if figures["balanced_accuracy_interval"][0] > guessing:
        return ""
    if figures["balanced_accuracy"] > (1 + guessing) / 2:
        return "the test is too small to rule out luck"
    return GUESSING
