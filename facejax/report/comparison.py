"""What `facejax compare` writes: a page, a CSV file, LaTeX tables and the terminal's table."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from facejax.evaluation.comparison import Entry, Published, figure, rank
from facejax.evaluation.metrics import count_tested
from facejax.report import latex, matrices, terminal, wording
from facejax.report.html import write_page
from facejax.report.rankings import Ranking, ranking
from facejax.report.tables import write_csv

_APART = "Runs in different tables have different test sets, and are not ranked against each other."


def write_comparison(folder: Path, entries: Sequence[Entry], published: Published | None = None) -> str:
    """Writes comparison.html, .csv and .tex into `folder`, and returns the text for the terminal."""
    # Counted from the predictions, since a stored metrics.json may include unlabelled examples in its counts.
    entries = [
        dataclasses.replace(entry, summary=entry.summary | count_tested(entry.predictions))
        for entry in entries
    ]
    rankings = [ranking(standings, published) for standings in rank(entries)]
    apart = _APART if len(rankings) > 1 else ""
    sections = [(item, _two_triangles(item)) for item in rankings]
    write_page(folder / "comparison.html", "comparison.html", sections=sections, apart=apart)
    records = _records(rankings, published)
    header = list(dict.fromkeys(key for record in records for key in record))
    write_csv(folder / "comparison.csv", header, [[record.get(key) for key in header] for record in records])
    latex.write_tables(folder / "comparison.tex", rankings)
    return "\n\n".join(filter(None, [*map(_text, rankings), apart]))


def _two_triangles(item: Ranking) -> matrices.HeatMap | None:
    # Reversed, so that the best run of a method is the one that stays.
    runs = {standing.entry.summary["title"]: standing.entry.predictions for standing in item.standings[::-1]}
    if {"RN-MT", "RN-Ens"} <= set(runs) and item.standings[0].entry.summary["attributes"]:
        return matrices.heat_map(runs["RN-MT"], runs["RN-Ens"])
    return None


def _text(item: Ranking) -> str:
    said = [item.title, *terminal.aligned(item.scores.rows), item.verdict]
    if item.errors:
        said += [f"{item.errors.title}:", *terminal.aligned([[*row, ""] for row in item.errors.rows])]
    if item.published:
        said += [f"{item.published.title}:", *terminal.aligned([[*row, ""] for row in item.published.rows])]
    return terminal.lines(*said, *(f"Caution: {caution}" for caution in item.cautions))


def _records(rankings: Sequence[Ranking], published: Published | None) -> list[dict[str, Any]]:
    """A row for each run, unrounded. Published figures get a row of their own, under the run's."""
    records = []
    for number, item in enumerate(rankings, start=1):
        for standing in item.standings:
            name, summary = standing.entry.name, standing.entry.summary
            identity = {"run": name, "method": summary["title"]}
            records.append(
                {
                    "test_set": number,
                    **identity,
                    "source": "facejax",
                    "data": wording.data_title(summary),
                    "protocol": summary["protocol"]["name"],
                    "cautions": " ".join(wording.cautions(summary)),
                    "gap_to_best": standing.gap,
                    "p_value": standing.p_value,
                    "gap_holds": None if standing.p_value is None else standing.holds,
                    **{f"{stage}_seconds": seconds for stage, seconds in summary["seconds"].items()},
                    **_figures(summary),
                }
            )
            if published and name in published.figures:
                source = f"published by {published.source}"
                records.append({**identity, "source": source, **published.figures[name]})
    return records


def _figures(summary: wording.Summary) -> dict[str, Any]:
    figures = {key: summary[key] for key in ("examples", "subjects")}
    for key in ("mean_accuracy", "mean_balanced_accuracy", *(item.key for item in wording.SOURCE_METRICS)):
        figures |= {
            name: summary[name] for name in (key, f"{key}_baseline", f"{key}_binary") if name in summary
        }
        if interval := summary.get(f"{key}_interval"):
            figures[f"{key}_low"], figures[f"{key}_high"] = interval
    keys = [f"{name}/{key}" for name in summary["attributes"] for key in ("accuracy", "balanced_accuracy")]
    for name, own in (summary["attributes"] | summary["numbers"]).items():
        keys += [f"{name}/{key}" for key in ("mae", "mae_baseline", "covered") if key in own]
    return figures | {key: figure(summary, key) for key in keys}
