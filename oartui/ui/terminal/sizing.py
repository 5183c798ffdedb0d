"""A screen that is always laid out at the terminal's present size."""

from typing import TypeVar

from textual import events
from textual.screen import Screen

Result = TypeVar("Result")


class SizedScreen(Screen[Result], inherit_bindings=False):
    async def on_event(self, event: events.Event) -> None:
        # Each layout sends its size back through this queue, where an old size and a new one can take turns for ever.
        if isinstance(event, events.Resize) and event.size != self.app.size:
            event = events.Resize(self.app.size, self.app.size)
        await super().on_event(event)
