"""Why a job is not running, from the scheduler's evidence and the other jobs."""

from collections.abc import Iterable, Mapping

from oartui.model.job import Job, State
from oartui.model.wording import listed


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


def released_by(ids: Iterable[str], jobs: Mapping[str, Job]) -> list[Job]:
    """The other waiting jobs that have only these jobs left to wait for."""
    ending = set(ids)
    return [
        job
        for job in jobs.values()
        if job.depends_on
        and job.state is State.PENDING
        and job.id not in ending
        and (awaited := unfinished_dependencies(job, jobs))
        and all(other.id in ending for other in awaited)
    ]
