"""What the checks found, in words, for the page and the terminal alike."""

from typing import Any

from facejax.evaluation.errors import leading_number
from facejax.evaluation.estimates import LEVEL
from facejax.evaluation.slices import FEWEST_EXAMPLES, FEWEST_PEOPLE
from facejax.report.wording import (
    Summary,
    amount,
    amount_range,
    counted,
    decimal,
    measured,
    noun,
    percent,
    percent_range,
    photos_of_people,
    score,
)

_MANY_UNFAMILIAR = 0.1
_NAMED = 5
_LOPSIDED = 0.8  # a baseline this high makes any accuracy look good
_FEW_TESTED = 5
# A shift clearly lowers an accuracy if it costs more than 2 points, and at least 5 examples.
_MIN_SHIFT_DROP, _MIN_SHIFT_ERRORS = 0.02, 5
_FRAMING_TRAITS = ("face position", "face size")


def headlines(summary: Summary) -> list[str]:
    """What stands on the first screen, under the score."""
    said = (
        describe_unlabelled,
        rare_classes,
        small_test,
        describe_framing_bias,
        worst_group,
        confidence,
        labels,
        more_people,
    )
    return list(filter(None, (sentence(summary) for sentence in said)))


def _some(names: list[str]) -> str:
    more = f", and {len(names) - _NAMED:,} more" if names[_NAMED:] else ""
    return ", ".join(names[:_NAMED]) + more


def describe_unlabelled(summary: Summary) -> str:
    count = summary.get("unlabelled")
    return f"Not scored, for lack of a label: {counted(count, f'held-out {noun(summary)}')}." if count else ""


def rare_classes(summary: Summary) -> str:
    """What a high accuracy can hide."""
    missed, untested = [], []
    for name, own in summary["attributes"].items():
        for index, (label, count) in enumerate(zip(own["classes"], own["counts"], strict=True)):
            if count and not own["confusion"][index][index]:
                missed.append(f"{name}={label} (0 of {count:,})")
            elif own["examples"] and not count:
                untested.append(f"{name}={label}")
    said = [f"Never found in the test: {_some(missed)}."] if missed else []
    if untested:
        said.append(f"Not in the test, and so not scored: {_some(untested)}.")
    if (summary["mean_accuracy_baseline"] or 0) >= _LOPSIDED:
        balanced = percent(summary["mean_balanced_accuracy"])
        said.insert(0, f"Some classes are rare, so read the balanced accuracy too: {balanced}.")
    return " ".join(said)


def small_test(summary: Summary) -> str:
    counts = [count for own in summary["attributes"].values() for count in own["counts"]]
    if summary["protocol"]["name"] != "holdout" or min(counts, default=_FEW_TESTED) >= _FEW_TESTED:
        return ""
    return (
        f"A class has fewer than {_FEW_TESTED} test {noun(summary)}s. "
        f"With --config.protocol.name=kfold, every {noun(summary)} is tested."
    )


def is_removed_by_alignment(summary: Summary, trait: str) -> bool:
    """Whether `trait` is absent from the model's input, so that it cannot be a shortcut."""
    settings = summary["data"]["input"]
    is_strict = settings["align"] in ("always", "unrotated") and settings.get("border") != "slide"
    return trait in _FRAMING_TRAITS and is_strict and not summary.get("shows_photo_edge")


def _list_predictive_traits(summary: Summary) -> list[tuple[str, str, dict[str, Any]]]:
    """The attribute, trait and figures of each pair that reaches the shortcut threshold."""
    return [
        (name, trait, figures)
        for name, traits in summary.get("shortcuts", {}).items()
        for trait, figures in traits.items()
        if figures["shortcut"]
    ]


def describe_framing_bias(summary: Summary) -> str:
    biases = [
        f"{trait} predicts {name} ({percent(figures['balanced_accuracy'])})"
        for name, trait, figures in _list_predictive_traits(summary)
        if is_removed_by_alignment(summary, trait)
    ]
    if not biases:
        return ""
    return f"The data has a framing bias: {_some(biases)}. Faces are aligned, so the model does not see it."


def _warn_of_shift(summary: Summary) -> list[str]:
    drops = []
    for name, shifted_accuracy in summary.get("shifted", {}).get("attributes", {}).items():
        figures = summary["attributes"][name]
        drop = figures["accuracy"] - shifted_accuracy if figures["examples"] else 0
        if drop > _MIN_SHIFT_DROP and round(drop * figures["examples"]) >= _MIN_SHIFT_ERRORS:
            drops.append(f"{name} from {percent(figures['accuracy'])} to {percent(shifted_accuracy)}")
    if not drops:
        return []
    return [
        f"The model depends on framing: shifting the photos lowers {_some(drops)}. "
        "For photos that are framed differently, train with --config.input.align=always."
    ]


def cautions(summary: Summary) -> list[str]:
    said = [
        f"Shortcut: the {trait} alone predicts {name} for held-out {units(summary)}, "
        f"at a balanced accuracy of {percent(figures['balanced_accuracy'])} "
        f"({percent_range(figures['balanced_accuracy_interval'])}). The score may not come from the face."
        for name, trait, figures in _list_predictive_traits(summary)
        if not is_removed_by_alignment(summary, trait)
    ]
    if more := said[_NAMED:]:
        said[_NAMED:] = [f"The report lists {counted(len(more), 'more shortcut')}."]
    said += _warn_of_shift(summary)
    said += [
        f"The {LEVEL:.0%} intervals of {name} held the truth only {percent(own['covered'])} of the time."
        for name, own in measured(summary).items()
        if own["examples"] and own["covered_interval"][1] < LEVEL
    ]
    if (summary["unfamiliar"] or 0) > _MANY_UNFAMILIAR * _count_held_out(summary):
        said.append(unfamiliar(summary))
    return said


def _count_held_out(summary: Summary) -> int:
    """The examples that got a prediction, with or without a label."""
    return summary["examples"] + summary.get("unlabelled", 0)


def units(summary: Summary) -> str:
    return "people" if summary["data"]["subjects"] else noun(summary) + "s"


def too_small(summary: Summary) -> str:
    return (
        f"A group needs {FEWEST_PEOPLE} people and {FEWEST_EXAMPLES} labelled {noun(summary)}s to be judged."
    )


def worst_group(summary: Summary) -> str:
    divided = [groups for groups in summary.get("slices", {}).values() if len(groups) > 1]
    small = sum(figures["too_small"] for groups in divided for figures in groups.values())
    unjudged = f"Too small to judge: {counted(small, 'group')}." if small else ""
    if not (worst := summary.get("worst_group")):
        return unjudged
    figures = summary["slices"][worst["column"]][worst["group"]]
    name = leading_number(figures)
    interval = (
        amount_range(figures["numbers"][name]["mae_interval"])
        if name
        else percent_range(figures["mean_accuracy_interval"])
    )
    return (
        f"The worst group is {worst['column']}: {worst['group']}, at {score(figures)} ({interval}) on "
        f"{photos_of_people(figures['examples'], figures['subjects'], noun(summary))}. {unjudged}"
    ).strip()


def confidence(summary: Summary) -> str:
    errors = [(own["ece"], name) for name, own in summary["attributes"].items() if own["examples"]]
    if (errors or leading_number(summary)) and (names := summary.get("uncalibrated")):
        return f"Too few people could be held out to calibrate the confidence of {_some(names)}."
    if not errors:
        return ""
    error, name = max(errors)
    worst = f"at most {decimal(error)} ({name})" if len(errors) > 1 else decimal(error)
    return f"The calibration error of its confidence is {worst}."


def unfamiliar(summary: Summary) -> str:
    if summary.get("unfamiliar") is None:
        return ""
    return (
        f"Unlike the training photos, and so marked unfamiliar by predict: {summary['unfamiliar']:,} of "
        f"{counted(_count_held_out(summary), 'held-out photo')}."
    )


def labels(summary: Summary) -> str:
    found = summary.get("suspects")
    if not found or not found["labels"]:
        return ""
    return (
        f"Held-out predictions dispute {counted(found['labels'], 'label')} in "
        f"{counted(found['checked'], noun(summary))} checked; suspects.csv ranks them."
    )


def checked_labels(summary: Summary) -> str:
    found = summary["suspects"]
    unchecked = found.get("unchecked", [])
    said = [labels(summary)]
    if found["checked"] and not found["labels"] and len(unchecked) < len(summary["attributes"]):
        said = [
            f"Held-out predictions dispute no label in {counted(found['checked'], noun(summary))} checked."
        ]
    if unchecked:
        said.append(
            f"The labels of {_some(unchecked)} are not judged, as the model may only be guessing them."
        )
    if unfamiliar_count := found.get("unfamiliar"):
        said.append(
            f"The labels of {counted(unfamiliar_count, 'unfamiliar photo')} are not judged, "
            "as the model's confidence does not hold on them."
        )
    return " ".join(said).strip()


def more_people(summary: Summary) -> str:
    if not (curve := summary.get("learning_curve")):
        return ""
    people = units(summary)
    if not curve["points"]:
        return f"There are too few {people} for a learning curve."
    half, whole = (point["subjects"] or point["examples"] for point in curve["points"][-2:])
    verdict = (
        f"More {people} would probably help."
        if curve["still_rising"]
        else "That shows no clear gain from more."
    )
    gain = f"gives {100 * curve['gain']:+.1f} points"
    if leading_number(summary):
        gain = f"{'raises' if curve['gain'] < 0 else 'lowers'} the error by {amount(abs(curve['gain']))}"
    return f"Training on {whole:,} {people} in place of {half:,} {gain}. {verdict}"
