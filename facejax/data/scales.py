"""Which columns hold numbers or ordered classes, and the scale that each gets."""

import collections
import re
from collections.abc import Sequence

import numpy as np

from facejax.data.schema import MISSING, Attribute, Scale
from facejax.data.spelling import bare, folded, words

MAX_NUMERIC_CLASSES = 12
STRAY = "far from the rest, like a slip or a code for unknown. Correct or empty each"

_MOST_BINS, _PEOPLE_PER_BIN = 12, 10
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d\d?)?)(y|mo|cm|mm|m|kg|lb|deg|°|%)?")
_LONG_UNITS = re.compile(r"(?<=y)(ears?(old)?|rs?|o)$|(?<=mo)nths?$|(?<=deg)rees?$|(?<=lb)s$")
_UNKNOWN = {"", "unknown", "unk", "na", "nan", "none", "null", "missing", "notknown", "notgiven"}
_CODE_WORDS = {"class", "code", "category", "type", "id", "cluster"}
_MEASURES = {
    *("age", "years", "rating", "rated", "score", "grade", "stars", "rank", "scale", "likert", "level"),
    *("intensity", "severity", "quality", "attractiveness", "trustworthiness", "valence", "arousal"),
}
_LADDERS = [
    ladder.split()
    for ladder in (
        "none verylow low mid medium moderate high veryhigh",
        "none absent slight mild weak light moderate medium strong heavy severe extreme",
        "verybad verypoor bad poor fair average good verygood excellent",
        "tiny small medium large huge",
        "bald short medium long",
        "never rarely sometimes often always",
        "stronglydisagree disagree neutral agree stronglyagree",
        "baby infant toddler child teen teenager young youngadult adult middle middleaged old senior elderly",
    )
]
_BAND = re.compile(r"[(\[]?(\d+(?:\.\d+)?)(?:(?:-|\u2013|to|,|_)\d+(?:\.\d+)?[)\]]?|s)(?:years)?")
_FIRST_BAND = re.compile(r"(?:<=?|≤|under|below|lessthan|upto)\d+(?:years)?")
_LAST_BAND = re.compile(r"(?:>=?|≥|over|above|morethan)\d+(?:years)?|\d+(?:\+|plus|(?:and|or)(?:over|more))")


def quantity(cell: str) -> tuple[float, str]:
    """The number, or NaN, and its unit."""
    match = _NUMBER.fullmatch(_LONG_UNITS.sub("", re.sub(r"(?<=\d),(?!\d{3}(?!\d))", ".", folded(cell))))
    return (float(match[1]), match[2] or "") if match else (np.nan, "")


def numbers_of(cells: Sequence[str]) -> np.ndarray:
    read = {cell: quantity(cell)[0] for cell in set(cells)}
    return np.array([read[cell] for cell in cells], float)


def is_unknown(cell: str) -> bool:
    return bare(cell) in _UNKNOWN and "#" not in cell


def holds_numbers(name: str, cells: Sequence[str], subjects: Sequence[str]) -> bool:
    """Whether the cells are numbers, and too many to be classes."""
    distinct = [cell for cell in set(cells) if not is_unknown(cell)]
    count = int(np.isfinite(numbers_of(distinct)).sum())
    if count <= 0.8 * len(distinct) or _CODE_WORDS.intersection(words(name)):
        return False
    labelled = [
        (subject or row, cell)
        for row, (subject, cell) in enumerate(zip(subjects, cells, strict=True))
        if cell
    ]
    # Nine ages among ten people are numbers, however many photos each person has.
    size = len(set(labelled)) if _MEASURES.intersection(words(name)) else len(labelled)
    return count > MAX_NUMERIC_CLASSES or count > max(4, 0.6 * size)


def faults(cells: Sequence[str], far_too: bool) -> dict[str, set[str]]:
    """The cells that spoil a column of numbers, under what to do about them."""
    read = {cell: quantity(cell) for cell in set(cells) if not is_unknown(cell)}
    numbers = {cell: number for cell, (number, _) in read.items() if np.isfinite(number)}
    units = collections.Counter(unit for _, unit in read.values() if unit)
    codes = {cell for cell, number in numbers.items() if re.fullmatch(r"-1|-9|-?9{2,}", f"{number:.15g}")}
    others = np.array([numbers[cell] for cell in cells if cell in numbers and cell not in codes])
    strays = set()
    if len(others) and np.ptp(others):
        low, high = np.quantile(others, [0.05, 0.95], method="nearest")
        for cell, number in numbers.items():
            beyond = max(others.min() - number, number - others.max())
            if (cell in codes and (beyond > np.ptp(others) or number < 0 <= others.min())) or (
                far_too and high > low and max(low - number, number - high) > 5 * (high - low)
            ):
                strays.add(cell)
    return {
        "not a plain number. Correct or empty each": set(read) - set(numbers),
        "in mixed units. Convert each": {
            cell
            for cell, (_, unit) in read.items()
            if unit and unit != min(units, key=lambda u: (-units[u], u))
        },
        STRAY: strays,
    }


def binned(name: str, values: np.ndarray, people: int) -> Attribute:
    """Bins with about as many of `values` each. Even a lone value, or none, gets two."""
    distinct = np.unique(values)
    if len(distinct) < 2:
        only = float(distinct.sum())
        return Attribute(name, (f"under {only:.10g}", f"{only:.10g}"), Scale(only, ((only,) * 3,) * 2, 10))
    count = int(np.clip(people // _PEOPLE_PER_BIN, 3, _MOST_BINS))
    starts = np.quantile(values, np.arange(1, count) / count, method="higher")
    # A commonest value that is also the least, such as 0, still leaves two bins.
    starts = np.unique(np.maximum(starts, distinct[1]))
    places = np.searchsorted(starts, values, side="right")
    members = [values[places == place] for place in range(len(starts) + 1)]
    bins = tuple((float(own.min()), float(np.median(own)), float(own.max())) for own in members)
    finest = max(0, 3 - int(np.floor(np.log10(np.ptp(distinct)))))
    decimals = next((own for own in range(finest) if (distinct.round(own) == distinct).all()), finest)
    names = tuple(
        f"{least:.10g} to {most:.10g}" if least < most else f"{least:.10g}" for least, _, most in bins
    )
    return Attribute(name, names, Scale(float(np.median(values)), bins, decimals))


def bin_indices(attribute: Attribute, values: np.ndarray) -> np.ndarray:
    assert attribute.scale
    starts = [least for least, _, _ in attribute.scale.bins[1:]]
    return np.where(np.isnan(values), MISSING, np.searchsorted(starts, values, "right"))


def middle_step(steps: np.ndarray) -> Scale:
    """The scale of ordered classes, from their indices."""
    return Scale(int(np.sort(steps)[len(steps) // 2]) if len(steps) else 0)


def in_order(name: str, classes: Sequence[str], asked: bool) -> tuple[str, ...] | None:
    """The classes from least to most, if they have an order. Whole numbers may be codes: the name tells."""
    if len(classes) < 3 and not asked:
        return None
    numbers = numbers_of(classes)
    if np.isfinite(numbers).all():
        is_measure = _MEASURES.intersection(words(name)) and not _CODE_WORDS.intersection(words(name))
        return (
            tuple(classes[at] for at in numbers.argsort())
            if asked or is_measure or (numbers % 1).any()
            else None
        )
    starts = [_band_start(folded(each)) for each in classes]
    if not np.isnan(starts).any() and len(set(starts)) == len(starts):
        return tuple(classes[at] for at in np.argsort(starts))
    for ladder in _LADDERS:
        if all(bare(each) in ladder for each in classes):
            return tuple(sorted(classes, key=lambda each: ladder.index(bare(each))))
    return tuple(classes) if asked else None


def _band_start(text: str) -> float:
    if match := _BAND.fullmatch(text):
        return float(match[1])
    return -np.inf if _FIRST_BAND.fullmatch(text) else np.inf if _LAST_BAND.fullmatch(text) else np.nan
