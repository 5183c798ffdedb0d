"""Small screens over the jobs: a question, and a list to choose from."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.geometry import Size

from oartui.model.errors import InputError
from oartui.ui.screens.base import KeyedScreen, key_name
from oartui.ui.spans import Line, Painted, cut, fit, paragraph, span
from oartui.ui.widgets.canvas import Canvas, Drawing, plain
from oartui.ui.widgets.field import Field


class Dialog(KeyedScreen):
    DEFAULT_CLASSES = "dialog"


class Snug(Drawing):
    """As tall as its lines."""

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.draw(width, max(viewport.height - 2, 1)))


class Confirm(Dialog):
    """Only `y` says yes. Enter, which people press without reading, says no."""

    def __init__(self, question: str, remarks: Sequence[tuple[str, str]], yes: str, then: Callable[[], None]) -> None:
        super().__init__()
        self._question, self._remarks, self._yes, self._then = question, remarks, yes, then

    def compose(self) -> ComposeResult:
        with Vertical(classes="box"):
            yield Snug(self._draw, "question")

    def _draw(self, width: int, height: int) -> list[Painted]:
        lines = paragraph(self._question, width, "strong")
        lines += [line for text, ink in self._remarks for line in paragraph(text, width, ink)]
        keys: Line = [
            (" y", "key"),
            span(f" {self._yes}    "),
            ("n", "key"),
            (" or ", ""),
            ("enter", "key"),
            (" No", ""),
        ]
        return plain([*[*lines, []][: max(height - 1, 1)], keys])

    async def take(self, event: events.Key | events.Paste) -> None:
        if key_name(event) in ("y", "Y"):
            self._answer(yes=True)
        elif key_name(event) in ("n", "N", "q", "enter", "escape"):
            self._answer(yes=False)

    def on_click(self, event: events.Click) -> None:
        if isinstance(event.widget, Snug) and event.screen_y == event.widget.region.bottom - 1:
            self._answer(yes=event.screen_x - event.widget.region.x < len(self._yes) + 4)

    def _answer(self, yes: bool) -> None:
        if self.is_active:
            self.leave()
            if yes:
                self._then()


@dataclass(frozen=True, slots=True)
class Choice:
    label: str
    then: Callable[[], object]
    key: str = ""
    note: str = ""


class ChoiceList(Canvas):
    def __init__(self, choices: Sequence[Choice], cursor: int) -> None:
        super().__init__("choices")
        self.choices = self.all_choices = choices
        self.cursor = cursor
        self.top = 0

    @property
    def page(self) -> int:
        return max(self.size.height, 1)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return max(min(len(self.all_choices), viewport.height - 7, 16), 1)

    def scroll_by(self, rows: int) -> None:
        self.cursor = max(min(self.cursor + rows, len(self.choices) - 1), 0)
        self.redraw()

    def scroll_to_edge(self, end: bool) -> None:
        self.scroll_by(len(self.choices) if end else -len(self.choices))

    def draw(self, width: int, height: int) -> list[Painted]:
        self.top = max(min(self.top, self.cursor), self.cursor - height + 1)
        key_width = max(len(choice.key) for choice in self.all_choices) + 3
        lines: list[Painted] = []
        for position, choice in enumerate(self.choices[self.top : self.top + height], self.top):
            key, note = ("", "") if position == self.cursor else ("key", "muted")
            label = [*fit([span(" " + choice.key, key)], key_width), span(choice.label), span("  " + choice.note, note)]
            lines.append((cut(label, width), "cursor" if position == self.cursor else ""))
        return lines or plain(paragraph("Nothing matches.", width, "muted"))


class Chooser(Dialog):
    """Choose with the arrows and Enter, and either by each choice's key or by typing to narrow the list."""

    def __init__(
        self,
        title: str,
        choices: Sequence[Choice],
        cursor: int = 0,
        search: bool = False,
        cancelled: Callable[[], object] = lambda: None,
    ) -> None:
        super().__init__()
        self._title, self._cancelled = title, cancelled
        self._list = ChoiceList(choices, cursor)
        self._search = Field(placeholder=title, id="search") if search else None

    def compose(self) -> ComposeResult:
        with Vertical(classes="box"):
            yield self._search or Snug(lambda width, height: plain(paragraph(self._title, width, "strong")))
            yield self._list

    def on_mount(self) -> None:
        self.set_focus(self._search)

    @property
    def scrolled(self) -> ChoiceList:
        return self._list

    async def take(self, event: events.Key | events.Paste) -> None:
        key, choices = key_name(event), self._list.choices
        keyed = None if self._search else next((choice for choice in choices if key and choice.key == key), None)
        if keyed or (key == "enter" and choices):
            await self._choose(keyed or choices[self._list.cursor])
        elif self._search is None or key in ("up", "down", "pageup", "pagedown", "escape"):
            await super().take(event)
        else:
            await self._search.edit(event)
            words = self._search.value.lower().split()
            self._list.choices = [
                choice
                for choice in self._list.all_choices
                if all(word in f"{choice.label} {choice.note}".lower() for word in words)
            ]
            self._list.scroll_to_edge(end=False)

    async def on_click(self, event: events.Click) -> None:
        position = self._list.top + event.screen_y - self._list.region.y
        if event.widget is self._list and position < len(self._list.choices) and self.is_active:
            await self._choose(self._list.choices[position])

    async def _choose(self, choice: Choice) -> None:
        self.leave()
        if inspect.isawaitable(outcome := choice.then()):
            await outcome

    def do_back(self) -> None:
        self.leave()
        self._cancelled()

    do_close = do_back


class Prompt(Dialog):
    """Asks for a line of text. If `then` raises `InputError`, the dialog stays, with the text."""

    def __init__(self, question: str, text: str, then: Callable[[str], None]) -> None:
        super().__init__()
        self._question, self._then = question, then
        self._field = Field(text)
        self._problem = ""
        self._hint = Snug(self._draw_hint)

    def compose(self) -> ComposeResult:
        with Vertical(classes="box"):
            yield Snug(lambda width, height: plain(paragraph(self._question, width, "strong")))
            yield from (self._field, self._hint)

    def on_mount(self) -> None:
        self.set_focus(self._field)
        self._field.select_all()

    def _draw_hint(self, width: int, height: int) -> list[Painted]:
        keys: Line = [(" enter", "key"), (" Send    ", ""), ("esc", "key"), (" Cancel", "")]
        return plain([*paragraph(self._problem, width, "bad"), keys])

    async def take(self, event: events.Key | events.Paste) -> None:
        if key_name(event) == "escape":
            self.leave()
        elif key_name(event) != "enter":
            await self._field.edit(event)
        else:
            try:
                self._then(self._field.value)
                self.leave()
            except InputError as error:
                self._problem = str(error)
                self._hint.refresh(layout=True)
                self._hint.on_resize()
