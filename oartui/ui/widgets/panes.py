"""The detail pane and the log pane, which describe the table's row."""

from functools import partial
from typing import TYPE_CHECKING, cast

from textual.containers import Container

from oartui.diagnosis.causes import needs_logs
from oartui.diagnosis.sweep import Group, failures_by_cause
from oartui.model.job import FAILURES, Job, State
from oartui.monitor.insights import MOST_LOGS_OF_AN_ARRAY
from oartui.monitor.loop import Snapshot
from oartui.query.rows import Array, Row, row_key
from oartui.ui import details
from oartui.ui.session import Session
from oartui.ui.widgets.log import LogView
from oartui.ui.widgets.pages import Pages

if TYPE_CHECKING:
    from oartui.ui.app import MonitorApp


class Panes(Container):
    def __init__(self, session: Session) -> None:
        self.detail, self.viewer = Pages("detail"), LogView(session, "log")
        super().__init__(self.detail, self.viewer, id="panes")
        self._session = session
        self._shown_key: str | None = None
        self.failures: list[Group] = []

    def job_for(self, row: Row | None) -> Job | None:
        """The row's job, or the task that stands for its array: one that runs, or else one that failed."""
        if not isinstance(row, Array):
            return row
        return self.failures[0].example if self.failures and row.lead.state is not State.RUNNING else row.lead

    def logs_to_read(self, row: Row | None) -> list[Job]:
        if not isinstance(row, Array):
            return [row] if row and row.detailed and (row.started or row.finished) else []
        has_failed = row.counts[State.FAILED] > 0
        return [task for task in row.tasks if needs_logs(task)][:MOST_LOGS_OF_AN_ARRAY] if has_failed else []

    def show(self, row: Row | None, snapshot: Snapshot, wrapped: bool, with_log: bool) -> None:
        host, session = cast("MonitorApp", self.app), self._session
        key, self.failures = row_key(row) if row else None, []
        is_new, self._shown_key = key != self._shown_key, key
        if row is None:
            self.detail.show((), lambda width: [])
        else:
            is_mine = (row.lead if isinstance(row, Array) else row).user == session.cluster.user
            setting = details.Setting(
                snapshot.jobs, host.now(), host.keymap, is_mine and not host.is_read_only, wrapped
            )
            if isinstance(row, Array):
                if any(row.counts[state] for state in FAILURES):
                    self.failures = failures_by_cause(row.tasks, session.insights.known)
                lines = partial(details.array_lines, row, self.failures, setting)
            else:
                lines = partial(
                    details.job_lines, row, session.insights.of(row), snapshot.requested.get(row.id), setting
                )
            self.detail.show(details.title_of(row), lines, is_new)
        self.viewer.names_job = isinstance(row, Array)
        self.viewer.show(self.job_for(row) if with_log else None)
