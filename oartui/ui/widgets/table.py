"""The job table. It formats only the rows in view; its cursor and marks follow ids."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from textual import events

from oartui.diagnosis.causes import needs_logs
from oartui.diagnosis.outlook import Insight
from oartui.model.action import Action
from oartui.model.job import Job, State
from oartui.query.arrangement import Arrangement
from oartui.query.rows import Array, Row
from oartui.ui import table_lines
from oartui.ui.columns import GAP, GUTTER, Context, lay_out
from oartui.ui.spans import Painted, Span, paragraph
from oartui.ui.widgets.canvas import plain
from oartui.ui.widgets.cursor import CursorTable


class JobTable(CursorTable):
    def __init__(
        self, on_move: Callable[[], None], on_open: Callable[[], object], on_sort: Callable[[str], None]
    ) -> None:
        super().__init__("table", on_move)
        self.arrangement = Arrangement()
        self.marks: set[str] = set()
        self.requested: Mapping[str, Action] = {}
        self.shows_owners = False
        self.shows_progress = False
        self.insight_of: Callable[[Job], Insight] = lambda job: Insight()
        self.is_stale = False
        self.empty_text = ""
        self._widths: dict[str, int] = {}
        self._cells: dict[int, list[Span]] = {}
        self._laid_out_for: int | None = None
        self._opened, self._sorted = on_open, on_sort

    @property
    def row(self) -> Row | None:
        rows = self.arrangement.rows
        return rows[self.cursor] if rows else None

    @property
    def row_count(self) -> int:
        return len(self.arrangement.rows)

    def ids_in_view(self) -> list[str]:
        """The cursor's job first."""
        rows = [*filter(None, [self.row]), *self.arrangement.rows[self._top : self._top + self.page]]
        return list(dict.fromkeys(row.lead.id if isinstance(row, Array) else row.id for row in rows))

    def logs_to_read(self) -> list[Job]:
        """The jobs in view whose cells draw on their logs."""
        watched = State.RUNNING if "progress" in self._widths else None
        rows = self.arrangement.rows[self._top : self._top + self.page]
        return [
            row for row in rows if isinstance(row, Job) and row.detailed and (needs_logs(row) or row.state is watched)
        ]

    def show(self, arrangement: Arrangement, from_top: bool = False) -> None:
        row, height_on_screen = self.row, self.cursor - self._top
        self.arrangement = arrangement
        self.forget_cells()
        self.marks = {job_id for job_id in self.marks if job_id in arrangement.jobs}
        position = None if row is None or from_top else self.position_of(row)
        self.cursor = 0 if position is None and from_top else self.cursor if position is None else position
        self.cursor = max(min(self.cursor, len(arrangement.rows) - 1), 0)
        if not self._top <= self.cursor < self._top + self.page:
            self._top = self.cursor - height_on_screen

    def forget_cells(self) -> None:
        """Between calls of this, moving the cursor formats no row again."""
        self._laid_out_for = None

    def position_of(self, row: Row) -> int | None:
        """Where that row is now, or the array that it has been folded into."""
        rows, array_id = self.arrangement.rows, row.id if isinstance(row, Array) else None
        if array_id is None:
            if (job := self.arrangement.jobs.get(row.id)) is None:
                return None
            with suppress(ValueError):
                return list(map(id, rows)).index(id(job))  # comparing 50,000 jobs by value would stall a key
            array_id = job.array_id
        if array_id not in self.arrangement.overview.array_sizes:
            return None
        return next((n for n, each in enumerate(rows) if isinstance(each, Array) and each.id == array_id), None)

    def draw(self, width: int, height: int) -> list[Painted]:
        arrangement = self.arrangement
        if not arrangement.rows:
            return plain([[], *paragraph(self.empty_text, width, margin=2)])
        self._keep_cursor_in_view()
        if self._laid_out_for != width:
            self._laid_out_for, self._cells = width, {}
            self._widths = lay_out(
                width,
                arrangement.overview.content_widths,
                self.host.settings.columns,
                self.shows_owners,
                self.shows_progress,
            )
        context = Context(self.host.now(), arrangement.jobs, self.requested, self._widths, self.insight_of)
        lines = [table_lines.heads(arrangement, context)]
        for position, row in enumerate(arrangement.rows[self._top : self._top + self.page], self._top):
            if position not in self._cells:
                self._cells[position] = table_lines.cells(row, arrangement, context)
            line = [table_lines.gutter(row, self.marks), *self._cells[position]]
            if position == self.cursor:
                lines.append((table_lines.in_one_ink(line), "cursor" if self.is_active else "resting"))
            else:
                lines.append((table_lines.in_one_ink(line, "muted") if self.is_stale else line, ""))
        return lines

    def on_click(self, event: events.Click) -> None:
        if event.y == 0:
            right = GUTTER
            for name, width in self._widths.items():
                right += width + GAP
                if event.x < right:
                    self._sorted(name)
                    break
        elif self.select_clicked(event) and event.chain == 2:
            self._opened()
