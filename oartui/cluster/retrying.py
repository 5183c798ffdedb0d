"""Running a job again unattended, where the user has allowed that. When in doubt, it tells and does not send."""

import time
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from oartui.cluster.cluster import Cluster
from oartui.cluster.dependants import Behind
from oartui.cluster.ledger import Entries, Ledger, Retry
from oartui.model.errors import InputError, OartuiError, RefusedError, UnclearSubmissionError
from oartui.model.job import Job, State
from oartui.model.spec import Plan
from oartui.rerun.resources import with_more

_SETTLES_WITHIN = {
    State.TIMEOUT: timedelta(0),
    State.OUT_OF_MEMORY: timedelta(0),
    # The scheduler may yet requeue these.
    State.NODE_FAIL: timedelta(seconds=30),
    State.PREEMPTED: timedelta(seconds=30),
}
_TOO_LONG_AGO = timedelta(days=30)
"""Well before its claim is forgotten."""


def is_owed(job: Job, entries: Entries, now: datetime) -> bool:
    """Whether a retry of it is still to be made, now or in a moment."""
    if job.state not in _SETTLES_WITHIN or not job.detailed or job.successor or job.submitted is None:
        return False
    is_recent = now - (job.ended or job.submitted) < _TOO_LONG_AGO
    return (
        is_recent and entries.retry_of(job) is None and entries.most(job) > 0 and entries.used(job) < entries.most(job)
    )


def is_ripe(job: Job, now: datetime) -> bool:
    return job.ended is None or now - job.ended >= _SETTLES_WITHIN[job.state]


def retry(cluster: Cluster, ledger: Ledger, job: Job, now: datetime) -> tuple[Retry, str] | None:
    """What came of it, and in words; None if another has it. An outage before the claim raises, at no cost."""
    cluster.check_writable()
    [job] = cluster.lookup.existing([job.id]).values()
    entries = ledger.read()
    if not is_owed(job, entries, now) or job.submitted is None:
        return None
    record = Retry(job.id, job.submitted.timestamp(), job.name, time.time(), entries.used(job) + 1, entries.most(job))
    try:
        plan, how = _plan(cluster, job)
        behind = cluster.changing.dependants.behind([job], with_ended=False)
    except (InputError, RefusedError) as error:
        return _given_up(ledger, record, error) if ledger.claim(job) else None
    if not ledger.claim(job):
        return None
    ledger.note(record)
    try:
        new_id = cluster.send(plan).ids[0]
    except UnclearSubmissionError as error:
        ledger.note(replace(record, is_doubt_told=True))
        return record, f"Job {job.id} may have been retried, and will not be again: {error}"
    except OartuiError as error:
        return _given_up(ledger, record, error)
    record = replace(record, new_id=new_id)
    ledger.note(record)
    told = [f"Job {job.id} runs again as {new_id}{how}: retry {record.number} of {record.most}."]
    return record, " ".join([*told, *_followed(cluster, behind, job, new_id)])


def _given_up(ledger: Ledger, record: Retry, error: OartuiError) -> tuple[Retry, str]:
    record = replace(record, problem=str(error))
    ledger.note(record)
    return record, f"Job {record.id} is not retried. {error}"


def _followed(cluster: Cluster, behind: Behind, job: Job, new_id: str) -> Iterable[str]:
    if behind.lost:
        return [f"The jobs behind it were left as they are: {behind.lost[0]}"]
    try:
        return cluster.changing.mend(behind, [([job], [new_id])])
    except OartuiError as error:
        return [f"The jobs behind it could not follow: {error}"]


def _plan(cluster: Cluster, job: Job) -> tuple[Plan, str]:
    if job.workflow:
        raise RefusedError(f"{job.workflow.engine} owns it.")
    if cluster.scheduler.comes_back_by_itself(job):
        raise RefusedError(f"{cluster.title} submits it again by itself.")
    rerun = cluster.again.rerun(job, [job])
    if rerun.warnings:
        raise RefusedError(rerun.warnings[0])
    spec, how = with_more([job], rerun.spec, cluster.scheduler)
    return cluster.prepare(spec), how
