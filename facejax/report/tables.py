"""CSV files that are safe to open in a spreadsheet. `predict` imports this, so it stays light."""

import csv
import itertools
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from facejax.data.schema import MISSING, Schema
from facejax.evaluation.estimates import label_columns
from facejax.evaluation.predictions import Predictions
from facejax.runtime.storage import atomically

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@].", re.DOTALL)
_NUMBER = re.compile(r"[+-](\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with (
        atomically(path) as written,
        # A file's name may hold bytes that are not UTF-8.
        written.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        write_rows(file, header, rows)


def write_rows(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """None becomes an empty cell. Text that a spreadsheet would run gets an apostrophe in front."""
    csv.writer(file).writerows(map(_harmless, row) for row in itertools.chain([header], rows))


def _harmless(cell: object) -> str:
    text = "" if cell is None else str(cell)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def label_header(schema: Schema) -> list[str]:
    return [heading for attribute in schema for heading in attribute.headings]


def write_predictions(path: Path, predictions: Predictions) -> None:
    cells = label_columns(
        predictions.schema, predictions.scores, predictions.probabilities, predictions.estimates
    )
    table: dict[str, Any] = {
        "path": predictions.paths,
        "subject": predictions.subjects,
        "fold": predictions.folds,
    }
    for attribute, labels, values in zip(
        predictions.schema, predictions.truth.T, predictions.values.T, strict=True
    ):
        name, confidence, *ends = attribute.headings
        table |= {name: cells[name], confidence: [f"{share:.4f}" for share in cells[confidence]]}
        table[f"{name}_true"] = (
            ["" if math.isnan(value) else attribute.label(value) for value in values.tolist()]
            if attribute.is_number
            else ["" if label == MISSING else attribute.label(label) for label in labels.tolist()]
        )
        table |= {end: cells[end] for end in ends}
    write_csv(path, list(table), zip(*table.values(), strict=True))
