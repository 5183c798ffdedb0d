"""The keys of the jobs screen that open another screen or change jobs."""

from functools import partial
from typing import TYPE_CHECKING

from oartui.model.action import Action
from oartui.model.job import Job
from oartui.query.rows import Array, jobs_of
from oartui.ui import inspecting
from oartui.ui.acting import Deed, act_on
from oartui.ui.again import edit_again
from oartui.ui.extending import extend
from oartui.ui.form.draft import Draft
from oartui.ui.form.screen import FormScreen
from oartui.ui.history import choose_period
from oartui.ui.nodes.screen import NodesScreen
from oartui.ui.screens.log import LogScreen
from oartui.ui.signalling import choose_signal, open_shell

if TYPE_CHECKING:
    from oartui.ui.screens.jobs import JobsScreen


class JobCommands:
    def __init__(self, screen: "JobsScreen") -> None:
        self._screen, self._host, self._table = screen, screen.host, screen.table
        self._session, self._cluster = screen.session, screen.session.cluster
        defaults = self._host.settings.defaults
        self._draft = self._host.drafts.setdefault(
            self._host.settings.cluster, Draft(dict(defaults), defaults=defaults)
        )
        self._drafts_again: dict[str, Draft] = {}

    def _selected(self, one_task: bool = False) -> Job | None:
        if self._screen.job is None:
            self._host.tell("There is no job to act on.", "warning")
        elif one_task and isinstance(self._table.row, Array):
            self._host.tell(f"Choose one task: {self._host.keymap.shown('right')} lists them.", "warning")
            return None
        return self._screen.job

    async def do_sort(self) -> None:
        await inspecting.choose_sort(self._host, self._screen.choices.sort, self._screen.sort_by)

    async def do_period(self) -> None:
        await choose_period(self._host, self._screen.show_period)

    async def do_nodes(self) -> None:
        await self._host.push_screen(NodesScreen(self._session, lambda node: self._screen.show_jobs_on(node.name)))

    async def do_log(self) -> None:
        if job := self._selected():
            await self._open_log(job)

    async def do_error(self) -> None:
        if failures := self._screen.panes.failures:
            await inspecting.choose_failure(self._host, failures, partial(self._open_log, at_error=True))
        elif job := self._selected():
            await self._open_log(job, at_error=True)

    async def _open_log(self, job: Job, at_error: bool = False) -> None:
        await self._host.push_screen(screen := LogScreen(self._session, job, self._neighbour))
        self._screen.log_pane.stop()
        if at_error:
            screen.do_error()

    def _neighbour(self, job: Job, direction: int) -> Job | None:
        """The next job in the table's order, tasks of folded arrays included. The cursor goes along."""
        rows = self._table.arrangement.rows
        jobs = [each for row in rows if not (isinstance(row, Array) and row.unfolded) for each in jobs_of(row)]
        position = next((n for n, each in enumerate(jobs) if each.id == job.id), -direction) + direction
        if not 0 <= position < len(jobs):
            return None
        self._table.move_to(self._table.position_of(jobs[position]) or 0)
        return jobs[position]

    async def do_fields(self) -> None:
        if job := self._selected():
            await inspecting.show_fields(self._host, self._cluster, job)

    async def do_script(self) -> None:
        if job := self._selected():
            await inspecting.show_script(self._host, self._cluster, job)

    async def do_copy(self) -> None:
        if job := self._selected():
            await inspecting.choose_copy(self._host, job, sorted(self._table.marks))

    async def do_commands(self) -> None:
        await inspecting.show_commands(self._host, self._session)

    async def do_walltime(self) -> None:
        if job := self._selected(one_task=True):
            await extend(self._host, self._session, job)

    def do_shell(self) -> None:
        if job := self._selected(one_task=True):
            open_shell(self._host, self._cluster, job)

    async def do_hold(self) -> None:
        await self._act(*self._chosen(), Deed.of(Action.HOLD))

    async def do_resume(self) -> None:
        await self._act(*self._chosen(), Deed.of(Action.RESUME))

    async def do_delete(self) -> None:
        await self._act(*self._chosen(), Deed.of(Action.DELETE))

    async def do_signal(self) -> None:
        chosen, hidden = self._chosen()
        await choose_signal(self._host, self._cluster, chosen, partial(self._act, chosen, hidden))

    def _chosen(self) -> tuple[list[Job], set[str]]:
        """The marked jobs or else the row's, and the ids of those that the filter hides."""
        arrangement, marks, row = self._table.arrangement, self._table.marks, self._table.row
        self._screen.hold_still()
        if marks:
            return [arrangement.jobs[job_id] for job_id in marks], marks - {job.id for job in arrangement.shown}
        return list(jobs_of(row)) if row else [], set()

    async def _act(self, chosen: list[Job], hidden: set[str], deed: Deed) -> None:
        def accepted(ids: list[str]) -> None:
            # Marks stay only on what was refused, or the next key would act on jobs that were forgotten.
            self._table.marks -= {job.id for job in chosen if deed.obstacle(job)}.union(ids)
            self._screen.show_selection()

        if chosen:
            await act_on(self._host, self._session, deed, chosen, hidden, accepted)
        else:
            self._host.tell("There is no job to act on.", "warning")

    def _form(self, draft: Draft) -> FormScreen:
        return FormScreen(self._session, draft, lambda receipt: self._screen.show_submitted(receipt.ids))

    async def do_new(self) -> None:
        await self._host.push_screen(self._form(self._draft))

    async def do_again(self) -> None:
        def open_form(draft: Draft) -> None:
            # What was typed for the same jobs before is not lost.
            key = f"{draft.title} {draft.values.get('array')}"
            self._host.show_when_free(self._form(self._drafts_again.setdefault(key, draft)))

        if job := self._selected():
            tasks = [
                each for each in self._table.arrangement.jobs.values() if job.array_id and each.array_id == job.array_id
            ]
            await edit_again(self._host, self._cluster, job, tasks, not isinstance(self._table.row, Array), open_form)
