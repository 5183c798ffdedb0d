"""Reading the ends of the logs of the jobs on screen, in the background and within bounds."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from oartui.cluster.cluster import Cluster
from oartui.diagnosis.outlook import Insight, outlook
from oartui.model.errors import OartuiError
from oartui.model.job import Job, State
from oartui.schedulers.interface import Capability

MOST_LOGS_OF_AN_ARRAY = 500
RUNNING_SECONDS = 5.0
LATE_OUTPUT_SECONDS = 60.0
USAGE_LASTS = timedelta(minutes=5)
USAGE_REST_SECONDS = 1.0
"""Usage costs the scheduler a call or two, so it is not asked for each job that the cursor passes."""
_MOST_KEPT = 5000
_STUCK_SECONDS = 5.0
_MOST_WORKERS = 4


class Insights:
    def __init__(self, cluster: Cluster, now: Callable[[], datetime]) -> None:
        self.known: OrderedDict[str, Insight] = OrderedDict()
        self.on_change: Callable[[], object] = lambda: None
        self.crash: BaseException | None = None
        self._cluster, self._now = cluster, now
        self._wanted: Sequence[Job] = ()
        self._due: dict[str, tuple[State, float]] = {}
        self._busy: dict[str, float] = {}
        self._selected: str | None = None
        self._rested_at = 0.0
        self._distrusted: str | None = None
        self._workers = 0
        self._lock = threading.Lock()
        self._wake = threading.Event()
        self._stopped = False

    def of(self, job: Job) -> Insight:
        """Nothing that was learned in another state."""
        read_as = self._due.get(job.id)
        return self.known.get(job.id, _NOTHING) if read_as and read_as[0] is job.state else _NOTHING

    def want(self, jobs: Sequence[Job], selected: Job | None = None) -> None:
        """These, in this order, in place of those wanted before. The selected job's usage is asked for too."""
        if selected and selected.id != self._selected:
            self._rested_at = time.monotonic() + USAGE_REST_SECONDS
        self._wanted, self._selected = jobs, selected.id if selected else None
        self._wake.set()
        # A read on a dead mount never returns. Another thread goes on with the other jobs.
        stuck = sum(time.monotonic() - since > _STUCK_SECONDS for since in self._busy.copy().values())
        if jobs and self._workers == stuck and self._workers < _MOST_WORKERS:
            self._workers += 1
            threading.Thread(target=self._run, name="insights", daemon=True).start()

    def refresh(self) -> None:
        self._distrusted = self._selected
        self._wake.set()

    def stop(self) -> None:
        self._stopped = True
        self._wake.set()

    def _run(self) -> None:
        try:
            told_at, has_news = 0.0, False
            while not self._stopped:
                self._wake.clear()
                rest = self._rested_at - time.monotonic()
                job = self._next()
                has_news |= job is not None and self._read(job)
                if has_news and (job is None or time.monotonic() - told_at > 0.5):
                    told_at, has_news = time.monotonic(), False
                    self.on_change()
                if job is None:
                    self._wake.wait(rest if rest > 0 else RUNNING_SECONDS)
        except BaseException as error:
            self.crash = error
            self.on_change()

    def _next(self) -> Job | None:
        now = time.monotonic()
        with self._lock:
            for job in self._wanted:
                state, due = self._due.get(job.id, (None, 0))
                if job.id not in self._busy and (state is not job.state or due <= now or self._lacks_usage(job)):
                    self._busy[job.id] = now
                    return job
        return None

    def _lacks_usage(self, job: Job) -> bool:
        if (
            job.id != self._selected
            or time.monotonic() < self._rested_at
            or job.usage
            or not job.started
            or job.user != self._cluster.user
            or Capability.USAGE not in self._cluster.backend.capabilities
        ):
            return False
        known = self.of(job)
        if known.usage_at is None or job.id == self._distrusted:
            return True
        return self._now() - known.usage_at > USAGE_LASTS and not (job.finished and known.usage)

    def _read(self, job: Job) -> bool:
        earlier, now = self.of(job), self._now()
        insight = replace(self._cluster.insight(job, earlier), usage=earlier.usage, usage_at=earlier.usage_at)
        if self._lacks_usage(job):
            self._distrusted, insight = None, replace(insight, usage=None, usage_at=now)
            with suppress(OartuiError):
                insight = replace(insight, usage=self._cluster.backend.usage(job))
        if job.state is State.RUNNING and job.user == self._cluster.user and outlook(job, insight, now).is_worrying:
            with suppress(OartuiError):
                insight = replace(insight, can_extend=self._cluster.backend.can_extend(job))
        is_settled = job.finished and (job.ended is None or (now - job.ended).total_seconds() > LATE_OUTPUT_SECONDS)
        pause = float("inf") if is_settled else RUNNING_SECONDS * (4 if job.finished else 1) - 0.1
        with self._lock:
            self.known[job.id], self._due[job.id] = insight, (job.state, time.monotonic() + pause)
            self.known.move_to_end(job.id)
            if len(self.known) > _MOST_KEPT:
                del self._due[self.known.popitem(last=False)[0]]
            del self._busy[job.id]
        return insight != earlier


_NOTHING = Insight()
