"""The ledger of retries, and making those that it owes."""

import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from oartui.cluster.ledger import Entries
from oartui.model.job import Job
from oartui.monitor.feed import Feed, FeedContext, Wants
from oartui.monitor.lanes import Lane
from oartui.monitor.notices import FAIL, RETRY, Notice

LEDGER_SECONDS = 60.0
OWED_SECONDS = 3.0
_AFTER_AN_ERROR_SECONDS = 30.0
_LOOKS_AT_ANOTHERS_CLAIM = 10
_SENDING_SECONDS = 30


class RetriesFeed(Feed[Entries]):
    lane = Lane.DISK

    def __init__(self, shared: FeedContext) -> None:
        super().__init__(shared)
        self._next_at = 0.0
        self._not_before = 0.0
        self._fetching = threading.Lock()
        self.makes_retries = True
        self._looks: dict[str, int] = {}
        self.settled_for: Mapping[str, Job] | None = None
        """The jobs of which none is owed a retry any more."""

    def initial(self) -> Entries:
        return Entries()

    def refresh(self) -> None:
        self._next_at = self._not_before = 0
        self.settled_for = None

    def due_in(self, wants: Wants, now: float) -> float | None:
        if self._fetching.locked() or not self.shared.tracker.is_fresh:
            return None
        is_news = self.shared.jobs is not self.settled_for
        return (self._not_before if is_news else self._next_at) - now

    def fetch(self, wants: Wants) -> Entries:
        with self._fetching:
            cluster = self.shared.cluster
            clock = self.shared.clock
            jobs = self.shared.jobs
            self.settled_for = None
            self._not_before = clock.monotonic() + _AFTER_AN_ERROR_SECONDS
            entries = cluster.ledger.read()
            is_settled = True
            if entries.allowed and self.makes_retries and not cluster.read_only:
                is_settled = self._retry_owed(jobs, entries, clock.now()) & self._tell_doubts(jobs, entries)
            self._not_before = clock.monotonic() + OWED_SECONDS
            self._next_at = clock.monotonic() + LEDGER_SECONDS
            entries = cluster.ledger.read() if entries.allowed else entries
            self.settled_for = jobs if is_settled else None
            return entries

    def _tell_doubts(self, jobs: Mapping[str, Job], entries: Entries) -> bool:
        """Of the retries whose senders have said no more. Returns whether none may still be under way."""
        doubts = [each for each in entries.by_old_id.values() if each.is_unclear and not each.is_doubt_told]
        doubts = [each for each in doubts if each.id in jobs and entries.retry_of(jobs[each.id])]
        overdue = [each for each in doubts if abs(time.time() - each.at) > _SENDING_SECONDS]
        for doubt in overdue:
            self.shared.cluster.ledger.note(replace(doubt, is_doubt_told=True))
            sentence = f"A retry of job {doubt.id} was begun, and may have gone in. It will not be sent again."
            self.shared.tell(Notice(FAIL, sentence, [jobs[doubt.id]]))
        return len(overdue) == len(doubts)

    def _retry_owed(self, jobs: Mapping[str, Job], entries: Entries, now: datetime) -> bool:
        """Returns whether none is left."""
        from oartui.cluster.retrying import is_owed, is_ripe, retry  # most users allow none

        cluster = self.shared.cluster
        named = (jobs.get(job_id) for job_id in {*entries.allowed, *entries.by_new_id})
        owed = [job for job in named if job and job.user == cluster.user and is_owed(job, entries, now)]
        owed = [job for job in owed if self._looks.get(job.id, 0) < _LOOKS_AT_ANOTHERS_CLAIM]
        for job in [job for job in owed if is_ripe(job, now)][:20]:
            outcome = retry(cluster, cluster.ledger, job, now)
            if outcome:
                record, sentence = outcome
                self.shared.tell(Notice(RETRY if record.new_id else FAIL, sentence, [job], new_id=record.new_id))
                continue
            self._looks[job.id] = self._looks.get(job.id, 0) + 1
            if self._looks[job.id] == _LOOKS_AT_ANOTHERS_CLAIM:
                doubt = f"Job {job.id} is not retried: another watcher began that, or its claim cannot be written."
                self.shared.tell(Notice(FAIL, doubt, [job]))
        return not owed
