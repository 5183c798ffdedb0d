"""The main screen: the table over the detail pane and the log pane."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from textual import events
from textual.app import ComposeResult
from textual.timer import Timer

from oartui.model.errors import InputError
from oartui.model.job import Job
from oartui.model.times import Period
from oartui.model.wording import counted
from oartui.query.arrangement import Arrangement, Choices, arrange
from oartui.query.filter import parse_filter
from oartui.query.rows import SORT_KEYS, Sort, jobs_of
from oartui.ui import bars
from oartui.ui.actions import JOBS, LOG, Command
from oartui.ui.screens.base import KeyedScreen, key_name
from oartui.ui.session import Session
from oartui.ui.spans import Painted, Span, cut, paragraph, span
from oartui.ui.widgets.canvas import Drawing, plain
from oartui.ui.widgets.field import PromptRow
from oartui.ui.widgets.log import SETTLE_SECONDS, LogView
from oartui.ui.widgets.pages import Pages
from oartui.ui.widgets.panes import Panes
from oartui.ui.widgets.table import JobTable

if TYPE_CHECKING:
    from oartui.ui.job_commands import JobCommands

SIDE_BY_SIDE_WIDTH = 100
_MOST_ARRANGED_AT_ONCE = 2500


class JobsScreen(KeyedScreen):
    KIND = JOBS
    HINTS = (
        "log", "new", "hold", "resume", "delete", "filter", "nodes", "sort",
        "mark", "owner", "stream", "fields", "script",
        "again", "error", "walltime",
        "help", "close",
    )  # fmt: skip

    def __init__(self, session: Session, sort: Sort, shows_progress: bool = False) -> None:
        super().__init__()
        self.session = session
        self.snapshot = session.monitor.snapshot
        self.choices = Choices(sort=sort)
        self.table = JobTable(self._cursor_moved, lambda: self.call_later(self.commands.do_log), self.sort_by)
        self.table.shows_progress, self.table.insight_of = shows_progress, session.insights.of
        self.panes = Panes(session)
        self.detail, self.log_pane = self.panes.detail, self.panes.viewer
        self._header = Drawing(self._draw_header, "header")
        self._banner = Drawing(lambda width, height: self._banner_lines(width), "banner")
        self._status = Drawing(self._draw_status, "status")
        self._footer = Drawing(self.draw_footer, "footer")
        self._filter = PromptRow("/", "train  state:failed  name:exp*  !host:node-4")
        self._filter_error: str | None = None
        self._panes: tuple[JobTable, Pages, LogView] = (self.table, self.detail, self.log_pane)
        self._active = self._status_height = 0
        self._wanted_job: str | None = None
        self._stays_on_top = True
        self._arranging_since: float | None = None
        self._rested_at = 0.0
        self._settling: Timer | None = None

    def compose(self) -> ComposeResult:
        yield from (self._header, self._banner, self.table, self._status, self.panes, self._filter, self._footer)

    def on_mount(self) -> None:
        self._fit(*self.app.size)
        self.update()

    def on_resize(self, event: events.Resize) -> None:
        self._fit(*event.size)
        self.call_after_refresh(self._show)

    def on_screen_resume(self) -> None:
        self.update()

    def _fit(self, width: int, height: int) -> None:
        self.set_class(width >= SIDE_BY_SIDE_WIDTH, "wide")
        self.set_class(height < 16, "short")

    @property
    def scrolled(self) -> JobTable | Pages | LogView:
        return self._panes[self._active]

    @property
    def job(self) -> Job | None:
        """The job under the cursor, or the task that stands for its array."""
        return self.panes.job_for(self.table.row)

    @property
    def is_filtering(self) -> bool:
        return self._filter.display

    def update(self) -> None:
        self.snapshot = self.session.monitor.snapshot
        jobs, choices, current = self.snapshot.jobs, self.choices, self.table.arrangement
        # Records that keep arriving must not keep a core busy with sorting.
        has_rested = not self.snapshot.backlog or time.monotonic() >= self._rested_at
        if ((current.jobs is not jobs and has_rested) or current.choices != choices) and self._arranging_since is None:
            work = partial(arrange, jobs, choices, self.host.now(), current)
            if len(jobs) > _MOST_ARRANGED_AT_ONCE and current.jobs:
                self._arranging_since = time.monotonic()
                self.host.ask(work, self._arranged)
            else:
                self._take_arrangement(work())
        self._show()

    def _arranged(self, arrangement: Arrangement) -> None:
        now = time.monotonic()
        self._rested_at, self._arranging_since = now + 6 * (now - (self._arranging_since or now)), None
        if arrangement.choices == self.choices or self.table.arrangement.choices != self.choices:
            self._take_arrangement(arrangement)
        self.update()

    async def carry_out(self, command: Command) -> None:
        # A key that is typed ahead of a large table must not act on rows that the filter or a fold is about to move.
        current = self.table.arrangement
        shown, wanted = current.choices, self.choices
        if (shown.filter, shown.unfolded) != (wanted.filter, wanted.unfolded) and command.id not in ("filter", "close"):
            self._take_arrangement(arrange(current.jobs, replace(wanted, sort=shown.sort), self.host.now(), current))
            self._show()
        await super().carry_out(command)

    def _take_arrangement(self, arrangement: Arrangement) -> None:
        self.table.show(arrangement, from_top=self._stays_on_top)
        # Until the picture is complete the first row keeps changing, and nobody has chosen it.
        self._stays_on_top &= bool(self.snapshot.backlog) or not self.snapshot.has_history
        if wanted := arrangement.jobs.get(self._wanted_job or ""):
            self._wanted_job, self._stays_on_top = None, False
            self.table.cursor = (
                position if (position := self.table.position_of(wanted)) is not None else self.table.cursor
            )

    def _show(self) -> None:
        table, trouble = self.table, self.session.trouble()
        table.forget_cells()
        table.requested, table.is_stale = self.snapshot.requested, trouble is not None
        table.shows_owners = self.snapshot.user != self.session.cluster.user
        table.empty_text = "" if table.arrangement.rows else self._why_empty(trouble)
        banner_height = len(self._banner_lines(self.size.width or self.app.size.width))
        if banner_height != (self._banner.size.height if self._banner.display else 0):
            self._banner.styles.height, self._banner.display = banner_height, bool(banner_height)
        if not table.arrangement.choices.filter:  # the panes take the room that the rows do not need
            self.set_class(len(table.arrangement.rows) <= self.app.size.height * 0.38 - 4, "few")
        for bar in (self._header, self._banner, self._footer):
            bar.redraw()
        self.show_selection()
        if self._settling is None:
            self._ask_about_view()

    def _cursor_moved(self) -> None:
        self._stays_on_top, self._wanted_job = False, None
        self.show_selection()
        if self._settling:
            self._settling.stop()
        else:
            self.session.insights.want(())
        self._settling = self.set_timer(SETTLE_SECONDS, self._ask_about_view)

    def show_selection(self) -> None:
        height = len(self._draw_status(self.size.width or self.app.size.width, 0))
        if height != self._status_height:
            self._status_height = self._status.styles.height = height
            self._status.display = bool(height)
        self.table.redraw()
        self._status.redraw()
        wrapped = self.has_class("wide") or self.scrolled is self.detail
        self.panes.show(self.table.row, self.snapshot, wrapped, with_log=not self._is_in_log)

    @property
    def _is_in_log(self) -> bool:
        return any(getattr(screen, "KIND", None) == LOG for screen in self.app.screen_stack)

    def _ask_about_view(self) -> None:
        self._settling = None
        self.session.monitor.set_on_screen(self.table.ids_in_view())
        if not self._is_in_log:
            row = self.table.row
            wanted = [*self.panes.logs_to_read(row), *self.table.logs_to_read()]
            self.session.insights.want(wanted, row if isinstance(row, Job) else None)

    def _why_empty(self, trouble: str | None) -> str:
        snapshot, cluster, key = self.snapshot, self.session.cluster, self.host.keymap.shown
        if snapshot.jobs:
            return f"None of the {counted(len(snapshot.jobs), 'job')} matches the filter. {key('back')} clears it."
        if trouble:
            retrying = f"Retrying; {key('refresh')} tries now, {key('commands')} shows what was run."
            return f"Cannot list the jobs. {trouble}\n\n{retrying}"
        if not snapshot.has_history:
            return f"Asking {cluster.backend.title} for the jobs…"
        whose = (
            "You have" if snapshot.user == cluster.user else f"{snapshot.user} has" if snapshot.user else "There are"
        )
        submit = "" if cluster.read_only else f"Press {key('new')} to submit one. "
        others = f"{key('owner')} shows everyone's." if snapshot.user else ""
        return f"The queue is empty. {whose} no jobs running, waiting or lately ended.\n\n{submit}{others}"

    def _draw_header(self, width: int, height: int) -> list[Painted]:
        counts, stale = self.table.arrangement.overview.counts, self.table.is_stale
        return [bars.header(self.session.cluster, self.snapshot, counts, stale, self.host.now(), width)]

    def _banner_lines(self, width: int) -> list[Painted]:
        return bars.banner(self.snapshot, self.session.trouble(), self.host.now(), width)

    def _status_line(self) -> list[Span]:
        arrangement, marks = self.table.arrangement, self.table.marks
        if self._filter_error:
            return [span(f" {self._filter_error}", "bad")]
        line: list[Span] = [(f" {len(marks)} marked ·", "key")] if marks else []
        if arrangement.choices.filter:
            line.append(span(f" {len(arrangement.shown)} of {len(arrangement.jobs)} match", "accent"))
            line.append(span(f" {arrangement.choices.filter} ·", "strong"))
        return line and [*line, span(f" {self.host.keymap.shown('back')} clears", "muted")]

    def _draw_status(self, width: int, height: int) -> list[Painted]:
        totals, line = self.table.arrangement.totals, self._status_line()
        added_up = paragraph(f"{self.snapshot.period.label}: {totals}", width, "accent")[:2] if totals else []
        return plain([*added_up, *([cut(line, width)] if line else [])])

    def label_of(self, command: Command) -> str:
        return command.label or ""

    async def take(self, event: events.Key | events.Paste) -> None:
        key = key_name(event)
        if not self.is_filtering or key in ("up", "down", "pageup", "pagedown"):
            await super().take(event)
        elif key == "escape" or (key in ("enter", "tab") and not self._filter_error):
            self._filter.close(self._footer)
            self._set_filter("" if key == "escape" else self._filter.field.value)
        else:
            await self._filter.field.edit(event)
            self._set_filter(self._filter.field.value)

    def _set_filter(self, text: str) -> None:
        try:
            parse_filter(text)
        except InputError as error:
            self._filter_error = str(error)
        else:
            self._filter_error = None
            self.choices = replace(self.choices, filter=text.strip())
        self.update()

    def do_filter(self) -> None:
        self._activate(0)
        self._filter.open(self._footer, self.choices.filter)

    def on_click(self, event: events.Click) -> None:
        if self.is_filtering and event.widget is not self._filter.field:
            self._filter.close(self._footer)
            self._set_filter(self.choices.filter)
        if event.widget in self._panes:
            self._activate(self._panes.index(event.widget))

    def _activate(self, pane: int) -> None:
        self._active = pane % len(self._panes)
        self.table.is_active, self.detail.is_active, self.log_pane.is_active = (n == self._active for n in range(3))
        self.set_class(self._active == 1, "on-detail")
        self.set_class(self._active == 2, "on-log")
        self.show_selection()

    def do_next_pane(self) -> None:
        self._activate(self._active + 1)

    def do_last_pane(self) -> None:
        self._activate(self._active - 1)

    def do_back(self) -> None:
        if self._active:
            self._activate(0)
        elif self.choices.filter:
            self._set_filter("")
        else:
            self.table.marks.clear()
            self.show_selection()

    def do_close(self) -> None:
        self.host.do_quit()

    def do_right(self) -> None:
        self._sideways(1)

    def do_left(self) -> None:
        self._sideways(-1)

    def _sideways(self, direction: int) -> None:
        array_id = self.job and self.job.array_id
        if self.scrolled is self.log_pane:
            self.log_pane.scroll_sideways(direction)
        elif array_id:
            others = self.choices.unfolded - {array_id}
            self.choices = replace(self.choices, unfolded=others | {array_id} if direction > 0 else others)
            self._stays_on_top = False
            self.update()

    def sort_by(self, key: str) -> None:
        if key in SORT_KEYS:
            sort = Sort(key, self.choices.sort == Sort(key))
            self.choices = replace(self.choices, sort=sort)
            self.host.remember(sort=sort.key, descending=sort.descending)
            self.update()

    def do_owner(self) -> None:
        self.session.toggle_owner()

    def do_refresh(self) -> None:
        self.session.monitor.refresh()
        self.session.insights.refresh()

    def do_stream(self) -> None:
        self.log_pane.switch_stream()

    def do_progress(self) -> None:
        self.table.shows_progress = not self.table.shows_progress
        self.host.remember(progress=self.table.shows_progress)
        self._show()

    def do_mark(self) -> None:
        if (row := self.table.row) is not None:
            self._toggle_marks({job.id for job in jobs_of(row)})
            self.table.scroll_by(1)

    def do_mark_all(self) -> None:
        self._toggle_marks({job.id for job in self.table.arrangement.shown})
        self.show_selection()

    def _toggle_marks(self, ids: set[str]) -> None:
        self.table.marks = self.table.marks - ids if ids <= self.table.marks else self.table.marks | ids

    def method_for(self, command: Command) -> Callable[[], object] | None:
        return super().method_for(command) or getattr(self.commands, f"do_{command.id}", None)

    @cached_property
    def commands(self) -> "JobCommands":
        from oartui.ui.job_commands import JobCommands  # with every other screen: the first rows need none

        return JobCommands(self)

    def show_period(self, period: Period) -> None:
        self.session.monitor.set_period(period)
        self.choices = replace(self.choices, adds_up=True)
        self.update()

    def show_jobs_on(self, host: str) -> None:
        self.session.watch(None)
        self._activate(0)
        self._set_filter(f"host:{host.partition('.')[0]} state:running,finishing,suspended")

    def hold_still(self) -> None:
        """The user has chosen the row under the cursor."""
        self._stays_on_top = False

    def show_submitted(self, ids: Sequence[str]) -> None:
        self._wanted_job = ids[0]
        self.session.show_submission(ids)
        self._activate(0)
        self._set_filter("")
        self._take_arrangement(self.table.arrangement)
