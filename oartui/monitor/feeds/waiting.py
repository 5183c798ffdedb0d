"""Why the selected job waits, in numbers."""

from collections.abc import Sequence

from oartui.model.dependencies import unfinished_dependencies
from oartui.model.job import Job, State
from oartui.model.key import JobKey
from oartui.monitor.cache import JobCache
from oartui.monitor.feed import Feed, FeedContext, Wants
from oartui.monitor.feeds.usage import REST_SECONDS

LASTS_SECONDS = 120.0


class WaitingFeed(Feed[JobCache[tuple[Job, Sequence[str]]]]):
    def __init__(self, shared: FeedContext) -> None:
        super().__init__(shared)
        self._selected: JobKey | None = None
        self._rested_at = 0.0
        self._not_before = 0.0
        self._asked: JobCache[tuple[float, Job]] = JobCache()

    def initial(self) -> JobCache[tuple[Job, Sequence[str]]]:
        return JobCache()

    def refresh(self) -> None:
        self._asked = JobCache()

    def due_in(self, wants: Wants, now: float) -> float | None:
        job = wants.selected
        if job is None or job.state is not State.PENDING or not job.detailed or not self.shared.tracker.is_fresh:
            return None
        if unfinished_dependencies(job, self.shared.tracker.jobs):
            return None
        if job.key != self._selected:
            self._selected = job.key
            self._rested_at = now + REST_SECONDS
        asked = self._asked.get(job)
        aged_at = asked[0] + LASTS_SECONDS if asked and asked[1].reason == job.reason else 0
        return max(self._rested_at, self._not_before, aged_at) - now

    def fetch(self, wants: Wants) -> JobCache[tuple[Job, Sequence[str]]]:
        job = wants.selected
        assert job is not None
        clock = self.shared.clock
        began = clock.monotonic()
        self._asked.put(job, (began, job))
        self.latest.value.put(job, (job, self.shared.cluster.why_waiting(job)))
        self._not_before = began + 10 * (clock.monotonic() - began)  # it reads everyone's jobs
        return self.latest.value
