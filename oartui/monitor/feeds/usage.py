"""What the selected job has used, where that takes a query of its own, and whether it could have more time."""

from datetime import datetime, timedelta
from typing import NamedTuple

from oartui.diagnosis.progress.outlook import outlook
from oartui.model.capability import Capability
from oartui.model.job import Job, State, Usage
from oartui.model.key import JobKey
from oartui.monitor.cache import JobCache
from oartui.monitor.feed import Feed, FeedContext, Wants
from oartui.monitor.feeds.log_ends import LogEndsFeed

USAGE_LASTS = timedelta(minutes=5)
REST_SECONDS = 1.0
"""Usage costs the scheduler a call or two, so it is not asked for each job that the cursor passes."""


class AccountedUsage(NamedTuple):
    usage: Usage | None
    at: datetime


class UsageFeed(Feed[JobCache[AccountedUsage]]):
    def __init__(self, shared: FeedContext) -> None:
        super().__init__(shared)
        self._selected: JobKey | None = None
        self._rested_at = 0.0
        self._is_distrusted = False

    def initial(self) -> JobCache[AccountedUsage]:
        return JobCache()

    def refresh(self) -> None:
        self._is_distrusted = True

    def due_in(self, wants: Wants, now: float) -> float | None:
        job = wants.selected
        if job is None:
            return None
        if job.key != self._selected:
            self._selected = job.key
            self._rested_at = now + REST_SECONDS
        return self._rested_at - now if self._lacks_usage(job) else None

    def fetch(self, wants: Wants) -> JobCache[AccountedUsage]:
        job = wants.selected
        assert job is not None
        self._is_distrusted = False
        known = self.latest.value
        now = self.shared.clock.now()
        usage = None
        try:
            usage = self.shared.cluster.scheduler.usage(job)
        finally:  # a failure is not tried again any sooner
            known.put(job, AccountedUsage(usage, now))
        return known

    def _lacks_usage(self, job: Job) -> bool:
        cluster = self.shared.cluster
        # Usage that comes with the job's record is as fresh as that.
        if job.usage or not job.started or job.user != cluster.user or not cluster.offers(Capability.USAGE):
            return False
        known = self.latest.value.get(job)
        if known is None or self._is_distrusted:
            return True
        is_final = job.finished and known.usage is not None
        return not is_final and self.shared.clock.now() - known.at > USAGE_LASTS


class ExtensionFeed(Feed[JobCache[bool | None]]):
    """Asked once, and only about a job whose walltime may not be enough."""

    def __init__(self, shared: FeedContext) -> None:
        super().__init__(shared)
        self._asked: JobCache[bool] = JobCache()

    def initial(self) -> JobCache[bool | None]:
        return JobCache()

    def refresh(self) -> None:
        if self.latest.error:
            self._asked = JobCache()

    def due_in(self, wants: Wants, now: float) -> float | None:
        job = wants.selected
        if job is None or job.state is not State.RUNNING or job.user != self.shared.cluster.user:
            return None
        if self._asked.get(job):
            return None
        insight = self.shared.value(LogEndsFeed).of(job)
        return 0 if outlook(job, insight, self.shared.clock.now()).is_worrying else None

    def fetch(self, wants: Wants) -> JobCache[bool | None]:
        job = wants.selected
        assert job is not None
        self._asked.put(job, True)
        self.latest.value.put(job, self.shared.cluster.can_extend(job))
        return self.latest.value
