"""What the ends of their logs tell about the jobs on screen."""

import math
import posixpath
import threading
from dataclasses import dataclass
from typing import NamedTuple

from oartui.diagnosis.outlook import Insight
from oartui.logs.absence import may_still_grow
from oartui.model.job import Job
from oartui.monitor.cache import JobCache
from oartui.monitor.feed import Feed, Shared, Wants
from oartui.monitor.lanes import Lane

MOST_LOGS_OF_AN_ARRAY = 500
RUNNING_SECONDS = 5.0
ENDED_SECONDS = 20.0
_NOTHING = Insight()


class _Reading(NamedTuple):
    insight: Insight
    next_at: float


@dataclass(frozen=True, slots=True, eq=False)
class LogEnds:
    """A new one stands for news. They all share the cache, which is too large to copy for each log."""

    readings: JobCache[_Reading]

    def of(self, job: Job) -> Insight:
        reading = self.readings.get(job)
        return reading.insight if reading else _NOTHING


class LogEndsFeed(Feed[LogEnds]):
    lane = Lane.DISK

    def __init__(self, shared: Shared) -> None:
        self._readings: JobCache[_Reading] = JobCache()
        self._busy_folders: set[str] = set()
        self._lock = threading.Lock()
        super().__init__(shared)

    def initial(self) -> LogEnds:
        return LogEnds(self._readings)

    def due_in(self, wants: Wants, now: float) -> float | None:
        soonest = min((self._next_at(job) for job in wants.logs), default=math.inf)
        return None if soonest == math.inf else soonest - now

    def fetch(self, wants: Wants) -> LogEnds:
        with self._lock:
            now = self.shared.clock.monotonic()
            job = next((job for job in wants.logs if self._next_at(job) <= now), None)
            if job is None:
                return self.latest.value
            self._busy_folders.add(_folder_of(job))
        try:
            return self._read(job)
        finally:
            self._busy_folders.remove(_folder_of(job))

    def _next_at(self, job: Job) -> float:
        # A read on a dead mount never returns, and neither would that of a log beside it.
        if self._busy_folders and _folder_of(job) in self._busy_folders:
            return math.inf
        reading = self._readings.get(job)
        return reading.next_at if reading else 0

    def _read(self, job: Job) -> LogEnds:
        clock = self.shared.clock
        earlier = self.latest.value.of(job)
        insight = self.shared.cluster.insight(job, earlier)
        if not job.finished:
            pause = RUNNING_SECONDS
        elif job.ended and may_still_grow(job, clock.now()):
            pause = ENDED_SECONDS
        else:
            pause = math.inf
        self._readings.put(job, _Reading(insight, clock.monotonic() + pause))
        return self.latest.value if insight == earlier else LogEnds(self._readings)


def _folder_of(job: Job) -> str:
    return posixpath.dirname(job.stdout or job.stderr or "")
