"""Why a job is not running, from the scheduler's evidence and the other jobs."""

from collections.abc import Mapping
from datetime import datetime

from oartui.model.cause import NEVER_RAN, Cause
from oartui.model.dependencies import explained
from oartui.model.job import Job, State
from oartui.model.wording import short_time


def why_not_running(job: Job, jobs: Mapping[str, Job], now: datetime) -> str:
    """Explain in one sentence why a job waits, without guessing."""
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
