"""The rows of the table: jobs sorted, with each array folded into one."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from oartui.model.job import STARTED, WAITING, Job, State, count_states, id_order
from oartui.model.key import JobKey


@dataclass(frozen=True, slots=True)
class Array:
    id: str
    tasks: tuple[Job, ...]
    counts: Counter[State]
    lead: Job
    """The task that places the array in the sort."""
    unfolded: bool

    @property
    def key(self) -> JobKey:
        return JobKey(self.lead.cluster, self.id)


Row = Job | Array
_UNFINISHED_RANKS = {**dict.fromkeys(STARTED, 0), **dict.fromkeys(WAITING, 1)}


def identity_of(row: Row) -> tuple[bool, JobKey]:
    """A key for the row that stays the same across refreshes. An array's own key may equal its first task's."""
    return isinstance(row, Array), row.key


def jobs_of(row: Row) -> tuple[Job, ...]:
    return row.tasks if isinstance(row, Array) else (row,)


def _by_state(job: Job, now: datetime) -> tuple[Any, ...]:
    """The sort key for the order by state. It is flat, since nested keys take more memory and compare slowly."""
    if job.finished:
        return (3, -job.ended.timestamp() if job.ended else 0, *id_order(job.id))
    return (_UNFINISHED_RANKS.get(job.state, 2), *id_order(job.id))


SORT_KEYS: dict[str, Callable[[Job, datetime], Any]] = {
    "state": _by_state,
    "id": lambda job, now: id_order(job.id),
    "name": lambda job, now: job.name.casefold() if job.name else None,
    "time": lambda job, now: job.elapsed_at(now),
    "left": lambda job, now: job.time_left(now),
    "cores": lambda job, now: job.total_cores,
    "gpus": lambda job, now: job.total_gpus,
    "queue": lambda job, now: job.queue,
    "user": lambda job, now: job.user,
    "submitted": lambda job, now: job.submitted,
    "start": lambda job, now: job.started or job.expected_start,
}


@dataclass(frozen=True, slots=True)
class Sort:
    key: str = "state"
    descending: bool = False


def remembered_sort(preferences: Mapping[str, object]) -> Sort:
    key = str(preferences.get("sort"))
    return Sort(key, preferences.get("descending") is True) if key in SORT_KEYS else Sort()


def sort_jobs(jobs: Iterable[Job], sort: Sort, now: datetime) -> list[Job]:
    """Sort the jobs, breaking ties by id. Jobs without a value come last in either direction."""
    jobs = list(jobs)
    if sort.key not in ("state", "id"):
        jobs.sort(key=lambda job: id_order(job.id))
    value_of = SORT_KEYS[sort.key]
    values = [value_of(job, now) for job in jobs]
    known = [index for index, value in enumerate(values) if value is not None]
    known.sort(key=values.__getitem__, reverse=sort.descending)
    return [jobs[index] for index in known] + [job for job, value in zip(jobs, values, strict=True) if value is None]


def fold(jobs: Iterable[Job], unfolded: Collection[JobKey] = (), by_number: bool = False) -> list[Row]:
    """Fold each array into one row at its first task's place. `by_number` lists unfolded tasks by number."""
    arrays: dict[tuple[str, str], list[Job]] = {}
    places: list[Job] = []
    for job in jobs:
        if job.array_id is None:
            places.append(job)
            continue
        tasks = arrays.setdefault((job.cluster, job.array_id), [])
        if not tasks:
            places.append(job)
        tasks.append(job)
    rows: list[Row] = []
    for job in places:
        if job.array_id is None:
            rows.append(job)
            continue
        tasks = arrays[job.cluster, job.array_id]
        is_unfolded = job.array_key in unfolded
        if is_unfolded and by_number:
            tasks.sort(key=lambda task: math.inf if task.array_index is None else task.array_index)
        rows.append(Array(job.array_id, tuple(tasks), count_states(tasks), lead=job, unfolded=is_unfolded))
    return rows
