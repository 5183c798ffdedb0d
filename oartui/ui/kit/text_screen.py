"""A full screen of text: the help, a job's fields or script, the commands run, the answers to an action."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult

from oartui.model.errors import OartuiError
from oartui.ui.kit.canvas import Drawing
from oartui.ui.kit.commands import TEXT
from oartui.ui.kit.context import Context
from oartui.ui.kit.keymap import bindings_for
from oartui.ui.kit.pages import Pages
from oartui.ui.kit.screen import KeyedScreen
from oartui.ui.kit.spans import Line, paragraph, span

MakeLines = Callable[[int], list[Line]]


class TextScreen(KeyedScreen):
    BINDINGS: ClassVar = [*bindings_for(TEXT)]
    HINTS = ("forward", "close")

    def __init__(
        self, context: Context, title: str, make_lines: MakeLines | None = None, from_end: bool = False
    ) -> None:
        super().__init__(context)
        self._heading = [span(title, "strong")]
        self.pages = Pages("text")
        self.pages.is_active = True
        self.show(make_lines or (lambda width: paragraph("Asking…", width, "muted")))
        self.pages.scroll_to_edge(from_end)

    def compose(self) -> ComposeResult:
        yield self.pages
        yield Drawing(self.draw_footer, "footer")

    @property
    def scrolled(self) -> Pages:
        return self.pages

    def show(self, make_lines: MakeLines) -> None:
        self.pages.show(self._heading, make_lines)

    def show_error(self, error: OartuiError) -> None:
        self.show(lambda width: paragraph(str(error), width, "bad"))
