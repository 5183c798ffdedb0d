"""What all screens share: keys are looked up in the table of actions and carried out in the order typed."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, Protocol, cast

from textual import events
from textual.app import ComposeResult
from textual.screen import Screen

from oartui.ui.actions import BY_ID, TEXT, Command
from oartui.ui.bars import footer
from oartui.ui.spans import Painted, paragraph
from oartui.ui.widgets.canvas import Canvas, Drawing, plain

if TYPE_CHECKING:
    from oartui.ui.app import MonitorApp

WHEEL_ROWS = 3


class Scrolls(Protocol):
    @property
    def page(self) -> int: ...

    def scroll_by(self, rows: int) -> None: ...

    def scroll_to_edge(self, end: bool) -> None: ...


def key_name(event: events.Key | events.Paste) -> str:
    if isinstance(event, events.Paste):
        return ""
    if event.key == "ctrl+j":  # Enter, typed before the terminal was ours
        return "enter"
    return event.character if event.is_printable and event.character and event.key != "space" else event.key


class KeyedScreen(Screen[None]):
    AUTO_FOCUS = ""
    KIND: ClassVar[str] = TEXT
    HINTS: ClassVar[tuple[str, ...]] = ()
    """The actions in the footer, the most wanted first."""

    @property
    def host(self) -> "MonitorApp":
        return cast("MonitorApp", self.app)

    @property
    def scrolled(self) -> Scrolls | None:
        """What the keys for moving act on."""
        return None

    async def on_event(self, event: events.Event) -> None:
        # Each layout sends its size back through this queue, where an old size and a new one can take turns for ever.
        if isinstance(event, events.Resize) and event.size != self.app.size:
            event = events.Resize(self.app.size, self.app.size)
        await super().on_event(event)

    async def take(self, event: events.Key | events.Paste) -> None:
        """Pasted text is dropped outside a field: its capitals would change jobs."""
        if command := self.host.keymap.command(self.KIND, key_name(event)):
            await self.carry_out(command)

    async def carry_out(self, command: Command) -> None:
        if command.changes and not self.host.may_change():
            return
        method = self.method_for(command)
        if method and inspect.isawaitable(outcome := method()):
            await outcome

    def method_for(self, command: Command) -> Callable[[], object] | None:
        return getattr(self, f"do_{command.id}", None) or getattr(self.host, f"do_{command.id}", None)

    def update(self) -> None:
        """The jobs or the clock have moved on."""

    def redraw(self) -> None:
        for canvas in self.query(Canvas):
            canvas.redraw()

    def draw_footer(self, width: int, height: int) -> list[Painted]:
        host = self.host
        commands = [BY_ID[name] for name in self.HINTS if host.keymap.all_shown(name)]
        hints = [
            (host.keymap.shown(command.id), self.label_of(command))
            for command in commands
            if not (command.changes and host.is_read_only)
        ]
        return [footer(hints, width, kept_last=min(len(hints), 2))]

    def label_of(self, command: Command) -> str:
        return "Back" if command.id == "close" else command.label or ""

    def _move_by(self, rows: int = 0, pages: float = 0) -> None:
        if (target := self.scrolled) is not None:
            target.scroll_by(rows + int(pages * max(target.page, 2)) if target.page > 1 else rows + round(pages))

    def do_down(self) -> None:
        self._move_by(1)

    def do_up(self) -> None:
        self._move_by(-1)

    def do_page_down(self) -> None:
        self._move_by(pages=1)

    def do_page_up(self) -> None:
        self._move_by(pages=-1)

    do_forward, do_backward = do_page_down, do_page_up

    def do_half_down(self) -> None:
        self._move_by(pages=0.5)

    def do_half_up(self) -> None:
        self._move_by(pages=-0.5)

    def do_top(self) -> None:
        if (target := self.scrolled) is not None:
            target.scroll_to_edge(end=False)

    def do_bottom(self) -> None:
        if (target := self.scrolled) is not None:
            target.scroll_to_edge(end=True)

    def do_back(self) -> None:
        self.leave()

    def do_close(self) -> None:
        self.leave()

    def leave(self) -> None:
        if self.is_active:
            self.app.pop_screen()

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._wheel(event, WHEEL_ROWS)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._wheel(event, -WHEEL_ROWS)

    def _wheel(self, event: events.MouseEvent, rows: int) -> None:
        if scroll_by := getattr(event.widget, "scroll_by", None):
            scroll_by(rows)
        else:
            self._move_by(rows)


class Notice(KeyedScreen):
    """Stands in until there is a cluster to show."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text

    def compose(self) -> ComposeResult:
        yield Drawing(lambda width, height: plain([[], *paragraph(self._text, width, "muted", 2)]), "text")

    def leave(self) -> None:
        self.host.do_quit()
