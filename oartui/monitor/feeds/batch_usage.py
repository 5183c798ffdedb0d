"""The scheduler's usage figures for the user's running jobs in view, fetched in one batch."""

from collections.abc import Mapping
from itertools import islice

from oartui.cluster.usage_reader import MOST_ASKED_AT_ONCE
from oartui.model.capability import Capability
from oartui.model.job import Job, State
from oartui.model.key import JobKey
from oartui.model.usage import UsageSeries
from oartui.monitor.feed import Feed, FeedContext, Wants
from oartui.monitor.feeds.live_usage import TrackedUsage
from oartui.usage.accounted import accounted_sample

BATCH_SECONDS = 60.0
_FOR_NEW_ROWS_SECONDS = 10.0
_SETTLE_SECONDS = 1.5
_MOST_REMEMBERED = 500


class BatchUsageFeed(Feed[Mapping[JobKey, TrackedUsage]]):
    def __init__(self, shared: FeedContext) -> None:
        super().__init__(shared)
        self._asked: set[JobKey] = set()
        self._asked_at: float | None = None
        self._first_wanted_at: float | None = None
        self._rested_at = 0.0

    def initial(self) -> Mapping[JobKey, TrackedUsage]:
        return {}

    def refresh(self) -> None:
        self._asked_at = None

    def _wanted(self, wants: Wants) -> list[Job]:
        cluster = self.shared.cluster
        if not cluster.offers(Capability.USAGE):
            return []
        user = cluster.user
        running = (job for job in wants.glanced if job.state is State.RUNNING and job.user == user)
        return list({job.key: job for job in islice(running, MOST_ASKED_AT_ONCE)}.values())

    def due_in(self, wants: Wants, now: float) -> float | None:
        jobs = self._wanted(wants)
        if not jobs or not self.shared.tracker.is_fresh:
            self._first_wanted_at = None
            return None
        self._first_wanted_at = self._first_wanted_at or now
        due = max(self._first_wanted_at + _SETTLE_SECONDS, self._rested_at)
        if self._asked_at is not None:
            has_news = any(job.key not in self._asked for job in jobs)
            idleness = self.shared.pace.pause(now) / self.shared.pace.usual
            pause = _FOR_NEW_ROWS_SECONDS if has_news else BATCH_SECONDS * min(max(idleness, 1), 3)
            due = max(due, self._asked_at + pause)
        return due - now

    def fetch(self, wants: Wants) -> Mapping[JobKey, TrackedUsage]:
        clock = self.shared.clock
        jobs = [self.shared.tracker.jobs.get(job.id, job) for job in self._wanted(wants)]
        began = clock.monotonic()
        self._asked = {job.key for job in jobs}
        self._asked_at = began
        try:
            usages = self.shared.cluster.scheduler.usages(jobs)
        finally:
            self._rested_at = began + 20 * (clock.monotonic() - began)
        known = dict(self.latest.value)
        for job in jobs:
            earlier = known.pop(job.key, None)
            usage_series = earlier.usage_series if earlier and earlier.job.started == job.started else UsageSeries()
            if job.id in usages:
                known[job.key] = TrackedUsage(
                    job, usage_series.plus(accounted_sample(job, usages[job.id], clock.now(), usage_series.minutes))
                )
        return dict(list(known.items())[-_MOST_REMEMBERED:])
