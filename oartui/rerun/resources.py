"""More time or memory for jobs that ran out of it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from oartui.model.errors import RefusedError
from oartui.model.job import Job, State
from oartui.model.spec import JobSpec
from oartui.model.times import typed_duration
from oartui.model.wording import short_size
from oartui.schedulers.interface import Scheduler


def with_more(jobs: Sequence[Job], spec: JobSpec, scheduler: Scheduler) -> tuple[JobSpec, str]:
    """Return the spec for a retry, and words such as ", with 4h". Raises `RefusedError` if there is no more to have.

    `jobs` is one job, or tasks of one array that had the same limits and ended in the same state.
    """
    job = jobs[0]
    if job.state not in (State.TIMEOUT, State.OUT_OF_MEMORY):
        return spec, ""
    longest, largest = scheduler.most_allowed(job)
    if job.state is State.TIMEOUT:
        walltime = job.walltime and min(2 * job.walltime, longest or timedelta.max)
        if not walltime or walltime <= (job.walltime or walltime):
            raise RefusedError(
                "It had all the time that its queue allows." if walltime else "Its walltime is not known."
            )
        return replace(spec, walltime=walltime), f", with {typed_duration(walltime)}"
    had = (job.total_memory or 0) // (job.node_count or 1)
    memory = min(2 * had, largest or 2 * had)
    if memory <= had:
        raise RefusedError("It had all the memory of a node." if had else "How much memory it had is not known.")
    return replace(spec, memory=memory), f", with {short_size(memory)} of memory"
