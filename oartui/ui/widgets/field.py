"""A one-line text field that takes its keys at once, so that they cannot be overtaken."""

from textual import events
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input, Label

from oartui.model.text import one_line

_LINE_END = "⏎"


def _shown(text: str) -> str:
    return one_line(text.replace("\n", _LINE_END))


class Field(Input):
    def __init__(self, value: str = "", placeholder: str = "", id: str | None = None) -> None:
        self._given = value
        super().__init__(_shown(value), placeholder, id=id, compact=True, select_on_focus=False)
        self.cursor_blink = False  # a blinking cursor costs 150 kB a minute

    async def edit(self, event: events.Key | events.Paste) -> None:
        if isinstance(event, events.Paste):
            self.replace(_shown("\n".join(event.text.strip().splitlines())), *self.selection)
        elif event.is_printable and event.character:
            self.replace(event.character, *self.selection)
        elif (active := self.screen.active_bindings.get(event.key)) and active.node is self:
            await self.run_action(active.binding.action)

    def set_text(self, text: str) -> None:
        self._given, self.value = text, _shown(text)
        self.cursor_position = len(self.value)

    @property
    def text(self) -> str:
        """What it was given, control characters and all, for as long as nobody has edited it."""
        return self._given if self.value == _shown(self._given) else self.value.replace(_LINE_END, "\n")


class PromptRow(Horizontal):
    """A labelled field that takes the footer's place while it is open."""

    def __init__(self, label: str, placeholder: str) -> None:
        self._label, self.field = Label(label, markup=False), Field(placeholder=placeholder)
        super().__init__(self._label, self.field)

    def set_label(self, text: str) -> None:
        self._label.update(text)

    def open(self, footer: Widget, text: str) -> None:
        self.field.set_text(text)
        self.display, footer.display = True, False
        self.screen.set_focus(self.field)

    def close(self, footer: Widget) -> None:
        self.display, footer.display = False, True
        self.screen.set_focus(None)
