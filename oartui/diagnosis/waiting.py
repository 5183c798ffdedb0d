"""Why a job is not running, from the scheduler's evidence and the other jobs."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from oartui.model.job import Job, State
from oartui.model.wording import listed, short_time


def unfinished_dependencies(job: Job, jobs: Mapping[str, Job]) -> list[Job]:
    found = (jobs.get(job_id) for job_id in job.depends_on)
    return [other for other in found if other is not None and not other.finished]


def reason_of(job: Job, jobs: Mapping[str, Job]) -> str | None:
    """The job's own reason, unless it waits for one of `jobs`."""
    awaited = unfinished_dependencies(job, jobs) if job.state is State.PENDING else []
    if not awaited:
        return job.reason
    stuck = next((other for other in awaited if other.state in (State.HELD, State.BLOCKED)), None)
    if stuck is not None:
        return f"waits for {stuck.id}, which is itself {stuck.state}"
    return f"waits for {listed(other.id for other in awaited)}"


def why_not_running(job: Job, jobs: Mapping[str, Job], now: datetime) -> str:
    """One sentence for a waiting job. It never guesses."""
    reason = reason_of(job, jobs)
    if job.state is State.HELD:
        return (
            "Held."
            if reason in (None, "held")
            else f"{reason[0].upper()}{reason[1:]}."
            if reason.startswith("held")
            else f"Held: {reason}."
        )
    if job.state is State.BLOCKED:
        return f"It cannot start as it is: {reason or 'the scheduler gives no reason'}."
    start = short_time(job.expected_start, now) if job.expected_start and job.expected_start > now else None
    if reason is None:
        return "Pending; the scheduler gives no reason" + (f", but expects it to start at {start}." if start else ".")
    when = "" if start is None else f" at {start}" if reason.endswith("reservation") else f"; expected at {start}"
    return (f"It {reason}" if reason.startswith("waits") else f"Pending: {reason}") + f"{when}."


def released_by(ids: Iterable[str], jobs: Mapping[str, Job]) -> list[Job]:
    """The other waiting jobs that have only these jobs left to wait for."""
    ending = set(ids)
    arrays: dict[str, list[Job]] = {}  # some schedulers let a job wait for a whole array, by an id of its own
    for task in jobs.values():
        if task.array_id and task.array_id not in jobs and not task.finished:
            arrays.setdefault(task.array_id, []).append(task)
    return [
        job
        for job in jobs.values()
        if job.depends_on
        and job.state is State.PENDING
        and job.id not in ending
        and (awaited := [*unfinished_dependencies(job, jobs), *(t for i in job.depends_on for t in arrays.get(i, ()))])
        and all(other.id in ending for other in awaited)
    ]
