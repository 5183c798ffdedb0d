"""Textual's app, made safe for slow links, busy machines and old terminals."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from rich.control import Control
from textual import events
from textual.app import App
from textual.filter import LineFilter
from textual.geometry import Region
from textual.widget import Widget

from oartui.ui.terminal.driver import AsciiFilter, Driver
from oartui.ui.terminal.keys import KeyQueue
from oartui.ui.terminal.symbols import needs_ascii

Result = TypeVar("Result")

_HEAD_START_SECONDS = 0.0002
"""For the thread that writes to the terminal, which would otherwise wait for the interpreter."""


class TerminalApp(App[Result], inherit_bindings=False):
    def __init__(self) -> None:
        super().__init__(driver_class=Driver)
        self.animation_level = "none"
        self.crash: BaseException | None = None
        self.key_queue = KeyQueue(self)
        self.on_activity: Callable[[], object] = lambda: None
        self._ascii = [AsciiFilter()] if needs_ascii() else []

    def get_line_filters(self) -> Sequence[LineFilter]:
        # Without colour, the inks are already the terminal's own; Textual's filters would paint them grey.
        usual = () if self.no_color else super().get_line_filters()
        return [*usual, *self._ascii]

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent | events.Paste):
            self.on_activity()
        if isinstance(event, events.Resize):
            self._follow_resize(event)
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded and self.screen_stack:
            admitted = self.key_queue.admit(event)
            if admitted is None:
                return
            event = admitted
        await super().on_event(event)

    def _follow_resize(self, event: events.Resize) -> None:
        self.action_repaint()  # it is also sent after ctrl+z, and even the same size may come with cells lost
        # Textual passes it on from a timer, which it skips if the process stalls, and then never sets again.
        if self.screen_stack and event.size != self.size:
            self.screen.post_message(events.Resize(event.size, event.size))

    def action_repaint(self) -> None:
        if isinstance(self._driver, Driver):
            self._driver.frames.forget()
        self.refresh()

    def paint_ahead(self, widget: Widget, lines: range) -> None:
        """Writes lines that were just marked dirty. Textual's frame comes later, and then has nothing to add."""
        is_covered = widget.screen is not self.screen or len(self._notifications) > 0
        if is_covered or not isinstance(self._driver, Driver):
            return
        left, top, width, _ = widget.region
        strips = widget.render_lines(Region(0, lines.start, width, len(lines)))
        moves = [Control.move_to(left, top + y) for y in lines]
        frame = "".join(f"{move}{strip.render(self.console)}" for move, strip in zip(moves, strips, strict=True))
        self._driver.write(f"{frame}{Control.move_to(*self.cursor_position)}")
        time.sleep(_HEAD_START_SECONDS)

    def _handle_exception(self, error: Exception) -> None:
        self.crash = self.crash or error
        super()._handle_exception(error)

    def _fatal_error(self) -> None:
        """Textual would print local variables, which may hold the user's environment."""
        self._close_messages_no_wait()
