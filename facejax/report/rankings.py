"""A ranking of runs as tables of text, which the page, the LaTeX and the terminal then only lay out."""

import dataclasses
from collections.abc import Sequence

from facejax.evaluation.comparison import Published, Standing, figure
from facejax.evaluation.errors import leading_number, merit
from facejax.report import wording
from facejax.report.wording import (
    SOURCE_METRICS,
    amount,
    amount_range,
    decimal,
    duration,
    percent,
    percent_range,
)

_NAMES = {metric.key: metric.name for metric in SOURCE_METRICS} | {
    f"{metric.key}_binary": f"{metric.name}, 0/1 form" for metric in SOURCE_METRICS if metric.binary
}


@dataclasses.dataclass(frozen=True)
class Sheet:
    title: str
    rows: list[list[str]]  # the header first


@dataclasses.dataclass(frozen=True)
class Ranking:
    standings: Sequence[Standing]
    title: str
    verdict: str
    cautions: list[str]
    scores: Sheet
    errors: Sheet | None
    details: list[Sheet]
    published: Sheet | None


def ranking(standings: Sequence[Standing], published: Published | None) -> Ranking:
    summary = standings[0].entry.summary
    tested = wording.photos_of_people(summary["examples"], summary["subjects"], wording.noun(summary))
    title = f"{wording.data_title(summary)}, with a test set of {tested}"
    if not summary["protocol"]["separates_subjects"]:
        title += ", not split by person"
    by_attribute = [
        [
            name
            if figures["examples"] == summary["examples"]
            else f"{name} ({figures['examples']:,} tested)",
            *(percent(figure(standing.entry.summary, f"{name}/accuracy")) for standing in standings),
        ]
        for name, figures in summary["attributes"].items()
    ]
    by_metric = [
        [name, *(decimal(standing.entry.summary[key]) for standing in standings)]
        for key, name in _NAMES.items()
    ]
    names = [standing.entry.name for standing in standings]
    return Ranking(
        standings=standings,
        title=title,
        verdict=_verdict(standings),
        cautions=_cautions(standings),
        scores=_scores(standings),
        errors=_errors(standings),
        details=[
            Sheet("Accuracy by attribute", [["Attribute", *names], *by_attribute]),
            Sheet("Multi-label metrics", [["Metric", *names], *by_metric]),
        ]
        if by_attribute
        else [],
        published=_beside_published(standings, published) if published else None,
    )


def _errors(standings: Sequence[Standing]) -> Sheet | None:
    rows = [
        [
            f"{name}: {standing.entry.name}",
            amount(own["mae"]),
            amount_range(own["mae_interval"]),
            amount(own["mae_baseline"]),
            percent(own["covered"]),
        ]
        for name in wording.measured(standings[0].entry.summary)
        for standing in standings
        if (own := wording.measured(standing.entry.summary).get(name))
    ]
    header = ["Attribute and run", "Error", "95% interval", "Baseline", "In its 90% interval"]
    return Sheet("Mean absolute error", [header, *rows]) if rows else None


def _verdict(standings: Sequence[Standing]) -> str:
    best, *others = standings
    score = wording.score(best.entry.summary)
    if merit(best.entry.summary) is None:
        return "This test set has no labels, so its runs are not ranked."
    if not others:
        return f"{best.entry.name} scores {score}, and no other run has this test set."
    lead = f"{best.entry.name} has the highest mean accuracy, {score}"
    if leading_number(best.entry.summary):
        lead = f"{best.entry.name} is the closest, with {score}"
    if close := [other.entry.name for other in others if not other.holds]:
        return f"{lead}, but this test set cannot tell it from {' or '.join(close)}."
    return f"{lead}, and its lead over every other run holds up."


def _cautions(standings: Sequence[Standing]) -> list[str]:
    """Each caution once, with the runs named unless it is true of all."""
    runs: dict[str, list[str]] = {}
    for standing in standings:
        for caution in wording.cautions(standing.entry.summary):
            runs.setdefault(caution, []).append(standing.entry.name)
    return [
        caution if len(names) >= len(standings) else f"{', '.join(names)}: {caution}"
        for caution, names in runs.items()
    ]


def _scores(standings: Sequence[Standing]) -> Sheet:
    best = standings[0].entry.summary
    number = leading_number(best)
    headings = (
        [f"Error in {number}", "95% interval", "In its 90% interval"]
        if number
        else ["Accuracy", "95% interval", "Balanced"]
    )
    rows = [["Run", *headings, "Training", "Prediction", "Against the best"]]
    for standing in standings:
        summary = standing.entry.summary
        if number:
            own = summary["numbers"][number]
            row = [amount(own["mae"]), amount_range(own["mae_interval"]), percent(own["covered"])]
        else:
            row = [percent(summary["mean_accuracy"]), percent_range(summary["mean_accuracy_interval"])]
            row.append(percent(summary["mean_balanced_accuracy"]))
        row += [duration(summary["seconds"].get(stage)) for stage in ("training", "prediction")]
        rows.append([standing.entry.name, *row, _against_best(standing)])
    if number:
        return Sheet(
            "Scores", [*rows, ["(median)", amount(best["numbers"][number]["mae_baseline"]), *[""] * 5]]
        )
    accuracy, balanced = (percent(best[f"mean_{key}_baseline"]) for key in ("accuracy", "balanced_accuracy"))
    return Sheet("Scores", [*rows, ["(commonest class)", accuracy, "", balanced, "", "", ""]])


def _against_best(standing: Standing) -> str:
    if standing.gap is None or standing.p_value is None:
        return ""
    p_value = "p < 0.001" if standing.p_value < 0.001 else f"p = {standing.p_value:.3f}"
    gap = (
        f"+{amount(abs(standing.gap))}"
        if leading_number(standing.entry.summary)
        else f"{100 * standing.gap:+.1f} points"
    )
    return f"{gap}, {'holds up' if standing.holds else 'may be chance'} ({p_value})"


def _beside_published(standings: Sequence[Standing], published: Published) -> Sheet | None:
    rows = [
        [
            standing.entry.name,
            _NAMES.get(key, key.replace("/", ": ")),
            decimal(figure(standing.entry.summary, key)),
            f"{value:g}",
        ]
        for standing in standings
        for key, value in published.figures.get(standing.entry.name, {}).items()
    ]
    title = f"Beside the figures published by {published.source}, which are theirs and not measured here"
    return Sheet(title, [["Run", "Metric", "Ours", "Theirs (published)"], *rows]) if rows else None
