"""The base of every widget here. Textual sends whatever is marked dirty, so this one compares first."""

from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from oartui.ui.spans import Line, width_of

if TYPE_CHECKING:
    from oartui.ui.app import MonitorApp

Painted = tuple[Line, str]
"""A line, and the role that fills its whole width."""


class Canvas(Widget):
    ALLOW_SELECT = False

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._painted: list[Painted] = []

    @property
    def host(self) -> "MonitorApp":
        return cast("MonitorApp", self.app)

    def draw(self, width: int, height: int) -> list[Painted]:
        raise NotImplementedError

    def redraw(self) -> None:
        width, height = self.size
        if not width or not height:
            return
        old, self._painted = self._painted, self.draw(width, height)[:height]
        self._painted += [((), "")] * (height - len(self._painted))
        if len(old) != height:
            self.refresh()
            return
        for y, (before, after) in enumerate(zip(old, self._painted, strict=True)):
            if before != after:
                self.refresh(Region(0, y, _changed_width(before, after, width), 1))

    def on_resize(self) -> None:
        self._painted = []
        self.redraw()

    def render_line(self, y: int) -> Strip:
        if not self._painted:
            self._painted = self.draw(*self.size)
        line, fill = self._painted[y] if y < len(self._painted) else ((), "")
        inks = self.host.inks
        base = inks["page"] + inks[fill]
        segments: list[Segment] = []
        for text, ink in line:
            if isinstance(ink, Style):
                style = base + ink
            elif segments and text.isspace() and not ink and _is_plain(segments[-1].style, base):
                style = segments[-1].style or base  # one colour code fewer on the wire
            else:
                style = base + inks[ink]
            segments.append(Segment(text, style))
        return Strip(segments).adjust_cell_length(self.size.width, base).simplify()

    def text(self) -> list[str]:
        """What is shown, without styles."""
        return ["".join(text for text, _ in line).rstrip() for line, _ in self._painted]


def _is_plain(style: Style | None, base: Style) -> bool:
    return style is not None and style.bgcolor == base.bgcolor and not (style.reverse or style.underline)


def _changed_width(before: Painted, after: Painted, width: int) -> int:
    """Textual sends a line from its left edge, but can stop early."""
    old, new = list(before[0]), list(after[0])
    if before[1] != after[1]:
        return width
    if width_of(old) == width_of(new):
        while old and new and old[-1] == new[-1]:
            del old[-1], new[-1]
    return min(max(width_of(old), width_of(new), 1) + 1, width)


class Drawing(Canvas):
    """A canvas whose lines come from a function of its size."""

    def __init__(self, lines: Callable[[int, int], list[Painted]], id: str | None = None) -> None:
        super().__init__(id)
        self._lines = lines

    def draw(self, width: int, height: int) -> list[Painted]:
        return self._lines(width, height)


def plain(lines: list[Line]) -> list[Painted]:
    return [(line, "") for line in lines]
