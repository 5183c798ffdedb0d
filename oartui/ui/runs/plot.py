"""Curves as lines of text, with axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from plotille import Canvas

from oartui.diagnosis.metrics.series import Point
from oartui.model.wording import short_number
from oartui.ui.kit.spans import Line, Span, cut, paragraph, span

INKS = ("accent", "good", "warn", "bad", "held", "strong")
_BLANK = "\u2800"
_LABEL_WIDTH = 10
_INSIDE = 0.9999
"""A point on the far edge would lie outside the canvas."""
_LARGEST = 1e300


@dataclass(frozen=True, slots=True)
class _Range:
    low: float
    high: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "_Range":
        low = min(values)
        high = max(values)
        margin = 0 if high > low else abs(low) / 10 or 1
        return cls(low - margin, high + margin)

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low) * _INSIDE

    def at(self, share: float) -> float:
        return self.low + share * (self.high - self.low)


def plot(curves: Sequence[Sequence[Point]], against: str, is_log: bool, width: int, height: int) -> list[Line]:
    drawn = [_drawable(points, is_log) for points in curves]
    everything = [point for points in drawn for point in points]
    columns = width - _LABEL_WIDTH - 3
    rows = height - 2
    if not everything or columns < 12 or rows < 2:
        why = "There is no room for a plot." if everything else f"It has no {'positive' if is_log else 'finite'} value."
        return paragraph(why, width, "muted")
    xs = _Range.of([x for x, _ in everything])
    ys = _Range.of([y for _, y in everything])
    layers = [_layer(points, xs, ys, columns, rows) for points in drawn]
    labelled = {round(step * (rows - 1) / 4) for step in range(5)} if rows > 8 else {0, rows - 1}
    lines: list[Line] = []
    for row in range(rows):
        value = ys.at(1 - row / (rows - 1))
        label = f"{short_number(10**value if is_log else value)} ┤" if row in labelled else "│"
        lines.append([(label.rjust(_LABEL_WIDTH + 2), "muted"), *_merged([layer[row] for layer in layers])])
    return [*lines, [("└".rjust(_LABEL_WIDTH + 2) + "─" * columns, "muted")], _axis(xs, against, columns, width)]


def _drawable(points: Sequence[Point], is_log: bool) -> list[Point]:
    finite = [(x, y) for x, y in points if abs(x) < _LARGEST and abs(y) < _LARGEST]
    return [(x, math.log10(y)) for x, y in finite if y > 0] if is_log else finite


def _layer(points: Sequence[Point], xs: _Range, ys: _Range, columns: int, rows: int) -> list[str]:
    """Of the points in one column of dots, only the lowest and the highest are drawn."""
    by_column: dict[int, list[float]] = {}
    for x, y in points:
        by_column.setdefault(int(xs.share(x) * columns * 2), []).append(ys.share(y))
    ends = [
        (column / (columns * 2), share)
        for column, shares in by_column.items()
        for share in sorted({min(shares), max(shares)}, key=shares.index)
    ]
    canvas = Canvas(columns, rows)
    for start, end in pairwise([*ends[:1], *ends]):
        canvas.line(*start, *end)
    return str(canvas.plot()).split("\n")


def _merged(layers: Sequence[str]) -> list[Span]:
    """A cell has one colour, so the first curve that passes it gets it."""
    line: list[Span] = []
    for cells in zip(*layers, strict=True):
        cell, ink = next(((cell, ink) for cell, ink in zip(cells, INKS, strict=False) if cell != _BLANK), (" ", ""))
        if line and line[-1][1] == ink:
            line[-1] = (line[-1][0] + cell, ink)
        else:
            line.append((cell, ink))
    return line


def _axis(xs: _Range, against: str, columns: int, width: int) -> Line:
    low = short_number(round(xs.low, 2))
    high = short_number(round(xs.high, 2))
    middle = against.center(max(columns - len(low) - len(high), 0))
    return cut([span(" " * (_LABEL_WIDTH + 2) + low + middle + high, "muted")], width)
