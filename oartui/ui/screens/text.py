"""A full screen of text: the help, a job's fields or script, the commands run, the answers to an action."""

from collections.abc import Callable

from textual.app import ComposeResult

from oartui.ui.screens.base import KeyedScreen
from oartui.ui.spans import Line, paragraph, span
from oartui.ui.widgets.canvas import Drawing
from oartui.ui.widgets.pages import Pages

MakeLines = Callable[[int], list[Line]]


class TextScreen(KeyedScreen):
    HINTS = ("forward", "close")

    def __init__(self, title: str, make_lines: MakeLines | None = None, from_end: bool = False) -> None:
        super().__init__()
        self.pages = Pages("text")
        self.pages.is_active = True
        self.show(title, make_lines or (lambda width: paragraph("Asking…", width, "muted")))
        self.pages.scroll_to_edge(from_end)

    def compose(self) -> ComposeResult:
        yield self.pages
        yield Drawing(self.draw_footer, "footer")

    @property
    def scrolled(self) -> Pages:
        return self.pages

    def show(self, title: str, make_lines: MakeLines) -> None:
        self.pages.show([span(title, "strong")], make_lines)
