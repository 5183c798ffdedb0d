"""A table's cursor and scrolling, under one line of titles."""

from collections.abc import Callable

from textual import events

from oartui.ui.widgets.canvas import Canvas


class CursorTable(Canvas):
    def __init__(self, id: str, on_move: Callable[[], None]) -> None:
        super().__init__(id)
        self.cursor = 0
        self.is_active = True
        self._top = 0
        self._moved = on_move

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
        self._moved()

    def scroll_by(self, rows: int) -> None:
        self.move_to(self.cursor + rows)

    def scroll_to_edge(self, end: bool) -> None:
        self.move_to(self.row_count if end else 0)

    def select_clicked(self, event: events.Click) -> bool:
        is_on_a_row = event.y > 0 and self._top + event.y - 1 < self.row_count
        if is_on_a_row:
            self.move_to(self._top + event.y - 1)
        return is_on_a_row

    def _keep_cursor_in_view(self) -> None:
        if not self._top <= self.cursor < self._top + self.page:
            # Half a page at a time: scrolling redraws every row, which a slow link feels.
            self._top = self.cursor - self.page // 2
        self._top = max(min(self._top, self.row_count - self.page), 0)
