"""The sheets of an .xlsx file as rows of text, as a spreadsheet shows them."""

import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.worksheet.cell_range import CellRange

from facejax.data.limits import MOST_MERGED_CELLS, check_bytes, check_limit, check_shape
from facejax.data.spelling import tidy, trimmed
from facejax.errors import FacejaxError

_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


def read_sheets(path: Path) -> dict[str, list[tuple[int, list[str]]]]:
    """By visible sheet, each filled row's number and cells."""
    try:
        _check_size(path)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            workbook = openpyxl.load_workbook(path, data_only=True)
        return {
            sheet.title: _sheet_rows(path, sheet)
            for sheet in workbook.worksheets
            if sheet.sheet_state == "visible"
        }
    except FacejaxError, PermissionError:
        raise
    except Exception as error:  # a damaged workbook fails in the zip, XML or openpyxl's own code
        raise FacejaxError(f"{path} is not a readable workbook. Save it again as .xlsx or CSV.") from error


def _check_size(path: Path) -> None:
    """Before openpyxl makes an object of every cell, and of every empty one in a merged range."""
    with zipfile.ZipFile(path) as archive:
        parts = [item for item in archive.infolist() if ".xml" in item.filename]
        check_bytes(path, sum(item.file_size for item in parts))
        sizes = [
            CellRange(span.decode()).size for item in parts for span in _MERGED.findall(archive.read(item))
        ]
    merged = sum(size["rows"] * size["columns"] for size in sizes)
    check_limit(path, merged, MOST_MERGED_CELLS, "merged cells", "Unmerge them, or save it as CSV.")


def _sheet_rows(path: Path, sheet: Any) -> list[tuple[int, list[str]]]:
    # `iter_rows` would make every cell up to the furthest formatted one, which can be billions.
    texts = {place: _shown(cell) for place, cell in sheet._cells.items() if cell.value is not None}
    for merged in sheet.merged_cells.ranges:  # a label merged down several rows belongs to each
        for row in range(merged.min_row, merged.max_row + 1):
            texts[row, merged.min_col] = texts.get((merged.min_row, merged.min_col), "")
    check_shape(path, len({row for row, _ in texts}), max((column for _, column in texts), default=0))
    rows: dict[int, list[str]] = {}
    for (row, column), text in sorted(texts.items()):
        cells = rows.setdefault(row, [])
        cells.extend([""] * (column - 1 - len(cells)) + [text])
    return [(number, cells) for number, cells in rows.items() if any(cells)]


def _shown(cell: Any) -> str:
    """A cell's text as the spreadsheet shows it: 7 in the format 000 is 007."""
    if isinstance(cell.value, bool):
        return str(cell.value).upper()
    if isinstance(cell.value, int | float) and re.fullmatch("0+", cell.number_format):
        return tidy(str(cell.value)).zfill(len(cell.number_format))
    return trimmed(str(cell.value))
