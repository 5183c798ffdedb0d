"""Reading the ends of the logs of the jobs on screen, in the background and within bounds."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from oartui.cluster import Cluster
from oartui.diagnosis.outlook import Insight, outlook
from oartui.model.errors import OartuiError
from oartui.model.job import Job, State

MOST_LOGS_OF_AN_ARRAY = 500
RUNNING_SECONDS = 5.0
LATE_OUTPUT_SECONDS = 60.0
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
        self._workers = 0
        self._lock = threading.Lock()
        self._wake = threading.Event()
        self._stopped = False

    def of(self, job: Job) -> Insight:
        """Nothing that was learned in another state."""
        read_as = self._due.get(job.id)
        return self.known.get(job.id, _NOTHING) if read_as and read_as[0] is job.state else _NOTHING

    def want(self, jobs: Sequence[Job]) -> None:
        """These, in this order, in place of those wanted before."""
        self._wanted = jobs
        self._wake.set()
        # A read on a dead mount never returns. Another thread goes on with the other jobs.
        stuck = sum(time.monotonic() - since > _STUCK_SECONDS for since in self._busy.copy().values())
        if jobs and self._workers == stuck and self._workers < _MOST_WORKERS:
            self._workers += 1
            threading.Thread(target=self._run, name="insights", daemon=True).start()

    def stop(self) -> None:
        self._stopped = True
        self._wake.set()

    def _run(self) -> None:
        try:
            told_at, has_news = 0.0, False
            while not self._stopped:
                self._wake.clear()
                job = self._next()
                has_news |= job is not None and self._read(job)
                if has_news and (job is None or time.monotonic() - told_at > 0.5):
                    told_at, has_news = time.monotonic(), False
                    self.on_change()
                if job is None:
                    self._wake.wait(RUNNING_SECONDS)
        except BaseException as error:
            self.crash = error
            self.on_change()

    def _next(self) -> Job | None:
        now = time.monotonic()
        with self._lock:
            for job in self._wanted:
                state, due = self._due.get(job.id, (None, 0))
                if job.id not in self._busy and (state is not job.state or due <= now):
                    self._busy[job.id] = now
                    return job
        return None

    def _read(self, job: Job) -> bool:
        earlier, now = self.of(job), self._now()
        insight = self._cluster.insight(job, earlier)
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
