"""Why a job is not running, from the scheduler's evidence and the other jobs."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime

from oartui.model.cause import NEVER_RAN, Cause
from oartui.model.job import Job, State
from oartui.model.wording import listed, short_time


def unfinished_dependencies(job: Job, jobs: Mapping[str, Job]) -> list[Job]:
    found = (jobs.get(job_id) for job_id in job.depends_on)
    return [other for other in found if other is not None and not other.finished]


def stuck_behind(jobs: Mapping[str, Job]) -> dict[str, Job]:
    """The pending jobs that wait for a blocked one, through however many others, as the blocked jobs that they are."""
    roots = [job for job in jobs.values() if job.state is State.BLOCKED]
    if not roots:
        return {}
    waiting_for: dict[str, list[Job]] = {}
    for job in jobs.values():
        if job.state is State.PENDING and not (job.awaits_any and len(job.depends_on) > 1):
            for job_id in job.depends_on:
                waiting_for.setdefault(job_id, []).append(job)
    stuck: dict[str, Job] = {}
    for root in roots:
        why = f" ({root.reason})" if root.reason else ""
        reason = f"cannot start while {root.id} is blocked{why}"
        ahead = [root]
        while ahead:
            blocker = ahead.pop()
            behind = waiting_for.pop(blocker.id, [])
            if blocker.array_id and blocker.array_id not in jobs:  # some schedulers let a job wait for a whole array
                behind += waiting_for.pop(blocker.array_id, [])
            for job in behind:
                if job.id not in stuck:
                    stuck[job.id] = replace(
                        job, state=State.BLOCKED, reason=reason, cause=Cause.CANNOT_START, expected_start=None
                    )
                    ahead.append(job)
    return stuck


def reason_of(job: Job, jobs: Mapping[str, Job]) -> str | None:
    """The job's own reason, unless it waits for one of `jobs`."""
    awaited = unfinished_dependencies(job, jobs) if job.state is State.PENDING else []
    if not awaited:
        return job.reason
    stuck = next((other for other in awaited if other.state in (State.HELD, State.BLOCKED)), None)
    if stuck is not None:
        return f"waits for {stuck.id}, which is itself {stuck.state}"
    return f"waits for {listed(other.id for other in awaited)}"


def explained(job: Job, jobs: Mapping[str, Job]) -> Job:
    """The job with that reason."""
    reason = reason_of(job, jobs)
    return job if reason == job.reason else replace(job, reason=reason, cause=Cause.WAITS)


def why_not_running(job: Job, jobs: Mapping[str, Job], now: datetime) -> str:
    """One sentence for a waiting job. It never guesses."""
    job = explained(job, jobs)
    reason = job.reason
    cause = job.cause
    if job.state is State.HELD and reason is None:
        return "Held."
    if job.state is State.HELD and reason:
        return f"{reason[0].upper()}{reason[1:]}." if cause is Cause.HELD else f"Held: {reason}."
    if job.state is State.BLOCKED and cause in (Cause.CANNOT_START, *NEVER_RAN):
        return f"It {reason}."
    if job.state is State.BLOCKED:
        return f"It cannot start as it is: {reason or 'the scheduler gives no reason'}."
    start = short_time(job.expected_start, now) if job.expected_start and job.expected_start > now else None
    if reason is None:
        return "Pending; the scheduler gives no reason" + (f", but expects it to start at {start}." if start else ".")
    sentence = f"It {reason}" if cause in (Cause.WAITS, Cause.RESERVED_START) else f"Pending: {reason}"
    if start is None:
        return f"{sentence}."
    return f"{sentence} at {start}." if cause is Cause.RESERVED_START else f"{sentence}; expected at {start}."


def released_by(ids: Iterable[str], jobs: Mapping[str, Job]) -> list[Job]:
    """The other waiting jobs that have only these jobs left to wait for."""
    ending = set(ids)
    arrays: dict[str, list[Job]] = {}  # some schedulers let a job wait for a whole array, by an id of its own
    for task in jobs.values():
        if task.array_id and task.array_id not in jobs and not task.finished:
            arrays.setdefault(task.array_id, []).append(task)
    released = []
    for job in jobs.values():
        if job.depends_on and job.state is State.PENDING and job.id not in ending:
            awaited = unfinished_dependencies(job, jobs)
            awaited += (task for job_id in job.depends_on for task in arrays.get(job_id, ()))
            if awaited and all(other.id in ending for other in awaited):
                released.append(job)
    return released
