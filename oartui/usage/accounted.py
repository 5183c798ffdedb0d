"""The scheduler's own figures on a running job, as a sample."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from oartui.model.job import MEASURABLE_RUN, Job, Usage
from oartui.model.usage import UsageSample

_LEAST_SPAN = timedelta(minutes=5)
"""The shortest span to compute a rate over, since a scheduler may hear from its nodes only every two minutes."""


def accounted_sample(job: Job, usage: Usage, now: datetime, earlier: Sequence[UsageSample] = ()) -> UsageSample:
    """Turn the scheduler's totals into a sample.

    The CPU rate is measured since an earlier sample if one is old enough, and otherwise since the job's start.
    """
    span = job.elapsed_at(now) or timedelta(0)
    spent = usage.cpu_time
    base = next((each for each in reversed(earlier) if now - each.at >= _LEAST_SPAN), None)
    if base and spent is not None and base.cpu_time is not None:
        span = now - base.at
        spent -= base.cpu_time
    is_comparable = usage.memory_of == "job" or (usage.memory_of == "node" and job.is_on_one_node)
    return UsageSample(
        at=now,
        span=span,
        cores_busy=spent / span if spent is not None and spent >= timedelta(0) and span >= MEASURABLE_RUN else None,
        memory=usage.peak_memory,
        memory_limit=job.total_memory if is_comparable else None,
        cpu_time=usage.cpu_time,
        may_count_cache=usage.may_count_cache,
    )
