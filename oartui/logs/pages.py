"""A screenful of a log. A position is a byte offset, so no index of lines is ever built."""

from dataclasses import dataclass

import humanize

from oartui.logs.source import STEP, Source
from oartui.logs.terminal import Line, collapse, rows_gained
from oartui.model.text import decode
from oartui.transport.base import Transport

OPENING_BUDGET = 4 << 20
SCROLLING_BUDGET = 64 << 20
_SHOWN_TAIL = 200
_MOST_LINES = 1500  # nested progress bars fill any number of lines without filling the screen


@dataclass(frozen=True, slots=True)
class Page:
    lines: tuple[Line, ...]
    start: int
    end: int
    size: int
    modified: float

    @property
    def at_end(self) -> bool:
        return self.end >= self.size


class LogFile:
    """Call `source.refresh` first. Every method raises `OSError`."""

    def __init__(self, transport: Transport, path: str) -> None:
        self.source = Source(transport, path)

    def tail(self, rows: int, budget: int = OPENING_BUDGET) -> Page:
        self.source.budget = budget
        lines = self._rows_before(self.source.size, rows)
        return self._page(lines, self.source.size)

    def page(self, start: int, rows: int, budget: int = OPENING_BUDGET) -> Page:
        """From `start` on, or the last page if that is the fuller."""
        self.source.budget = budget
        lines, end = self._rows_from(start, rows)
        if end >= self.source.size and len(lines) < rows and start > 0:
            return self.tail(rows, self.source.budget)
        return self._page(lines, end)

    def moved(self, start: int, rows: int) -> int:
        """The offset that many rows further down, or up if negative."""
        self.source.budget = SCROLLING_BUDGET
        if rows < 0:
            above = self._rows_before(start, -rows)
            return above[0].offset if above else 0
        lines, end = self._rows_from(start, rows + 1)
        return lines[rows].offset if len(lines) > rows and lines[rows].offset > start else end

    def _page(self, lines: list[Line], end: int) -> Page:
        modified = self.source.info.modified if self.source.info else 0
        return Page(tuple(lines), lines[0].offset if lines else 0, end, self.source.size, modified)

    def _rows_before(self, end: int, rows: int) -> list[Line]:
        lines: list[Line] = []
        filled, whole = 0, True
        while end > 0 and filled < rows and whole and len(lines) < _MOST_LINES:
            stop = end - 1 if self.source.read(end - 1, end) == b"\n" else end
            end, whole = self.source.line_start(stop)
            lines.append(Line(end, self._text(end, stop, whole)))
            filled += rows_gained(lines[-1].text)
        return collapse(reversed(lines))[-rows:]

    def _rows_from(self, start: int, rows: int) -> tuple[list[Line], int]:
        lines: list[Line] = []
        filled, whole = 0, True
        while start < self.source.size and filled < rows and whole and len(lines) < _MOST_LINES:
            stop, whole = self.source.line_end(start)
            lines.append(Line(start, self._text(start, stop, True)))
            filled += rows_gained(lines[-1].text)
            start = min(stop + whole, self.source.size)
        return collapse(lines)[:rows], start

    def _text(self, start: int, stop: int, has_start: bool) -> str:
        if stop - start <= 2 * STEP:
            return decode(self._unsplit(self.source.read(start, stop), stop))
        tail = self._unsplit(self.source.read(stop - STEP // 2, stop), stop)
        if b"\r" in tail.rstrip(b"\r"):
            return decode(tail[tail.index(b"\r") :])
        ending = decode(tail)[-_SHOWN_TAIL:]
        size = humanize.naturalsize(stop - start)
        if not has_start or stop == self.source.size:
            return f"\x1b[2m[the end of a line of {'' if has_start else 'over '}{size}]\x1b[0m {ending[-40:]}"
        beginning = decode(self.source.read(start, start + STEP // 2))[:-3].replace("\r", "")
        return f"{beginning}\x1b[0;2m [cut from a line of {size}] \x1b[0m{ending}"

    def _unsplit(self, data: bytes, stop: int) -> bytes:
        """Without a last character or colour code that the job has only half written."""
        if stop < self.source.size:
            return data
        escape = data.rfind(b"\x1b", -24)
        if escape >= 0 and not data[escape + 1 :].strip(b"[0123456789;"):
            return data[:escape]
        for length in (1, 2, 3):
            if len(data) >= length and data[-length] >= 0xC0:
                needed = 2 if data[-length] < 0xE0 else 3 if data[-length] < 0xF0 else 4
                return data[:-length] if length < needed else data
            if len(data) < length or data[-length] < 0x80:
                break
        return data
