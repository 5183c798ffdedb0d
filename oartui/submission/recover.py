"""Past submissions, and a job turned back into a `JobSpec`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from datetime import datetime, timedelta
from typing import Any

from oartui.model.job import FAILURES, Job, State
from oartui.model.spec import JobSpec, Reading, Receipt
from oartui.model.times import hms, typed_duration
from oartui.schedulers.interface import Scheduler

_QUARTER = timedelta(minutes=15)


def _stored(value: object) -> object:
    if isinstance(value, timedelta):
        return hms(value)
    if isinstance(value, Mapping):
        return {str(key): item if isinstance(item, int | float | list) else str(item) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [item if isinstance(item, int) else str(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


class Past:
    def __init__(self, backend: Scheduler) -> None:
        self._backend = backend
        self._notes = backend.notes.section("submissions")

    def keep(self, spec: JobSpec, receipt: Receipt, sent: datetime) -> None:
        """`sent` is by our own clock, for a scheduler that did not tell its time."""
        given = {each.name: getattr(spec, each.name) for each in fields(spec)}
        values = {name: _stored(value) for name, value in given.items() if value}
        number = self._backend.job_number(receipt.ids[0])
        self._notes.keep(number, receipt.submitted or sent, {"spec": values}, is_exact=receipt.submitted is not None)
        self._notes.save()

    def latest(self, count: int) -> list[JobSpec]:
        return list(filter(None, map(_spec_from, self._notes.latest(count))))

    def recover(self, job: Job, tasks: Sequence[Job] = ()) -> Reading:
        """For a job of `details`, or for those tasks of its array. The notes say what differs from then."""
        kept = _spec_from(self._notes.recall(self._backend.job_number(job.array_id or job.id), job.submitted))
        reading = Reading(kept) if kept else self._backend.recover(job)
        spec = reading.spec
        notes = [f"Not recovered: {note.rstrip('.')}." for note in reading.notes]
        if job.array_index is not None:
            numbers = sorted({task.array_index for task in tasks or [job] if task.array_index is not None})
            spec = replace(spec, array=numbers)
        if len({task.command for task in tasks if task.command}) > 1 and not kept:
            spec = replace(spec, array=[job.array_index or 1])
            notes.append(f"Its tasks ran different commands, so this is task {job.array_index} alone.")
        if job.depends_on or spec.after or spec.after_ok:
            notes.append("Its dependencies are left out.")
        spec = replace(spec, after=(), after_ok=(), hold=False)
        if limit := max(
            (each.walltime for each in tasks or [job] if each.state is State.TIMEOUT and each.walltime), default=None
        ):
            longer = 2 * limit if limit < _QUARTER else -(-2 * limit // _QUARTER) * _QUARTER
            spec = replace(spec, walltime=longer)
            notes.insert(0, f"It hit its walltime of {typed_duration(limit)}, so {typed_duration(longer)} is proposed.")
        return Reading(spec, tuple(notes))


def failed_tasks(tasks: Sequence[Job]) -> list[Job]:
    """Without those that the scheduler has itself run again."""
    redone = {task.array_index for task in tasks if task.state is State.COMPLETED or not task.finished}
    return [task for task in tasks if task.state in FAILURES and task.array_index not in redone]


def _spec_from(values: Mapping[str, Any]) -> JobSpec | None:
    stored = values.get("spec")
    known = {each.name for each in fields(JobSpec)}
    return (
        JobSpec(**{key: value for key, value in stored.items() if key in known}) if isinstance(stored, dict) else None
    )
