"""The limit that holds a job, in numbers, and the jobs that are ahead of it."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from oartui.model.cause import Cause
from oartui.model.errors import SchedulerError
from oartui.model.job import Job, State, id_order
from oartui.model.standing import Limit
from oartui.model.wording import listed
from oartui.schedulers.common.waiting import jobs_ahead, runs_into
from oartui.schedulers.slurm.nodes.partitions import Partition
from oartui.schedulers.slurm.queries.commands import Commands
from oartui.schedulers.slurm.states import is_at_a_limit, waits_for_nodes
from oartui.schedulers.slurm.usage.limits import WALLTIME_MINUTES, exceeded

_LIMITS_LAST_SECONDS = 30


def _waits_at_a_limit(job: Job) -> bool:
    return job.state is State.PENDING and is_at_a_limit(job.native_reason)


class Waiting:
    def __init__(self, commands: Commands, user: str) -> None:
        self._commands = commands
        self._user = user
        self._limits: list[Limit] = []
        self._asked_at: float | None = None

    def added(self, jobs: Sequence[Job]) -> list[Job]:
        """Those that wait at a limit. Slurm says the same of a job that is over it all by itself."""
        limited = [job for job in jobs if job.user == self._user and _waits_at_a_limit(job)]
        if limited and (self._asked_at is None or time.monotonic() - self._asked_at > _LIMITS_LAST_SECONDS):
            self._asked_at = time.monotonic()
            with suppress(SchedulerError):
                self._limits = self._commands.limits()
        return [self._with_limit(job) for job in limited]

    def most_allowed(self, job: Job, partition: Partition | None) -> tuple[timedelta | None, int | None]:
        """The longest walltime and the most memory on a node that the job could have."""
        holders = (f"qos:{job.qos}", f"qos:{partition and partition.qos}", f"user:{job.project}")
        limits = [each for each in self._commands.limits() if each.holds in holders and each.used is None]
        times = [timedelta(minutes=each.allowed) for each in limits if each.name == WALLTIME_MINUTES]
        times += filter(None, [partition and partition.longest])
        nodes = (node for node in self._commands.nodes().nodes if job.queue in node.groups)
        return min(times, default=None), max(filter(None, (node.total_memory for node in nodes)), default=None)

    def _with_limit(self, job: Job) -> Job:
        if limit := self._holding(job, beside_others=False):
            reason = f"can never start: it asks for more than {limit.allowed:,.0f} {limit.name} ({limit.scope})"
            return replace(job, state=State.BLOCKED, cause=Cause.CANNOT_START, reason=reason, expected_start=None)
        if limit := self._holding(job, beside_others=True):
            return replace(job, reason=f"waits at a limit: {limit} ({limit.scope})")
        return job

    def _holding(self, job: Job, beside_others: bool) -> Limit | None:
        holders = (f"qos:{job.qos}", f"account:{job.project}", f"user:{job.project}")
        seconds = job.walltime.total_seconds() if job.walltime else 0
        totals = (job.node_count or 1, job.total_cores or 1, job.total_gpus or 0, job.total_memory or 0, seconds)
        own = (limit for limit in self._limits if limit.holds in holders)
        return next((limit for limit in own if exceeded(limit, *totals, beside_others=beside_others)), None)

    def told(self, job: Job, now: datetime) -> list[str]:
        queued = self._commands.in_line()
        if _waits_at_a_limit(job):
            limit = self._holding(job, beside_others=True)
            own = [each.id for each in queued if each.is_running and each.user == job.user]
            using = [each.id for each in queued if each.id in own and limit and limit.holds in each.holders]
            return (
                [f"Your running jobs that count towards it: {listed(sorted(using, key=id_order), 8)}."] if using else []
            )
        in_line = [each for each in queued if not each.is_running and each.partition in (job.queue or "").split(",")]
        of_its_array = f"{job.array_id}_["
        place = next((n for n, each in enumerate(in_line) if each.id == job.id or each.id.startswith(of_its_array)), 0)
        is_told = waits_for_nodes(job)  # its reason names a reservation already
        return jobs_ahead(place, f" in {job.queue}") + runs_into(job, self._commands.reservations(), now, is_told)
