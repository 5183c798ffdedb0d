"""From rows to one job per task."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

from oartui.model.job import WAITING, Job, State
from oartui.schedulers.interface import MOST_TASKS_LISTED
from oartui.schedulers.sge.ids import is_rest, rest_id, split_id, task_id, within
from oartui.schedulers.sge.records.rows import Row, Rows


def as_task(job: Job, task: int) -> Job:
    return replace(job, id=task_id(job.id, task), array_index=task) if task else job


def parts_of(job_id: str, rows: Sequence[Row]) -> list[tuple[Row, range]]:
    """The tasks in the queue that an id names, with their rows."""
    bounds = split_id(job_id)[1]
    if not is_rest(job_id):
        return [(row, bounds) for row in rows if row.has(bounds[0])][:1]
    parts = ((row, within(tasks, bounds)) for row in rows if row.job.state in WAITING for tasks in row.tasks)
    if bounds.step > 1:
        parts = ((row, range(task, task + 1)) for row, tasks in parts for task in tasks if task in bounds)
    return [(row, tasks) for row, tasks in parts if tasks]


def as_rest(job_id: str, parts: Sequence[tuple[Job, range]]) -> Job:
    job = max(parts, key=lambda part: len(part[1]))[0]
    count = sum(len(tasks) for _, tasks in parts)
    odd = sum(len(tasks) for other, tasks in parts if other.state is not job.state)
    reason = f"{odd:,} of these tasks are in another state" if odd else job.reason
    return replace(job, id=job_id, task_count=count, reason=reason)


class Table:
    """Carries from one listing to the next what a single one does not show."""

    def __init__(self) -> None:
        self._held: dict[str, set[int]] = {}
        """Of the tasks whose row hides a hold, those known to have one."""
        self._rests: dict[str, range] = {}
        """Fixed when an array is first seen, so that the id of its rest stays while tasks start."""
        self._tasks: dict[Job, dict[int, Job]] = {}

    def note_holds(self, number: str, tasks: Iterable[Iterable[int]], held: bool) -> None:
        known, changed = self._held.get(number, set()), set(chain.from_iterable(tasks))
        self._held[number] = known | changed if held else known - changed

    def job_of(self, row: Row, task: int) -> Job:
        """Under the job's number."""
        if row.job.depends_on and task in self._held.get(row.job.id, ()) and row.hides_hold:
            return replace(row.job, state=State.HELD, reason="held")
        return row.job

    def jobs(self, rows: Rows) -> list[Job]:
        jobs: list[Job] = []
        earlier, self._tasks = self._tasks, {}
        for siblings in rows.by_number.values():
            if siblings[0].is_array:
                jobs += self.tasks([row for row in siblings if not row.job.left_queue], earlier)
            elif row := next((row for row in siblings if not row.job.left_queue), None):
                jobs.append(self.job_of(row, 0))
        self._held = {number: tasks for number, tasks in list(self._held.items()) if number in rows.by_number}
        return jobs

    def tasks(self, rows: Sequence[Row], earlier: dict[Job, dict[int, Job]] | None = None) -> list[Job]:
        """Of one array. The tasks in `earlier` are used again."""
        jobs: dict[str, Job] = {}
        rest = self._rest(rows)
        for row in rows:
            made = {} if earlier is None else self._tasks.setdefault(row.job, earlier.get(row.job, {}))
            for tasks in row.tasks:
                is_cut = rest and row.job.state in WAITING
                shown = within(tasks, range(rest.start)) if rest and is_cut else tasks[:MOST_TASKS_LISTED]
                for task in shown:
                    if (job := self.job_of(row, task)) is not row.job:
                        job = as_task(job, task)
                    elif task in made:
                        job = made[task]
                    else:
                        job = made[task] = as_task(job, task)
                    jobs[job.id] = job
        if rest and (parts := parts_of(job_id := rest_id(rows[0].job.id, rest), rows)):
            jobs[job_id] = as_rest(job_id, [(self.job_of(row, tasks[0]), tasks) for row, tasks in parts])
        return list(jobs.values())

    def _rest(self, rows: Sequence[Row]) -> range | None:
        waiting = [tasks for row in rows if row.job.state in WAITING for tasks in row.tasks]
        if not waiting:
            return None
        number, last = rows[0].job.id, max(tasks[-1] for tasks in waiting)
        known = self._rests.get(number)
        if (known is None or known[-1] < last) and sum(map(len, waiting)) > MOST_TASKS_LISTED + 1:
            starts = sorted(chain.from_iterable(tasks[: MOST_TASKS_LISTED + 1] for tasks in waiting))
            known = self._rests[number] = range(starts[MOST_TASKS_LISTED], last + 1)
        return known
