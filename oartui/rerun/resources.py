"""More time or memory for jobs that ran out of it."""

from collections.abc import Sequence
from datetime import timedelta

from oartui.model.doubling import more_memory, more_time
from oartui.model.errors import RefusedError
from oartui.model.job import Job, State, Usage
from oartui.model.sizes import GIB, MIB, size_text
from oartui.model.spec import JobSpec
from oartui.model.times import typed_duration
from oartui.model.wording import byte_size
from oartui.schedulers.common.memory import MemoryRequest
from oartui.schedulers.interface import Scheduler


def with_more(jobs: Sequence[Job], spec: JobSpec, scheduler: Scheduler) -> tuple[JobSpec, str]:
    """Return the spec for a retry, and words such as ", with 4h". Raises `RefusedError` if there is no more to have.

    `jobs` is one job, or tasks of one array that had the same limits and ended in the same state.
    """
    if jobs[0].state is State.TIMEOUT:
        return _with_more_time(jobs[0], spec, scheduler)
    if jobs[0].state is State.OUT_OF_MEMORY:
        return _with_more_memory(jobs, spec, scheduler)
    return spec, ""


def _with_more_time(job: Job, spec: JobSpec, scheduler: Scheduler) -> tuple[JobSpec, str]:
    if not job.hit_its_walltime:
        raise RefusedError(f"It {job.reason}, so a longer walltime would not help.")
    if not job.walltime:
        raise RefusedError("Its walltime is not known.")
    longest, _ = scheduler.most_allowed(job)
    walltime = min(more_time(job.walltime), longest or timedelta.max)
    if walltime <= job.walltime:
        raise RefusedError("It had all the time that its queue allows.")
    return scheduler.with_walltime(job, spec, walltime), f", with {typed_duration(walltime)}"


def _with_more_memory(jobs: Sequence[Job], spec: JobSpec, scheduler: Scheduler) -> tuple[JobSpec, str]:
    job = jobs[0]
    request = scheduler.memory_request(job, spec)
    if request is None:
        raise RefusedError("How much memory it had is not known.")
    usages = [*scheduler.usages(jobs).values(), *(each.usage for each in jobs if each.usage)]
    amount = more_memory(request.amount, max((_needed(usage, request) for usage in usages), default=0))
    _, largest = scheduler.most_allowed(job)
    if largest:
        amount = min(amount, largest // request.on_a_node // MIB * MIB)
        on_a_node = max((_peak_on_a_node(usage, job) for usage in usages), default=0)
        if amount <= request.amount:
            raise RefusedError("It had all the memory of a node.")
        if on_a_node >= largest // MIB * MIB and request.on_a_node * (job.node_count or 1) >= request.in_all:
            raise RefusedError(f"It used {byte_size(on_a_node, binary=True)} on a node, and no node has more.")
    for_each = f" for each {request.unit}" if request.unit else ""
    return request.spec_with(amount), f", with {size_text(amount, {'M': MIB, 'G': GIB})} of memory{for_each}"


def _needed(usage: Usage, request: MemoryRequest) -> float:
    """The amount for each unit that would just have held the peak."""
    return (usage.peak_memory or 0) / (request.in_all if usage.memory_of == "job" else request.on_a_node)


def _peak_on_a_node(usage: Usage, job: Job) -> int:
    return (usage.peak_memory or 0) // ((job.node_count or 1) if usage.memory_of == "job" else 1)
