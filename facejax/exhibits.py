"""What a method may show in the report, as plain data, so that the report knows no method."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np


@dataclasses.dataclass(frozen=True)
class Curves:
    title: str
    caption: str
    x_label: str
    y_label: str
    series: Mapping[str, tuple[Sequence[float], Sequence[float]]]  # name to (x, y)
    log_x: bool = False
    marked_x: float | None = None  # a choice that was read off the curve
    spans: Mapping[str, tuple[float, float]] = dataclasses.field(default_factory=dict)  # named stretches of x
    band: tuple[Sequence[float], Sequence[float]] | None = None  # below and above the first series
    personal: bool = False  # it is of one face, or names one


@dataclasses.dataclass(frozen=True)
class Pictures:
    title: str
    caption: str
    pictures: Sequence[tuple[str, np.ndarray]]  # a name and a uint8 grey or RGB image


@dataclasses.dataclass(frozen=True)
class Table:
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    personal: bool = False  # it names files or people


@dataclasses.dataclass(frozen=True)
class Node:
    text: str
    branches: Sequence[tuple[str, Node]] = ()  # an answer and where it leads


@dataclasses.dataclass(frozen=True)
class Tree:
    title: str
    caption: str
    root: Node


Exhibit = Curves | Pictures | Table | Tree


def impersonal(exhibits: Sequence[Exhibit]) -> list[Exhibit]:
    """Those that may be shared. Every picture is a face or made of faces."""
    return [
        exhibit
        for exhibit in exhibits
        if not (isinstance(exhibit, Pictures) or getattr(exhibit, "personal", False))
    ]
