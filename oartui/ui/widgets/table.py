"""The job table. It formats only the rows in view; its cursor and marks follow ids."""

from collections.abc import Callable, Mapping
from itertools import groupby

from textual import events

from oartui.diagnosis.causes import needs_logs
from oartui.diagnosis.outlook import Insight
from oartui.model.action import Action
from oartui.model.job import Job, State
from oartui.query.rows import Array, Row, jobs_of, row_key
from oartui.ui.arrangement import Arrangement
from oartui.ui.columns import COLUMNS, GAP, GUTTER, Context, lay_out
from oartui.ui.spans import Line, Span, cut, fit, paragraph, span
from oartui.ui.widgets.array_row import progress_bar, task_counts
from oartui.ui.widgets.canvas import Painted, plain
from oartui.ui.widgets.cursor import CursorTable

_NAMING_COLUMNS = ("id", "name", "user")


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
        positions = self.arrangement.positions
        job = None if isinstance(row, Array) else self.arrangement.jobs.get(row.id)
        return positions.get(row_key(row), positions.get(f"array {job.array_id}") if job else None)

    def draw(self, width: int, height: int) -> list[Painted]:
        arrangement = self.arrangement
        if not arrangement.rows:
            return plain([[], *paragraph(self.empty_text, width, margin=2)])
        self._keep_cursor_in_view()
        if self._laid_out_for != width:
            self._laid_out_for, self._cells = width, {}
            self._widths = lay_out(
                width, arrangement.content_widths, self.host.settings.columns, self.shows_owners, self.shows_progress
            )
        context = Context(self.host.now(), arrangement.jobs, self.requested, self._widths, self.insight_of)
        lines: list[Painted] = [(self._heads(), "")]
        for position, row in enumerate(arrangement.rows[self._top : self._top + self.page], self._top):
            if position not in self._cells:
                cells = self._array_cells(row, context) if isinstance(row, Array) else self._job_cells(row, context)
                self._cells[position] = cells
            line = [self._gutter(row), *self._cells[position]]
            if position == self.cursor:
                lines.append(([(text, "") for text, _ in line], "cursor" if self.is_active else "resting"))
            elif self.is_stale:
                lines.append(([(text, "muted") for text, _ in line], ""))
            else:
                lines.append((line, ""))
        return lines

    def _heads(self) -> Line:
        sort = self.arrangement.choices.sort
        text = " " * GUTTER
        for name, width in self._widths.items():
            column = COLUMNS[name]
            arrow = "" if name != sort.key else "↓" if sort.descending else "↑"
            text += (column.title.rjust(width) if column.right else column.title) + arrow
            text += " " * (width + GAP - max(len(column.title), width * column.right) - len(arrow))
        return [(text.rstrip(), "muted")]

    def _gutter(self, row: Row) -> Span:
        marked = sum(job.id in self.marks for job in jobs_of(row)) if self.marks else 0
        mark = " " if not marked else "*" if marked == len(jobs_of(row)) else "+"
        fold = ("▾" if row.unfolded else "▸") if isinstance(row, Array) else "│" if row.array_id else " "
        return (f"{mark}{fold} ", "key" if marked else "muted")

    def _job_cells(self, job: Job, context: Context) -> list[Span]:
        return [
            piece
            for name, width in self._widths.items()
            for piece in (*fit(COLUMNS[name].cell(job, context), width, COLUMNS[name].right), (" " * GAP, ""))
        ]

    def _array_cells(self, array: Array, context: Context) -> list[Span]:
        shown, total = array.counts.total(), self.arrangement.array_sizes[array.id]
        size = f" ×{total}" if shown == total else f" ×{shown}/{total}"
        name = cut([span(array.lead.name or "array", "strong")], self._widths.get("name", 0) - len(size))
        naming = {"id": [span(array.id)], "name": [*name, (size, "muted")], "user": [span(array.lead.user or "")]}
        cells: list[Span] = []
        summary = self._summary(array)
        for is_naming, group in groupby(self._widths.items(), lambda column: column[0] in _NAMING_COLUMNS):
            columns = list(group)
            if is_naming:
                cells += (piece for name_, width in columns for piece in fit(naming[name_], width + GAP))
            else:
                cells += fit(summary, sum(width + GAP for _, width in columns) - 1)
                cells.append((" ", ""))
                summary = []
        return cells

    def _summary(self, array: Array) -> list[Span]:
        bar = progress_bar(array.counts, self._widths.get("state", 10))
        asked = {self.requested[t.id].value for t in array.tasks if t.id in self.requested} if self.requested else ()
        note: list[Span] = [(f"{' and '.join(sorted(asked))} requested… ", "accent")] if asked else []
        return [*bar, (" " * (GAP + 1), ""), *note, *task_counts(array.counts)]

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
