"""A table's cursor and scrolling, under one line of titles."""

from textual import events
from textual.message import Message

from oartui.ui.kit.canvas import Canvas


class CursorTable(Canvas):
    class Clicked(Message):
        """A click has put the cursor on a row."""

        def __init__(self, is_double: bool) -> None:
            super().__init__()
            self.is_double = is_double

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.cursor = 0
        self.is_active = True
        self._top = 0

    @property
    def row_count(self) -> int:
        raise NotImplementedError

    @property
    def page(self) -> int:
        return max(self.size.height - 1, 1)

    def move_to(self, position: int) -> None:
        position = max(min(position, self.row_count - 1), 0)
        if abs(position - self.cursor) >= self.page:
            self._top += position - self.cursor
        self.cursor = position

    def scroll_by(self, rows: int) -> None:
        self.move_to(self.cursor + rows)

    def scroll_to_edge(self, end: bool) -> None:
        self.move_to(self.row_count if end else 0)

    def on_click(self, event: events.Click) -> None:
        position = self._top + event.y - 1
        if event.y > 0 and position < self.row_count:
            self.move_to(position)
            self.post_message(self.Clicked(is_double=event.chain == 2))

    def _keep_cursor_in_view(self) -> None:
        if not self._top <= self.cursor < self._top + self.page:
            # Half a page at a time: scrolling redraws every row, which a slow link feels.
            self._top = self.cursor - self.page // 2
        self._top = max(min(self._top, self.row_count - self.page), 0)
