"""The report's answer, and the data, in a few lines of plain text."""

import re
import unicodedata
from collections.abc import Sequence

from facejax.data.examples import Examples
from facejax.data.schema import MISSING
from facejax.evaluation.metrics import count_subjects
from facejax.report import findings, wording
from facejax.report.wording import Summary, amount, amount_range, counted, percent, percent_range

_NAMED_CLASSES = 8
_MOST_ROWS = 15
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def answer(summary: Summary) -> str:
    by_photo = summary.get("by_photo")
    shifted = summary.get("shifted")
    rows = [["attribute", "accuracy", "95% interval", "baseline", "balanced"]]
    rows[0] += ["shifted"] if shifted else []
    rows[0] += ["by photo (leaky)"] if by_photo else []
    show_counts = wording.has_partial_labels(summary)
    rows[0] += ["tested", ""] if show_counts else [""]
    attributes = list(summary["attributes"].items())
    if unlisted := len(attributes[_MOST_ROWS:]):
        attributes.sort(key=lambda pair: (not wording.doubt(pair[1]), pair[1]["balanced_accuracy"] or 0))
    for name, figures in attributes[:_MOST_ROWS]:
        row = [name, percent(figures["accuracy"]), percent_range(figures["accuracy_interval"])]
        row += [percent(figures["accuracy_baseline"]), percent(figures["balanced_accuracy"])]
        if shifted:
            row.append(percent(shifted["attributes"].get(name)))
        if by_photo:
            row.append(percent(by_photo["attributes"][name]["accuracy"]))
        if show_counts:
            row.append(f"{figures['examples']:,}")
        rows.append([*row, wording.doubt(figures)])
    # The score and its cautions come last, where a long table cannot scroll them away.
    return lines(
        f"{summary['title']} on {wording.data_title(summary)}. {summary['protocol']['description']}",
        *(aligned(rows) if rows[1:] else []),
        f"  These are the weakest. The report has the other {unlisted:,}." if unlisted else "",
        *_errors(summary, show_counts),
        wording.headline(summary),
        wording.context(summary),
        wording.describe_shifted(summary),
        *wording.by_person(summary),
        wording.leak(summary),
        *findings.headlines(summary),
        *(f"Caution: {caution}" for caution in wording.cautions(summary)),
    )


def _errors(summary: Summary, show_counts: bool) -> list[str]:
    rows = [["attribute", "mean error", "95% interval", "baseline", "in its 90% interval"]]
    rows[0] += ["tested", ""] if show_counts else [""]
    for name, own in wording.measured(summary).items():
        row = [name, amount(own["mae"]), amount_range(own["mae_interval"]), amount(own["mae_baseline"])]
        row.append(percent(own["covered"]))
        if show_counts:
            row.append(f"{own['examples']:,}")
        rows.append([*row, wording.error_doubt(own)])
    return aligned(rows) if rows[1:] else []


def describe(examples: Examples) -> str:
    size = wording.photos_of_people(
        len(examples), count_subjects(examples.subjects), examples.preparation.noun
    )
    said = [f"{examples.title}{' (rendered data)' if examples.rendered else ''}: {size}."]
    if examples.has_subjects:
        said.append(f"Subjects include: {', '.join(list(dict.fromkeys(examples.subjects.tolist()))[:3])}")
    said.append("Learnt:")
    for attribute, labels in zip(examples.schema, examples.labels.T, strict=True):
        named = attribute.classes[:_NAMED_CLASSES]
        parts = [f"{name} ({(labels == index).sum():,})" for index, name in enumerate(named)]
        if more := len(attribute.classes) - len(named):
            parts.append(f"and {counted(more, 'more class', 'more classes')}")
        if attribute.scale and attribute.is_number:
            parts = [wording.span(attribute.scale)]
        elif attribute.scale:
            parts.append("in that order")
        missing = int((labels == MISSING).sum())
        said.append(f"  {attribute.name}: {', '.join(parts)}{f'; {missing:,} unlabelled' if missing else ''}")
    if examples.skipped:
        said += ["Not learnt:", *(f"  {name}: {why}" for name, why in examples.skipped.items())]
    return lines(*said)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """An indented table: names in the first column and remarks in the last, with figures between."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    table = []
    for row in rows:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        figures = map(str.__add__, gaps[1:], row[1:-1], strict=False)
        table.append("  ".join(["", row[0] + gaps[0], *figures, row[-1]]).rstrip())
    return table


def _width(text: str) -> int:
    """In a terminal, a Chinese character takes two cells, and a combining accent none."""
    return sum(
        1 + (unicodedata.east_asian_width(each) in "WF") for each in text if not unicodedata.combining(each)
    )


def lines(*texts: str) -> str:
    """Joins those that are not empty. Control characters in users' text would drive the terminal."""
    return "\n".join(_CONTROL.sub(" ", text) for text in texts if text)
