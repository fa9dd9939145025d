"""Curves as SVG. A plotting library would take longer to import than the whole page takes to write."""

import dataclasses
import html
import itertools

import numpy as np
from numpy.typing import ArrayLike

from facejax.exhibits import Curves

_COLOURS = ("#1f5fa8", "#d9730d", "#1b8a6b", "#a8479a", "#6b7280", "#b3261e")
_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 336, 6, 182
_MOST_DOTS = 20


def round_step(extent: float) -> float:
    """One, two or five times a power of ten, such that `extent` holds at most six."""
    rough = (extent or 1) / 6
    return next(own for own in np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(rough)) if own >= rough)


@dataclasses.dataclass(frozen=True)
class _Axis:
    limits: tuple[float, float]  # as powers of ten, if `log`
    ends: tuple[int, int]  # in the picture
    ticks: np.ndarray
    log: bool

    @classmethod
    def around(cls, values: np.ndarray, ends: tuple[int, int], log: bool = False) -> _Axis:
        values = np.log10(values[values > 0]) if log else values
        values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        margin = 0.05 * (np.ptp(values) or abs(values[0]) or 1)
        low, high = values.min() - margin, values.max() + margin
        step = round_step(high - low)
        if high - low > 2 and (log or not (values % 1).any()):
            step = max(step, 1)
        ticks = step * np.arange(np.ceil(low / step), np.floor(high / step) + 1) + 0.0
        return cls((low, high), ends, 10**ticks if log else ticks, log)

    def __call__(self, values: ArrayLike) -> np.ndarray:
        own = np.asarray(values, float)
        with np.errstate(all="ignore"):
            return np.interp(np.log10(own) if self.log else own, self.limits, self.ends).round(1)


def svg(curves: Curves) -> str:
    """An <svg> element and its legend, with all text escaped."""
    series = [np.array(points, float) for points in curves.series.values()]
    marked = [] if curves.marked_x is None else [curves.marked_x]
    xs = np.concatenate([*(x for x, _ in series), marked, *curves.spans.values()])
    across = _Axis.around(xs, (_LEFT, _RIGHT), curves.log_x)
    up = _Axis.around(np.concatenate([[], *(y for _, y in series), *(curves.band or ())]), (_BOTTOM, _TOP))

    def points(x: np.ndarray, y: np.ndarray) -> list[str]:
        finite = np.isfinite(x) & np.isfinite(y)
        return [
            place
            for place, _ in itertools.groupby(
                map("{},{}".format, across(x[finite]), up(y[finite]), strict=True)
            )
        ]

    parts = _frame(across, up, curves)
    if curves.band:
        x, (low, high) = series[0][0], np.array(curves.band, float)
        outline = " ".join(points(x, low) + points(x, high)[::-1])
        parts.append(f'<polygon points="{outline}" fill="{_COLOURS[0]}" opacity=".15"/>')
    keys = list(zip(curves.series, itertools.cycle(_COLOURS)))
    for (x, y), (_, colour) in zip(series, keys, strict=True):
        places = points(x, y)
        parts.append(f'<polyline points="{" ".join(places)}" stroke="{colour}"/>')
        if places and len(x) <= _MOST_DOTS:
            parts.append(f'<path class="dots" d="M{"h0M".join(places)}h0" stroke="{colour}"/>')
    for value in marked:
        parts.append(f'<path class="marked" d="M{across(value)} {_TOP}V{_BOTTOM}"/>')
    legend = [
        f'<span><i style="border-color: {colour}"></i>{html.escape(name)}</span>' for name, colour in keys
    ]
    legend += [f'<span><i class="marked"></i>chosen: {value:.3g}</span>' for value in marked]
    return (
        f'<svg class="curves" viewBox="0 0 346 216" role="img" aria-label="{html.escape(curves.title)}">'
        f"{''.join(parts)}</svg>" + f'<p class="legend">{" ".join(legend)}</p>' * (len(legend) > 1)
    )


def _frame(across: _Axis, up: _Axis, curves: Curves) -> list[str]:
    def text(words: str, x: float, y: float, more: str = "") -> str:
        return f'<text x="{x}" y="{y}"{more}>{html.escape(words)}</text>'

    grid = [f"M{x} {_TOP}V{_BOTTOM}" for x in across(across.ticks)]
    grid += [f"M{_LEFT} {y}H{_RIGHT}" for y in up(up.ticks)]
    parts = [
        f'<path class="grid" d="{"".join(grid)}"/>',
        f'<path class="axes" d="M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}"/>',
        *(
            text(f"{tick:.3g}" if across.log else f"{tick:g}", float(across(tick)), _BOTTOM + 13)
            for tick in across.ticks
        ),
        *(text(f"{tick:g}", _LEFT - 5, float(up(tick)) + 3, ' class="end"') for tick in up.ticks),
        text(curves.x_label, (_LEFT + _RIGHT) / 2, _BOTTOM + 28),
        text(curves.y_label, -(_TOP + _BOTTOM) / 2, 16, ' transform="rotate(-90)"'),
    ]
    for number, (name, span) in enumerate(curves.spans.items()):
        start, stop = across(span)
        shade = 0.1 if number % 2 else 0.25
        parts.append(f'<path d="M{start} {_TOP}V{_BOTTOM}H{stop}V{_TOP}" fill="#98a1ad" opacity="{shade}"/>')
        parts.append(text(name, (start + stop) / 2, _TOP + 9))
    return parts
